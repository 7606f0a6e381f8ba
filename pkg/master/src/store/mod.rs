//! The master's database: jobs, returns, and what it knows of each minion.
//!
//! One thread writes. It commits all that has queued up in one transaction, so a burst of returns costs one sync.

mod read;
mod write;

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

pub use read::Snapshot;
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, Table, TableDefinition, WriteTransaction};
use tokio::sync::oneshot;
pub use write::NewJob;
use zester_wire::crypto::SymmetricKey;

use crate::{Error, Result, lock};

/// Raise this with any change to the tables, and keep a fixture of each version.
const FORMAT: &str = "1";
const CACHE_BYTES: usize = 16 << 20;
const MAX_BATCH: usize = 10_000;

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
/// By minion and [`Data`].
const MINIONS: TableDefinition<Pair, Packed> = TableDefinition::new("minions");

#[derive(Clone, Copy)]
pub enum Data {
    Address,
    Grains,
    Mine,
    Pillar,
}

impl Data {
    fn name(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Grains => "grains",
            Self::Mine => "mine",
            Self::Pillar => "pillar",
        }
    }
}

struct Tables<'a> {
    jobs: Table<'a, &'static str, Packed>,
    expected: Table<'a, &'static str, Packed>,
    returns: Table<'a, Pair, Packed>,
    state_jobs: Table<'a, &'static str, ()>,
    changes: Table<'a, Pair, ()>,
    minions: Table<'a, Pair, Packed>,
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
        })
    }
}

/// Tells whether it changed anything.
type Change = Box<dyn FnOnce(&mut Tables) -> Result<bool> + Send>;
type Outcome = Result<bool, String>;

/// A change on its way to the disk. It gets there even if this is dropped.
pub struct Receipt(oneshot::Receiver<Outcome>);

impl Receipt {
    pub async fn done(self) -> Result<bool> {
        Self::outcome(self.0.await.ok())
    }

    pub fn wait(self) -> Result<bool> {
        Self::outcome(self.0.blocking_recv().ok())
    }

    fn outcome(outcome: Option<Outcome>) -> Result<bool> {
        outcome.unwrap_or_else(|| Err("its writer has stopped".into())).map_err(Error::Store)
    }
}

/// The database file, which is opened again after a failure such as a full disk.
struct Handle {
    path: PathBuf,
    database: Mutex<Option<Arc<Database>>>,
}

impl Handle {
    fn database(&self) -> Result<Arc<Database>> {
        let mut database = lock(&self.database);
        if let Some(database) = &*database {
            return Ok(database.clone());
        }
        let opened =
            Database::builder().set_cache_size(CACHE_BYTES).create(&self.path).map_err(|error| match error {
                DatabaseError::DatabaseAlreadyOpen => Error::file(&self.path)("another master is using it"),
                error => Error::file(&self.path)(format!(
                    "{error}; if it is damaged, move it away to start an empty job cache"
                )),
            })?;
        Ok(database.insert(Arc::new(opened)).clone())
    }

    fn check_format(&self) -> Result<()> {
        let transaction = self.database()?.begin_write()?;
        let mut meta = transaction.open_table(META)?;
        let format = meta.get("format")?.map(|format| format.value().to_owned());
        match format.as_deref() {
            Some(FORMAT) => return Ok(()),
            Some(other) => {
                return Err(Error::file(&self.path)(format!("its format is {other}, and this master reads {FORMAT}")));
            }
            None => {}
        }
        meta.insert("format", FORMAT)?;
        meta.insert("session_secret", SymmetricKey::random()?.to_text().as_str())?;
        drop((meta, Tables::open(&transaction)?));
        Ok(transaction.commit()?)
    }

    fn commit(&self, changes: Vec<Change>) -> Result<Vec<bool>> {
        let transaction = self.database()?.begin_write()?;
        let mut tables = Tables::open(&transaction)?;
        let changed = changes.into_iter().map(|change| change(&mut tables)).collect::<Result<Vec<_>>>()?;
        drop(tables);
        if changed.contains(&true) {
            transaction.commit()?;
        }
        Ok(changed)
    }

    fn write_all(&self, queue: &Receiver<(Change, oneshot::Sender<Outcome>)>) {
        while let Ok(first) = queue.recv() {
            let (changes, receipts): (Vec<_>, Vec<_>) =
                [first].into_iter().chain(queue.try_iter().take(MAX_BATCH)).unzip();
            let outcome = self.commit(changes).map_err(|error| {
                tracing::error!("{error}");
                lock(&self.database).take();
                if let Error::Store(cause) = error { cause } else { error.to_string() }
            });
            for (index, receipt) in receipts.into_iter().enumerate() {
                _ = receipt.send(outcome.as_ref().map(|changed| changed[index]).map_err(String::clone));
            }
        }
    }
}

#[derive(Clone)]
pub struct Store {
    handle: Arc<Handle>,
    queue: Sender<(Change, oneshot::Sender<Outcome>)>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        OpenOptions::new().create(true).append(true).mode(0o600).open(path).map_err(Error::file(path))?;
        let handle = Arc::new(Handle { path: path.into(), database: Mutex::default() });
        handle.check_format()?;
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
        Ok(Snapshot(self.handle.database()?.begin_read()?))
    }

    /// Spares the next start the check that follows a crash. Blocks.
    pub fn close(&self) -> Result<()> {
        self.write(|_| Ok(false)).wait()?;
        lock(&self.handle.database).take();
        Ok(())
    }
}

/// Every pair that starts with `first`.
fn starting_with(first: &str) -> std::ops::RangeInclusive<(&str, &str)> {
    (first, "")..=(first, "\u{10ffff}\u{10ffff}")
}

#[cfg(test)]
mod tests;
