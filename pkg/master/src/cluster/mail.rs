//! Letters between masters. They pass through a table, and a notification only says that there are some.
//!
//! A master's letters arrive in order, and at most once.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::Receiver;
use std::time::{Duration, SystemTime};

use tokio::sync::{mpsc, oneshot};
use zester_wire::operator::{Decoder, encode};

use super::{Cluster, Letter, TICK};
use crate::bus::{Bus, Interest};
use crate::database::Connection;
use crate::{Master, Result};

const QUEUED_LETTERS: usize = 100_000;
const LETTERS_AT_ONCE: usize = 2000;
const PARCEL_BYTES: usize = 4 << 20;
const PARCELS_AT_ONCE: i64 = 16;

/// What became of a letter.
#[derive(Clone, Copy, PartialEq)]
pub enum Posted {
    /// To this many masters.
    Sent(usize),
    Unsent,
    /// The database's answer was lost.
    Perhaps,
}

/// Without a letter, it only has this master's [`Interest`] written.
pub struct Posting(Option<Letter>, oneshot::Sender<Posted>);

pub type Postings = mpsc::Receiver<Posting>;

pub struct Outbox {
    queue: mpsc::Sender<Posting>,
    /// Since they were last reported.
    dropped: AtomicU64,
}

pub struct Peer {
    id: i32,
    key: Vec<u8>,
    interest: Interest,
    /// The database's time when it was found present.
    seen: SystemTime,
}

pub fn channel(master: i32) -> String {
    format!("zester_mail_{master}")
}

impl Outbox {
    pub fn new() -> (Self, Postings) {
        let (queue, postings) = mpsc::channel(QUEUED_LETTERS);
        (Self { queue, dropped: 0.into() }, postings)
    }
}

impl Peer {
    fn wants(&self, letter: &Letter) -> bool {
        match letter {
            Letter::Question { .. } => true,
            Letter::Answer { asker, .. } => *asker == self.id,
            Letter::Return(answer) => self.interest.follows.contains(answer.jid.as_str()),
            Letter::Event(_) => self.interest.watches,
        }
    }
}

impl Cluster {
    /// It does not wait, and goes to each master that wants it. A receipt without an answer means that it was not sent.
    pub fn post(&self, letter: Letter) -> oneshot::Receiver<Posted> {
        self.queue(Some(letter))
    }

    fn queue(&self, letter: Option<Letter>) -> oneshot::Receiver<Posted> {
        let (done, receipt) = oneshot::channel();
        if self.outbox.queue.try_send(Posting(letter, done)).is_err() {
            self.outbox.dropped.fetch_add(1, Relaxed);
        }
        receipt
    }

    /// From its end on, the others send the returns that this master's operators follow. Blocks.
    pub fn declare_interest(&self) {
        _ = self.queue(None).blocking_recv();
    }

    /// For a return that is in the database. A follower that comes later finds it there.
    pub async fn pass_on(&self, answer: zester_wire::JobReturn) -> Result<()> {
        match self.post(Letter::Return(answer)).await {
            Ok(Posted::Sent(_)) => Ok(()),
            _ => Err(crate::Error::Database("the other masters cannot be told of a return".into())),
        }
    }

