//! The thread that writes. It makes one statement of all the returns that have queued up, and one of all the minions' data.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tokio::sync::oneshot;
use zester_value::{Dict, msgpack};
use zester_wire::MinionId;

use super::statements::{self, DataRows, JobRow, ReturnRows};
use super::{NewReaction, named};
use crate::cluster::ring_for_chores;
use crate::database::{Connection, Database};
use crate::store::{Data, NewJob, NewReturn, Outcome, edited};
use crate::{Error, Result};

const BATCH_BYTES: usize = 16 << 20;
/// What any write counts as, besides its data.
const OVERHEAD: usize = 1024;
const HELD_BYTES: usize = 64 << 20;
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

type Edit = Box<dyn FnOnce(&Dict) + Send>;

pub enum Write {
    Job(NewJob),
    Return(NewReturn),
    Data(MinionId, Data, DataChange),
    Shelve(&'static str, String, Option<Vec<u8>>),
    Reaction(NewReaction),
    /// Its receipt comes after those of all earlier writes.
    Nothing,
}

pub enum DataChange {
    Set(Vec<u8>),
    Remove,
    /// `None` once it has been used.
    Edit(Option<Edit>),
}

pub struct Queued {
    pub write: Write,
    pub done: Option<oneshot::Sender<Outcome>>,
}

impl Write {
    /// Those of one turn are written together, and a job before its returns.
    fn turn(&self) -> u8 {
        match self {
            Self::Job(_) => 0,
            Self::Return(_) => 1,
            Self::Data(..) => 2,
            Self::Shelve(..) => 3,
            Self::Reaction(_) => 4,
            Self::Nothing => 5,
        }
    }

    fn size(&self) -> usize {
        OVERHEAD
            + match self {
                Self::Job(new) => new.minions.len() * size_of::<MinionId>(),
                Self::Return(NewReturn { packed: Some(packed), .. })
                | Self::Data(_, _, DataChange::Set(packed))
                | Self::Reaction(NewReaction { packed, .. }) => packed.len(),
                _ => 0,
            }
    }

    /// Nobody waits for these, or would try them again.
    fn is_held_through_outage(&self) -> bool {
        matches!(
            self,
            Self::Job(NewJob { changing: None, .. }) | Self::Data(_, _, DataChange::Set(_)) | Self::Reaction(_)
        )
    }
}

/// What failed, and waits for the database.
#[derive(Default)]
struct Held {
    writes: VecDeque<Write>,
    bytes: usize,
    dropped: usize,
}

impl Held {
    fn add(&mut self, write: Write) {
        self.bytes += write.size();
        self.writes.push_back(write);
        while self.bytes > HELD_BYTES && self.pop().is_some() {
            self.dropped += 1;
        }
    }

    fn pop(&mut self) -> Option<Write> {
        self.writes.pop_front().inspect(|write| self.bytes -= write.size())
    }

