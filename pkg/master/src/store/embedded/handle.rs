//! The database file: opening it, writing to it, and replacing it if it is damaged.

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use redb::{Database, DatabaseError, ReadableTable, StorageError, TableHandle};
use tokio::sync::oneshot;
use zester_wire::Jid;
use zester_wire::crypto::SymmetricKey;

use super::{Change, FORMAT, META, Outcome, SHELVES, Tables};
use crate::{Error, Result, lock};

const CACHE_BYTES: usize = 16 << 20;
const MAX_BATCH: usize = 10_000;

/// The file is opened again after a failure such as a full disk.
pub struct Handle {
    pub path: PathBuf,
    database: Mutex<Option<Arc<Database>>>,
}

fn is_damage(error: &DatabaseError) -> bool {
    match error {
        DatabaseError::Storage(StorageError::Corrupted(_)) => true,
        DatabaseError::Storage(StorageError::Io(error)) => {
            matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof)
        }
        _ => false,
    }
}

pub fn other_format(path: &Path, format: &str) -> Error {
    Error::file(path)(format!("its format is {format}, and this master reads {FORMAT}"))
}

impl Handle {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), database: Mutex::default() }
    }

    pub fn database(&self) -> Result<Arc<Database>> {
        let mut database = lock(&self.database);
        if let Some(database) = &*database {
            return Ok(database.clone());
        }
        let opened = match self.open_file() {
            Err(error) if is_damage(&error) => self.set_aside(&error).map(|()| self.open_file())?,
            opened => opened,
        };
        let opened = opened.map_err(|error| match error {
            DatabaseError::DatabaseAlreadyOpen => Error::file(&self.path)("another master is using it"),
            error => Error::file(&self.path)(error),
        })?;
        self.check_format(&opened)?;
        Ok(database.insert(Arc::new(opened)).clone())
    }

    pub fn close(&self) {
        lock(&self.database).take();
    }

    /// Every page is checked, because redb trusts what it reads afterwards.
    fn open_file(&self) -> Result<Database, DatabaseError> {
        OpenOptions::new().create(true).truncate(false).read(true).write(true).mode(0o600).open(&self.path)?;
        Database::builder().set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true).create(&self.path)
    }

    /// The fleet can be run without its past, so the master goes on.
    fn set_aside(&self, damage: &DatabaseError) -> Result<()> {
        let aside = self.path.with_added_extension(format!("damaged-{}", Jid::now()));
        fs::rename(&self.path, &aside).map_err(Error::file(&self.path))?;
        let (path, aside) = (self.path.display(), aside.display());
        tracing::error!("{path} is damaged ({damage}); it is kept as {aside}, and the job cache starts empty");
        Ok(())
    }

    fn check_format(&self, database: &Database) -> Result<()> {
        let transaction = database.begin_write()?;
        let has_all_tables = transaction.list_tables()?.any(|table| table.name() == SHELVES.name());
        let mut meta = transaction.open_table(META)?;
        let format = meta.get("format")?.map(|format| format.value().to_owned());
        match format.as_deref() {
            Some(FORMAT) if has_all_tables => return Ok(()),
            Some(FORMAT) => {}
            Some(other) => return Err(other_format(&self.path, other)),
            None => {
                meta.insert("format", FORMAT)?;
                meta.insert("session_secret", SymmetricKey::random()?.to_text().as_str())?;
            }
        }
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

    pub fn write_all(&self, queue: &Receiver<(Change, oneshot::Sender<Outcome>)>) {
        while let Ok(first) = queue.recv() {
            let (changes, receipts): (Vec<_>, Vec<_>) =
                [first].into_iter().chain(queue.try_iter().take(MAX_BATCH)).unzip();
            // redb may panic on a page that was damaged after the file was opened.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.commit(changes)));
            let outcome = outcome.unwrap_or_else(|_| Err(Error::file(&self.path)("it appears to be damaged")));
            let outcome = outcome.map_err(|error| {
                tracing::error!("{error}");
                self.close();
                if let Error::Store(cause) = error { cause } else { error.to_string() }
            });
            for (index, receipt) in receipts.into_iter().enumerate() {
                _ = receipt
                    .send(outcome.as_ref().map(|changed| changed[index]).map_err(|cause| Error::Store(cause.clone())));
            }
        }
    }
}