    /// Writes this master's row, and gives the other masters that are present.
    pub(super) fn register(&self, connection: &Connection, interest: &Interest) -> Result<Vec<Peer>> {
        let statement = "WITH own AS (
                INSERT INTO masters SELECT $1::integer, $2::text, $3::bytea, $4::text[], $5::boolean
                WHERE NOT EXISTS (SELECT FROM masters WHERE id = $1 AND follows = $4 AND watches = $5)
                ON CONFLICT (id) DO UPDATE SET follows = excluded.follows, watches = excluded.watches
            )
            SELECT id, public_key, follows, watches, now() FROM masters WHERE id <> $1 AND id IN (SELECT master FROM sessions())";
        let follows = Vec::from_iter(&interest.follows);
        let rows =
            connection.rows(statement, &[&self.id, &self.name, &self.seals.public, &follows, &interest.watches])?;
        let peers = rows.iter().map(|row| {
            let interest =
                Interest { follows: BTreeSet::from_iter(row.try_get::<_, Vec<_>>(2)?), watches: row.try_get(3)? };
            Ok(Peer { id: row.try_get(0)?, key: row.try_get(1)?, interest, seen: row.try_get(4)? })
        });
        peers.collect()
    }

    pub(super) fn post_all(&self, bus: &Bus, mut postings: Postings) {
        let mut batch = Vec::new();
        while postings.blocking_recv_many(&mut batch, LETTERS_AT_ONCE) > 0 {
            let (letters, mut fates): (Vec<_>, _) =
                (batch.iter().map(|it| it.0.as_ref()).collect(), vec![Posted::Unsent; batch.len()]);
            self.report(self.database.without_queueing(|connection| {
                let peers = self.register(connection, &bus.interest())?;
                let recipients = |letter: &Option<&Letter>| {
                    peers.iter().filter(|peer| letter.is_some_and(|it| peer.wants(it))).count()
                };
                fates.fill(Posted::Perhaps);
                peers.iter().try_for_each(|peer| self.send(connection, peer, letters.iter().flatten().copied()))?;
                fates = letters.iter().map(recipients).map(Posted::Sent).collect();
                Ok(())
            }));
            batch.drain(..).zip(fates).for_each(|(Posting(_, done), fate)| _ = done.send(fate));
            let dropped = self.outbox.dropped.swap(0, Relaxed);
            if dropped > 0 {
                tracing::error!(
                    dropped,
                    "the other masters miss events or jobs: more than {QUEUED_LETTERS} were waiting"
                );
            }
        }
    }

    fn send<'a>(&self, connection: &Connection, peer: &Peer, letters: impl Iterator<Item = &'a Letter>) -> Result<()> {
        let statement = "WITH added AS (INSERT INTO mail (recipient, sender, sender_key, sent, letters) VALUES ($1, $2, $3, $4, $5))
            SELECT pg_notify($6, '')";
        let (mut letters, mut parcel) = (letters.filter(|letter| peer.wants(letter)).peekable(), Vec::new());
        while let Some(letter) = letters.next() {
            parcel.extend(encode(letter)?);
            if parcel.len() > PARCEL_BYTES || letters.peek().is_none() {
                let sealed = self.seals.seal(&peer.key, std::mem::take(&mut parcel))?;
                connection.execute(
                    statement,
                    &[&peer.id, &self.id, &self.seals.public, &peer.seen, &sealed, &channel(peer.id)],
                )?;
            }
        }
        Ok(())
    }
}

impl Master {
    pub(super) fn read_all_mail(&self, cluster: &Cluster, bell: &Receiver<()>) {
        loop {
            match self.read_mail(cluster) {
                Ok(PARCELS_AT_ONCE..) => continue,
                Ok(_) => {}
                Err(error) => {
                    cluster.has_gap.store(true, Relaxed);
                    cluster.report(Err(error));
                }
            }
            _ = bell.recv_timeout(TICK);
        }
    }

    /// Gives the number of parcels.
    fn read_mail(&self, cluster: &Cluster) -> Result<i64> {
        let statement = "WITH taken AS (
                DELETE FROM mail WHERE recipient = $1 AND number IN (SELECT number FROM mail WHERE recipient = $1 ORDER BY number LIMIT $2)
                RETURNING *
            )
            SELECT sender, sender_key, letters, extract(epoch FROM now() - sent)::float8 FROM taken ORDER BY number";
        let asked = std::time::Instant::now();
        let parcels = cluster
            .database
            .without_queueing(|connection| connection.rows(statement, &[&cluster.id, &PARCELS_AT_ONCE]))?;
        for parcel in &parcels {
            let (sender, waited) =
                (parcel.try_get(0)?, Duration::try_from_secs_f64(parcel.try_get(3)?).unwrap_or_default());
            let mut letters = Decoder::default();
            match cluster.seals.open(parcel.try_get(1)?, parcel.try_get(2)?) {
                Ok(opened) => letters.feed(&opened),
                Err(error) => tracing::error!("another master's mail cannot be opened: {error}"),
            }
            while let Some(letter) = letters.take().transpose() {
                match letter {
                    Ok(letter) => self.read_letter(cluster, letter, sender, || waited + asked.elapsed()),
                    Err(_) => tracing::error!("another master's letter cannot be read: is it of a later release?"),
                }
            }
        }
        Ok(parcels.len() as i64)
    }
}
