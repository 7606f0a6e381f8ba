//! Reading a whole store as it is packed, to move it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::channel;

use redb::{Database, DatabaseError, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, TableError};
use zester_value::{Value, msgpack};

use super::handle::other_format;
use super::{
    CHANGES, EXPECTED, FORMAT, JOBS, META, MINIONS, Packed, Pair, RETURNS, SHELVES, STATE_JOBS, Store, starting_with,
};
use crate::{Error, Result};

/// The transaction goes before its database.
pub struct Export(ReadTransaction, #[expect(dead_code, reason = "it keeps the file open")] Database);

pub struct ExportedJob {
    pub jid: String,
    pub packed: Vec<u8>,
    pub minions: Vec<String>,
    /// `None` unless it is a state run.
    pub changed: Option<BTreeSet<String>>,
}

/// Gets the two halves of a key, and the value.
type Visitor<'a> = &'a mut dyn FnMut((&str, &str), &[u8]) -> Result<()>;

fn copy_of(path: &Path) -> PathBuf {
    path.with_added_extension("copy")
}

impl Store {
    /// The writer makes it, so nothing is written meanwhile.
    pub fn leave_copy(&self) -> Result<()> {
        let (path, (done, outcome)) = (self.handle.path.clone(), channel());
        // What is queued already has to be committed first.
        self.write(|_| Ok(false)).wait()?;
        let copy = move || fs::copy(&path, copy_of(&path)).map(drop).map_err(Error::file(&copy_of(&path)));
        self.write(move |_| {
            _ = done.send(copy());
            Ok(false)
        })
        .wait()?;
        outcome.try_iter().collect()
    }
}

impl Export {
    /// `None` if a master is using it.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let database = match Database::builder().set_cache_size(16 << 20).set_check_integrity_on_open(true).open(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => return Ok(None),
            opened => opened.map_err(Error::file(path))?,
        };
        let transaction = database.begin_read()?;
        match transaction.open_table(META)?.get("format")?.as_ref().map_or("", |format| format.value()) {
            FORMAT => Ok(Some(Self(transaction, database))),
            other => Err(other_format(path, other)),
        }
    }

    /// The one that [`Store::leave_copy`] made, which it removes.
    pub fn open_copy(path: &Path) -> Result<Option<Self>> {
        let (copy, opened) = (copy_of(path), Self::open(&copy_of(path)));
        fs::remove_file(&copy).map_err(Error::file(&copy)).and(opened)
    }

    pub fn each_job(&self, mut visit: impl FnMut(ExportedJob) -> Result<()>) -> Result<()> {
        let (expected, state_jobs) = (self.0.open_table(EXPECTED)?, self.0.open_table(STATE_JOBS)?);
        let (jobs, changes) = (self.0.open_table(JOBS)?, self.0.open_table(CHANGES)?);
        for entry in jobs.iter()? {
            let (jid, packed) = entry?;
            let jid = jid.value();
            let minions = expected.get(jid)?.map(|packed| msgpack::unpack(packed.value())).transpose()?;
            let changed = changes.range(starting_with(jid))?.map(|entry| Ok(entry?.0.value().1.to_owned()));
            visit(ExportedJob {
                jid: jid.into(),
                packed: packed.value().into(),
                minions: minions.as_ref().and_then(Value::to_vec).iter().flatten().map(Value::to_string).collect(),
                changed: state_jobs.get(jid)?.map(|_| changed.collect::<Result<_>>()).transpose()?,
            })?;
        }
        Ok(())
    }

    /// By jid and minion.
    pub fn each_return(&self, jid: &str, visit: Visitor) -> Result<()> {
        self.each(RETURNS, Some(jid), visit)
    }

    /// By minion and kind.
    pub fn each_datum(&self, visit: Visitor) -> Result<()> {
        self.each(MINIONS, None, visit)
    }

    /// By shelf and key.
    pub fn each_shelved(&self, visit: Visitor) -> Result<()> {
        self.each(SHELVES, None, visit)
    }

    fn each(&self, table: TableDefinition<Pair, Packed>, first: Option<&str>, visit: Visitor) -> Result<()> {
        let table = match self.0.open_table(table) {
            // The first release had no shelves.
            Err(TableError::TableDoesNotExist(_)) => return Ok(()),
            table => table?,
        };
        let range = first.map_or(("", "")..=("\u{10ffff}\u{10ffff}", ""), starting_with);
        for entry in table.range(range)? {
            let (key, packed) = entry?;
            visit(key.value(), packed.value())?;
        }
        Ok(())
    }
}
