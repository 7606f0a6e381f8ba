//! The store of a master that is alone: one file.

mod export;
mod handle;
mod read;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

pub use export::{Export, ExportedJob};
use handle::Handle;
pub use read::Snapshot;
use redb::{ReadableDatabase, Table, TableDefinition, WriteTransaction};
use tokio::sync::oneshot;

use super::{Outcome, Receipt};
use crate::Result;

/// Raise this with any change to a table, and keep a fixture of each version. A new table needs no new version.
const FORMAT: &str = "1";

type Pair = (&'static str, &'static str);
type Packed = &'static [u8];

const META: TableDefinition<&str, &str> = TableDefinition::new("meta");
/// By jid: the job as it was published.
const JOBS: TableDefinition<&str, Packed> = TableDefinition::new("jobs");
/// By jid: the list of minions expected.
const EXPECTED: TableDefinition<&str, Packed> = TableDefinition::new("expected");
/// By jid and minion.
const RETURNS: TableDefinition<Pair, Packed> = TableDefinition::new("returns");
/// The jids of the state runs that operators published.
const STATE_JOBS: TableDefinition<&str, ()> = TableDefinition::new("state_jobs");
/// By jid and minion: where a state run changed something, failed, or has not reported yet.
const CHANGES: TableDefinition<Pair, ()> = TableDefinition::new("changes");
/// By minion and kind of data.
const MINIONS: TableDefinition<Pair, Packed> = TableDefinition::new("minions");
/// By shelf and key.
const SHELVES: TableDefinition<Pair, Packed> = TableDefinition::new("shelves");

struct Tables<'a> {
    jobs: Table<'a, &'static str, Packed>,
    expected: Table<'a, &'static str, Packed>,
    returns: Table<'a, Pair, Packed>,
    state_jobs: Table<'a, &'static str, ()>,
    changes: Table<'a, Pair, ()>,
    minions: Table<'a, Pair, Packed>,
    shelves: Table<'a, Pair, Packed>,
}

impl<'a> Tables<'a> {
    fn open(transaction: &'a WriteTransaction) -> Result<Self> {
        Ok(Self {
            jobs: transaction.open_table(JOBS)?,
            expected: transaction.open_table(EXPECTED)?,
            returns: transaction.open_table(RETURNS)?,
            state_jobs: transaction.open_table(STATE_JOBS)?,
            changes: transaction.open_table(CHANGES)?,
            minions: transaction.open_table(MINIONS)?,
            shelves: transaction.open_table(SHELVES)?,
        })
    }
}

/// Tells whether it changed anything.
type Change = Box<dyn FnOnce(&mut Tables) -> Result<bool> + Send>;

#[derive(Clone)]
pub struct Store {
    handle: Arc<Handle>,
    queue: Sender<(Change, oneshot::Sender<Outcome>)>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let handle = Arc::new(Handle::new(path));
        handle.database()?;
        let ((queue, queued), writer) = (channel(), handle.clone());
        std::thread::Builder::new().name("store".into()).spawn(move || writer.write_all(&queued))?;
        Ok(Self { handle, queue })
    }

    fn write(&self, change: impl FnOnce(&mut Tables) -> Result<bool> + Send + 'static) -> Receipt {
        let (done, receipt) = oneshot::channel();
        _ = self.queue.send((Box::new(change), done));
        Receipt(receipt)
    }

    /// Shows every change asked for so far. Blocks.
    pub fn snapshot(&self) -> Result<Snapshot> {
        // The writer logs its own failures, and what is on disk can still be read.
        _ = self.write(|_| Ok(false)).wait();
        Ok(Snapshot(self.handle.database()?.begin_read()?, self.handle.clone()))
    }

    /// Spares the next start the check that follows a crash. Blocks.
    pub fn close(&self) -> Result<()> {
        self.write(|_| Ok(false)).wait()?;
        self.handle.close();
        Ok(())
    }
}

/// Every pair that starts with `first`.
fn starting_with(first: &str) -> std::ops::RangeInclusive<(&str, &str)> {
    (first, "")..=(first, "\u{10ffff}\u{10ffff}")
}

#[cfg(test)]
mod tests;
