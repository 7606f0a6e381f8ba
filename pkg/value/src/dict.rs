use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::table::TextKey;
use crate::{Entries, Table, Value};

/// Entries that cost something to find out, so a dict asks for them only when they are read.
pub trait Deferred: Send + Sync {
    /// At least the entry `key` if there is one, or every entry for `None`.
    fn load(&self, key: Option<&str>) -> Vec<(Value, Value)>;
}

/// A shared, mutable map in insertion order. No method holds the lock while it calls out, so none can deadlock.
#[derive(Clone, Default)]
pub struct Dict(Arc<Mutex<Inner>>);

#[derive(Default)]
struct Inner {
    entries: Table,
    ordered: bool,
    deferred: Option<Arc<dyn Deferred>>,
}

impl Dict {
    pub fn new() -> Self {
        Self::default()
    }

    /// Python's `OrderedDict`, which differs from a dict only in how it prints and serialises.
    pub fn ordered() -> Self {
        Self::holding(Inner { ordered: true, ..Inner::default() })
    }

    /// A dict that fills itself from `source` as it is read. Entries inserted by hand win.
    pub fn deferred(source: Arc<dyn Deferred>) -> Self {
        Self::holding(Inner { deferred: Some(source), ..Inner::default() })
    }

    pub(crate) fn from_table(entries: Table, ordered: bool) -> Self {
        Self::holding(Inner { entries, ordered, deferred: None })
    }

    /// Not generic, or each of many hundred callers would get its own copy of the table's code.
    fn collecting(entries: &mut dyn Iterator<Item = (Value, Value)>) -> Self {
        let mut table = Table::default();
        table.extend(entries);
        Self::from_table(table, false)
    }

    fn holding(inner: Inner) -> Self {
        Self(Arc::new(Mutex::new(inner)))
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn load(&self, source: &dyn Deferred, key: Option<&str>) -> MutexGuard<'_, Inner> {
        let found = source.load(key);
        let mut inner = self.lock();
        for (key, value) in found {
            if inner.entries.find(&key).is_none() {
                inner.entries.insert(key, value);
            }
        }
        inner
    }

    fn complete(&self) -> MutexGuard<'_, Inner> {
        let mut inner = self.lock();
        let Some(source) = inner.deferred.take() else { return inner };
        drop(inner);
        self.load(&*source, None)
    }

    pub fn is_ordered(&self) -> bool {
        self.lock().ordered
    }

    pub fn set_ordered(&self, ordered: bool) {
        self.lock().ordered = ordered;
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        let inner = self.lock();
        if let Some((_, value)) = inner.entries.find(&TextKey(key)) {
            return Some(value.clone());
        }
        let source = inner.deferred.clone()?;
        drop(inner);
        self.load(&*source, Some(key)).entries.find(&TextKey(key)).map(|(_, value)| value.clone())
    }

    /// As [`get`](Self::get), for a key of any type.
    pub fn lookup(&self, key: &Value) -> Option<Value> {
        match key.as_str() {
            Some(text) => self.get(text),
            None => self.lock().entries.clone().find(key).map(|(_, value)| value.clone()),
        }
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Sets an entry and returns the earlier value. The key must be [hashable](Value::is_hashable).
    pub fn insert(&self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.put(key.into(), value.into())
    }

    fn put(&self, key: Value, value: Value) -> Option<Value> {
        self.lock().entries.insert(key, value).1
    }

    pub fn extend(&self, entries: impl IntoIterator<Item = (Value, Value)>) {
        self.put_all(entries.into_iter().collect());
    }

    fn put_all(&self, entries: Vec<(Value, Value)>) {
        self.lock().entries.extend(entries);
    }

    pub fn remove(&self, key: &str) -> Option<Value> {
        self.complete().entries.remove(&TextKey(key))
    }

    /// As [`remove`](Self::remove), for a key of any type.
    pub fn take(&self, key: &Value) -> Option<Value> {
        self.complete().entries.remove(key)
    }

    pub fn clear(&self) {
        let mut inner = self.lock();
        (inner.entries, inner.deferred) = Default::default();
    }

    /// Costs no copy, unless the dict changes while the result is held.
    pub fn table(&self) -> Table {
        self.complete().entries.clone()
    }

    /// The entry, if there is exactly one.
    pub fn only_entry(&self) -> Option<(Value, Value)> {
        let inner = self.complete();
        let (key, value) = (inner.entries.len() == 1).then(|| inner.entries.entry(0))?;
        Some((key.clone(), value.clone()))
    }

    /// As [`table`](Self::table), with all that a map can do.
    pub fn entries(&self) -> Entries {
        self.complete().entries.entries()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Value, Value)> + use<> {
        let table = self.table();
        (0..table.len()).map(move |index| {
            let (key, value) = table.entry(index);
            (key.clone(), value.clone())
        })
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.complete().entries.len()
    }

    pub fn is_empty(&self) -> bool {
        let has_entries = !self.lock().entries.is_empty();
        !has_entries && self.len() == 0
    }

    /// A new dict with the same entries, like Python's `dict.copy`.
    pub fn shallow_copy(&self) -> Self {
        let inner = self.lock();
        Self::holding(Inner {
            entries: inner.entries.clone(),
            ordered: inner.ordered,
            deferred: inner.deferred.clone(),
        })
    }

    /// The same for every handle on one dict, like Python's `id`.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self::collecting(&mut entries.into_iter().map(|(key, value)| (key.into(), value.into())))
    }
}

/// Builds a [`Dict`]: `dict! { "old" => 1, "new" => "two" }`.
#[macro_export]
macro_rules! dict {
    () => { $crate::Dict::new() };
    ($($key:expr => $value:expr),+ $(,)?) => {
        <$crate::Dict as FromIterator<_>>::from_iter([$(($crate::Value::from($key), $crate::Value::from($value))),+])
    };
}
