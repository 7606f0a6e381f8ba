//! Small typed records, such as tokens, in one table.

use std::marker::PhantomData;

use redb::ReadableTable;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Receipt, SHELVES, Snapshot, Store, starting_with};
use crate::{Error, Result};

/// Its name ends in the version of its records, which may only gain fields with defaults.
pub struct Shelf<T>(&'static str, PhantomData<fn() -> T>);

impl<T> Shelf<T> {
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }
}

fn decode<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    rmp_serde::from_slice(packed).map_err(|error| Error::Store(error.to_string()))
}

impl Store {
    pub fn shelve<T: Serialize>(&self, Shelf(shelf, _): Shelf<T>, key: String, record: &T) -> Result<Receipt> {
        let packed = rmp_serde::to_vec_named(record).map_err(|error| Error::Store(error.to_string()))?;
        Ok(self.write(move |tables| Ok(tables.shelves.insert((shelf, key.as_str()), &*packed).map(|_| true)?)))
    }

    pub fn unshelve<T>(&self, Shelf(shelf, _): Shelf<T>, key: String) -> Receipt {
        self.write(move |tables| Ok(tables.shelves.remove((shelf, key.as_str()))?.is_some()))
    }
}

impl Snapshot {
    pub fn shelved<T: DeserializeOwned>(&self, Shelf(shelf, _): Shelf<T>, key: &str) -> Result<Option<T>> {
        self.0.open_table(SHELVES)?.get((shelf, key))?.map(|packed| decode(packed.value())).transpose()
    }

    /// Sorted by key.
    pub fn all_shelved<T: DeserializeOwned>(&self, Shelf(shelf, _): Shelf<T>) -> Result<Vec<(String, T)>> {
        let shelves = self.0.open_table(SHELVES)?;
        let entries = ReadableTable::range(&shelves, starting_with(shelf))?;
        entries
            .map(|entry| {
                entry.map_err(Error::from).and_then(|(key, it)| Ok((key.value().1.into(), decode(it.value())?)))
            })
            .collect()
    }
}