    /// All of them, so that none can overwrite a later write.
    fn take(&mut self) -> Vec<Queued> {
        if self.dropped > 0 {
            let dropped = std::mem::take(&mut self.dropped);
            tracing::error!(
                dropped,
                "records of jobs, minions' data or reactions are lost: too many waited for the database"
            );
        }
        std::iter::from_fn(|| self.pop()).map(|write| Queued { write, done: None }).collect()
    }
}

pub fn write_all(database: &Database, queue: &Receiver<Queued>) {
    let mut held = Held::default();
    loop {
        let first = match queue.recv_timeout(if held.writes.is_empty() { Duration::MAX } else { BETWEEN_TRIES }) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let is_up = database.check_is_up().is_ok();
        let (mut batch, mut bytes) = (if is_up { held.take() } else { Vec::new() }, 0);
        for queued in first.into_iter().chain(queue.try_iter()) {
            bytes += queued.write.size();
            batch.push(queued);
            if bytes > BATCH_BYTES {
                break;
            }
        }
        batch.sort_by_key(|queued| queued.write.turn());
        let mut batch = batch.into_iter().peekable();
        while let Some(turn) = batch.peek().map(|queued| queued.write.turn()) {
            let together = std::iter::from_fn(|| batch.next_if(|queued| queued.write.turn() == turn));
            let (mut writes, receipts): (Vec<_>, Vec<_>) = together.map(|queued| (queued.write, queued.done)).unzip();
            let outcome = match writes[..] {
                [Write::Nothing, ..] => Ok(vec![false; writes.len()]),
                _ if !is_up => {
                    database.check_is_up().and(Err(Error::Database("the database has only just come back".into())))
                }
                _ => database.without_queueing(|connection| write_together(connection, &mut writes)),
            };
            if let Err(error) = &outcome {
                // The outage itself is logged once.
                if database.check_is_up().is_ok() {
                    tracing::error!("{error}");
                }
                writes.into_iter().filter(Write::is_held_through_outage).for_each(|write| held.add(write));
            }
            for (at, done) in receipts.into_iter().enumerate().filter_map(|(at, done)| Some((at, done?))) {
                _ = done.send(
                    outcome.as_ref().map(|changed| changed[at]).map_err(|error| Error::Database(error.to_string())),
                );
            }
        }
    }
}

/// Tells of each whether it changed anything.
fn write_together(connection: &Connection, writes: &mut [Write]) -> Result<Vec<bool>> {
    let mut changed = vec![true; writes.len()];
    let (mut returns, mut data, mut reactions) = (Vec::new(), Vec::new(), Vec::new());
    for (write, changed) in writes.iter_mut().zip(&mut changed) {
        match write {
            Write::Job(new) => add_job(connection, new)?,
            Write::Return(new) => returns.push((&*new, changed)),
            Write::Data(id, kind, change) => data.push((id.as_str(), kind.name(), change)),
            Write::Shelve(shelf, key, record) => {
                *changed = statements::shelve(connection, shelf, key, record.as_deref())?
            }
            Write::Reaction(new) => reactions.push(&*new),
            Write::Nothing => {}
        }
    }
    add_returns(connection, returns)?;
    change_data(connection, data)?;
    add_reactions(connection, &reactions)?;
    Ok(changed)
}

fn add_job(connection: &Connection, new: &NewJob) -> Result<()> {
    let (jid, packed) = (new.job.jid.as_str(), &msgpack::pack(&new.job.to_fields().into()));
    let changing = new.changing.as_ref().map(|ids| ids.iter().map(MinionId::as_str).collect());
    statements::add_job(
        connection,
        &JobRow { jid, packed, minions: new.minions.iter().map(MinionId::as_str).collect(), changing },
    )
}

fn add_returns(connection: &Connection, returns: Vec<(&NewReturn, &mut bool)>) -> Result<()> {
    if returns.is_empty() {
        return Ok(());
    }
    let jids: BTreeSet<_> = returns.iter().map(|(new, _)| new.job.jid.as_str()).collect();
    let known = statements::known_jobs(connection, jids.into_iter().collect())?;
    let (mut unknown, mut rows) = (BTreeMap::new(), ReturnRows::new());
    for (new, _) in &returns {
        let (jid, minion) = (new.job.jid.as_str(), new.minion.as_str());
        if !known.contains(jid) {
            if !new.may_add_its_job() {
                continue;
            }
            unknown.entry(jid).or_insert_with(|| (msgpack::pack(&new.job.to_fields().into()), minion));
        }
        rows.entry((jid, minion)).or_insert((new.packed.as_deref(), new.changed));
    }
    if !unknown.is_empty() {
        statements::add_unknown_jobs(connection, &unknown)?;
    }
    let mut added = statements::add_returns(connection, &rows)?;
    for (new, is_new) in returns {
        *is_new = added.remove(&(new.job.jid.to_string(), new.minion.to_string()));
    }
    Ok(())
}

fn change_data(connection: &Connection, changes: Vec<(&str, &str, &mut DataChange)>) -> Result<()> {
    let edits = changes.iter().filter(|(.., change)| matches!(change, DataChange::Edit(_)));
    let (is_empty, owners): (_, Vec<_>) = (changes.is_empty(), edits.map(|(id, ..)| *id).collect());
    let apply = |mut mines: BTreeMap<String, Vec<u8>>| {
        let mut rows = DataRows::new();
        for (id, kind, change) in changes {
            let value = match change {
                DataChange::Set(packed) => Some(packed.clone()),
                DataChange::Remove => None,
                DataChange::Edit(edit) => {
                    let kept = rows.remove(&(id, kind)).unwrap_or_else(|| mines.remove(id));
                    edit.take().map(|edit| edited(kept.as_deref(), edit))
                }
            };
            rows.insert((id, kind), value);
        }
        statements::put_data(connection, &rows)
    };
    let lock = "SELECT minion, value FROM minion_data WHERE minion = ANY($1) AND kind = 'mine' ORDER BY 1 FOR UPDATE";
    match () {
        () if is_empty => Ok(()),
        () if owners.is_empty() => apply(BTreeMap::new()),
        () => connection.transaction(|| apply(named(&connection.rows(lock, &[&owners])?)?.into_iter().collect())),
    }
}

fn add_reactions(connection: &Connection, reactions: &[&NewReaction]) -> Result<()> {
    let Some(first) = reactions.first() else { return Ok(()) };
    let (numbers, events): (Vec<i64>, Vec<&[u8]>) = reactions.iter().map(|new| (new.number, &*new.packed)).unzip();
    let statement =
        "INSERT INTO reactions (sender, number, event) SELECT $1::integer, * FROM unnest($2::bigint[], $3::bytea[])
        ON CONFLICT DO NOTHING";
    connection.execute(statement, &[&first.sender, &numbers, &events])?;
    ring_for_chores(connection)
}
