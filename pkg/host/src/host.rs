use std::any::Any;
use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use crate::Result;
use crate::files::ReadAhead;
use crate::undo::{Journal, Recorder};

/// The system, for reading.
#[derive(Default)]
pub struct Host {
    cache: RefCell<Vec<Rc<dyn Any>>>,
    pub(crate) ahead: RefCell<Option<ReadAhead>>,
    pub(crate) recorder: RefCell<Recorder>,
}

/// The system, for changing. A state gets one in `apply` and never in `check`.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    host: &'a Host,
}

impl Host {
    /// A host that records nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// A host that records every change. Nothing is written until the first.
    pub fn with_journal(journal: Journal) -> Self {
        Self { recorder: Recorder::new(journal).into(), ..Self::default() }
    }

    pub fn writer(&self) -> Writer<'_> {
        Writer { host: self }
    }

    /// A bulk read, kept by its type until something may have written.
    pub fn cached<T: Any>(&self, load: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        if let Some(kept) = self.cache.borrow().iter().find_map(|kept| kept.clone().downcast().ok()) {
            return Ok(kept);
        }
        let loaded = Rc::new(load()?);
        self.cache.borrow_mut().push(loaded.clone());
        Ok(loaded)
    }

    pub fn forget_cached(&self) {
        self.cache.take();
        self.ahead.take();
    }
}

impl Deref for Writer<'_> {
    type Target = Host;

    fn deref(&self) -> &Host {
        self.host
    }
}
