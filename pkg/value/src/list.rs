use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Value;

/// A list's items at one moment. Later changes to the list do not show in it.
pub type Items = Arc<Vec<Value>>;

/// A shared, mutable list. No method holds the lock while it calls out, so none can deadlock.
#[derive(Clone, Default)]
pub struct List(Arc<Mutex<Items>>);

impl List {
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, Items> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Costs no copy, unless the list changes while the result is held.
    pub fn items(&self) -> Items {
        self.lock().clone()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<> {
        let items = self.items();
        (0..items.len()).map(move |index| items[index].clone())
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.lock().to_vec()
    }

    pub fn len(&self) -> usize {
        self.lock().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.lock().get(index).cloned()
    }

    pub fn push(&self, item: impl Into<Value>) {
        let item = item.into();
        Arc::make_mut(&mut self.lock()).push(item);
    }

    pub fn extend(&self, items: impl IntoIterator<Item = Value>) {
        let items: Vec<_> = items.into_iter().collect();
        Arc::make_mut(&mut self.lock()).extend(items);
    }

    /// Changes the items in place. While `change` runs, the list looks empty through other handles.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Vec<Value>) -> T) -> T {
        let mut items = std::mem::take(&mut *self.lock());
        let outcome = change(Arc::make_mut(&mut items));
        *self.lock() = items;
        outcome
    }

    /// The same for every handle on one list, like Python's `id`.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(items))))
    }
}

impl<T: Into<Value>> FromIterator<T> for List {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }
}
