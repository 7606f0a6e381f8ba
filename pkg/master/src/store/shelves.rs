//! Small typed records, such as tokens, in one table.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Receipt, Snapshot, Store, in_either};
use crate::Result;

/// Its name ends in the version of its records, which may only gain fields with defaults.
pub struct Shelf<T>(pub(super) &'static str, PhantomData<fn() -> T>);

impl<T> Shelf<T> {
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }
}

impl Store {
    pub fn shelve<T: Serialize>(&self, Shelf(shelf, _): Shelf<T>, key: String, record: &T) -> Result<Receipt> {
        let packed = rmp_serde::to_vec_named(record)?;
        Ok(in_either!(self, store => store.shelve(shelf, key, Some(packed))))
    }

    pub fn unshelve<T>(&self, Shelf(shelf, _): Shelf<T>, key: String) -> Receipt {
        in_either!(self, store => store.shelve(shelf, key, None))
    }
}

impl Snapshot {
    pub fn shelved<T: DeserializeOwned>(&self, Shelf(shelf, _): Shelf<T>, key: &str) -> Result<Option<T>> {
        let packed = in_either!(self, snapshot => snapshot.shelved(shelf, key))?;
        Ok(packed.map(|packed| rmp_serde::from_slice(&packed)).transpose()?)
    }

    /// Sorted by key.
    pub fn all_shelved<T: DeserializeOwned>(&self, Shelf(shelf, _): Shelf<T>) -> Result<Vec<(String, T)>> {
        let all = in_either!(self, snapshot => snapshot.all_shelved(shelf))?;
        all.into_iter().map(|(key, packed)| Ok((key, rmp_serde::from_slice(&packed)?))).collect()
    }
}
