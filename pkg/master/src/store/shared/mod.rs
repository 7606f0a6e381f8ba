//! The store of masters that share a PostgreSQL.

mod read;
pub(super) mod statements;
mod writer;

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

pub use read::{Snapshot, named};
use tokio::sync::oneshot;
use writer::{DataChange, Queued, Write};
use zester_value::Dict;
use zester_wire::{Jid, MinionId};

use super::{Data, NewJob, NewReturn, Receipt};
use crate::Result;
use crate::database::Database;

#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    queue: Sender<Queued>,
}

/// An event that is to get reactions.
pub struct NewReaction {
    /// With `number`, it tells a second try from another event.
    pub sender: i32,
    pub number: i64,
    pub packed: Vec<u8>,
}

impl Store {
    pub fn open(database: Arc<Database>) -> Result<Self> {
        let ((queue, queued), writers) = (channel(), database.clone());
        crate::start_thread("store", move || writer::write_all(&writers, &queued))?;
        Ok(Self { database, queue })
    }

    fn write(&self, write: Write) -> Receipt {
        let (done, receipt) = oneshot::channel();
        _ = self.queue.send(Queued { write, done: Some(done) });
        Receipt(receipt)
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        // If the database is away, each question says so.
        _ = self.write(Write::Nothing).wait();
        Snapshot(self.database.clone())
    }

    pub(super) fn close(&self) -> Result<()> {
        self.write(Write::Nothing).wait().map(drop)
    }

    pub(super) fn add_job(&self, new: NewJob) -> Receipt {
        self.write(Write::Job(new))
    }

    pub(super) fn add_return(&self, new: NewReturn) -> Receipt {
        self.write(Write::Return(new))
    }

    pub fn add_reaction(&self, new: NewReaction) {
        self.write(Write::Reaction(new));
    }

    pub(super) fn keep(&self, data: Data, id: MinionId, packed: Vec<u8>) -> Receipt {
        self.write(Write::Data(id, data, DataChange::Set(packed)))
    }

    pub(super) fn forget(&self, data: Data, id: MinionId) -> Receipt {
        self.write(Write::Data(id, data, DataChange::Remove))
    }

    pub(super) fn edit_mine(&self, id: MinionId, edit: impl FnOnce(&Dict) + Send + 'static) -> Receipt {
        self.write(Write::Data(id, Data::Mine, DataChange::Edit(Some(Box::new(edit)))))
    }

    pub(super) fn shelve(&self, shelf: &'static str, key: String, packed: Option<Vec<u8>>) -> Receipt {
        self.write(Write::Shelve(shelf, key, packed))
    }

    /// A few jobs at a time, so that no statement is long.
    pub(super) fn prune(&self, oldest: &Jid) -> Result<()> {
        const SOME: &str = "WITH old AS (SELECT jid FROM jobs WHERE jid < $1 ORDER BY jid LIMIT 10),
                returns AS (DELETE FROM returns WHERE jid <= (SELECT max(jid) FROM old)),
                changes AS (DELETE FROM changes WHERE jid <= (SELECT max(jid) FROM old))
            DELETE FROM jobs WHERE jid IN (SELECT jid FROM old)";
        while self.database.with(|connection| connection.execute(SOME, &[&oldest.as_str()]))? > 0 {}
        Ok(())
    }
}
