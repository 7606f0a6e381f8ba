//! The one session that makes this master present. It holds the advisory locks, listens, and notices an outage.
//!
//! The server ends it after `database_timeout` of silence, so a master that is cut off loses its locks by itself.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{CHORES_CHANNEL, Cluster, MOST_MASTERS, TICK, mail, random_id};
use crate::database::{Connection, Lock, schema};
use crate::{Result, lock};

const BETWEEN_TRIES: Duration = Duration::from_millis(500);
/// After an outage, for the other masters to come back. Until they do, their minions would count as absent.
const REUNION: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Standing {
    jid_digits: i32,
    /// The term, and the time before which the server cannot have given the lock to another.
    lead: Option<(i32, Instant)>,
    /// As of the latest beat, itself included.
    masters: i64,
    returned: Option<Instant>,
}

impl Cluster {
    pub fn jid_digits(&self) -> i32 {
        lock(&self.standing).jid_digits
    }

    /// `None` unless this master leads.
    pub(super) fn term(&self) -> Option<i32> {
        lock(&self.standing).lead.filter(|(_, until)| Instant::now() < *until).map(|(term, _)| term)
    }

    /// Has the waiting reactions taken up again.
    pub(super) fn start_new_term(&self) {
        lock(&self.standing).lead.iter_mut().for_each(|(term, _)| *term = term.checked_add(1).unwrap_or(1));
    }

    /// Whether a master that is absent now has had time to come back from an outage that this one shared.
    pub(super) fn is_settled(&self) -> bool {
        lock(&self.standing).returned.is_none_or(|returned| returned.elapsed() > self.database.timeout)
    }

    pub(super) fn take_seat(&self) -> Result<Connection> {
        let (mail_bell, chores_bell) = (self.mail_bell.clone(), self.chores_bell.clone());
        let ring =
            move |channel: &str| _ = if channel == CHORES_CHANNEL { &chores_bell } else { &mail_bell }.try_send(());
        let seat = Connection::watchful(&self.database, ring)?;
        schema::prepare(&seat)?;
        let (silence, mail_channel) = (self.database.timeout.as_millis(), mail::channel(self.id));
        seat.script(&format!("SET idle_session_timeout = {silence}; LISTEN {CHORES_CHANNEL}; LISTEN {mail_channel}"))?;
        // The server may not have noticed that this master's earlier session is over.
        seat.execute("SELECT pg_terminate_backend(pid, 1000) FROM sessions() WHERE master = $1", &[&self.id])?;
        if !seat.try_lock(Lock::Master, self.id)? {
            return Err(seat.failure("this master's earlier session has not ended yet"));
        }
        let earlier = self.jid_digits();
        let mut candidates = [earlier].into_iter().chain(0..MOST_MASTERS);
        let digits = candidates.find_map(|digits| {
            seat.try_lock(Lock::JidDigits, digits).map(|is_free| is_free.then_some(digits)).transpose()
        });
        lock(&self.standing).jid_digits =
            digits.ok_or_else(|| seat.failure(format_args!("{MOST_MASTERS} masters use it already")))??;
        // At the start, the others are not to wait for this master before it reads its mail.
        if lock(&self.standing).masters > 0 {
            self.register(&seat, &Default::default())?;
        }
        Ok(seat)
    }

    /// Gives the number of masters.
    pub(super) fn beat(&self, seat: &Connection) -> Result<i64> {
        let (until, earlier) = (Instant::now() + self.database.timeout, lock(&self.standing).lead);
        let masters = seat.value("SELECT count(*) FROM sessions()", &[])?.unwrap_or(0);
        let term = match earlier {
            Some((term, _)) => Some(term),
            None if seat.try_lock(Lock::Leader, 0)? => {
                tracing::info!("this master now runs the reactions and the schedule");
                Some(random_id()?)
            }
            None => None,
        };
        let mut standing = lock(&self.standing);
        standing.lead = standing.lead.map(|(term, _)| term).or(term).map(|term| (term, until));
        standing.masters = masters;
        Ok(masters)
    }

    pub(super) fn keep_seat(&self, mut seat: Connection) {
        loop {
            std::thread::sleep(TICK.min(self.database.timeout / 4));
            let Err(error) = self.beat(&seat) else { continue };
            lock(&self.standing).lead = None;
            self.database.mark_down(&error);
            drop(seat);
            tracing::error!("{error}. Until it is back, state jobs are refused and minions keep their returns");
            seat = self.return_to_seat(error.to_string());
            lock(&self.standing).returned = Some(Instant::now());
            self.database.mark_up();
            tracing::warn!("the database is back");
            self.has_gap.store(true, Relaxed);
            [&self.mail_bell, &self.chores_bell].into_iter().for_each(|bell| _ = bell.try_send(()));
        }
    }

    fn return_to_seat(&self, mut complaint: String) -> Connection {
        let masters = lock(&self.standing).masters;
        loop {
            let seated = self.take_seat().and_then(|seat| {
                let since = Instant::now();
                while self.beat(&seat)? < masters && since.elapsed() < REUNION {
                    std::thread::sleep(REUNION / 20);
                }
                Ok(seat)
            });
            let error = match seated {
                Ok(seat) => return seat,
                Err(error) => error,
            };
            lock(&self.standing).lead = None;
            self.database.mark_down(&error);
            if std::mem::replace(&mut complaint, error.to_string()) != complaint {
                tracing::error!("{complaint}");
            }
            std::thread::sleep(BETWEEN_TRIES);
        }
    }
}
