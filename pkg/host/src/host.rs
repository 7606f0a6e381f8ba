use std::any::Any;
use std::cell::RefCell;
use std::ops::Deref;
use std::path::PathBuf;
use std::rc::Rc;

use crate::Result;
use crate::undo::Recorder;

/// The system, for reading. Nothing leads from here to a [`Writer`].
#[derive(Default)]
pub struct Host {
    readings: RefCell<Vec<Rc<dyn Any>>>,
    pub(crate) cache_dir: PathBuf,
    pub(crate) recorder: RefCell<Recorder>,
    pub(crate) capturing: RefCell<crate::files::Capturing>,
    pub(crate) rehearsal: std::cell::OnceCell<crate::rehearsal::Rehearsal>,
    pub(crate) marked: std::cell::OnceCell<crate::files::Marked>,
}

/// The system, for changing. It comes from a [`Session`](crate::Session): a state gets one in `apply` and never in
/// `check`.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    host: &'a Host,
}

impl Host {
    pub(crate) fn writer(&self) -> Writer<'_> {
        Writer { host: self }
    }

    /// A bulk read, kept by its type until something may have written.
    pub fn cached<T: Any>(&self, load: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        if let Some(kept) = self.readings.borrow().iter().find_map(|kept| kept.clone().downcast().ok()) {
            return Ok(kept);
        }
        let loaded = Rc::new(load()?);
        self.readings.borrow_mut().push(loaded.clone());
        Ok(loaded)
    }

    pub fn forget_cached(&self) {
        self.readings.take();
        self.rehearsal.get().inspect(|rehearsal| rehearsal.may_have_written.set(true));
    }
}

impl Writer<'_> {
    /// For changes that a revert must leave alone, such as a backup, or that a record around them already covers.
    pub fn unrecorded<T>(&self, change: impl FnOnce(Writer) -> T) -> T {
        let outcome = change(Host::default().writer());
        self.forget_cached();
        outcome
    }
}

impl Deref for Writer<'_> {
    type Target = Host;

    fn deref(&self) -> &Host {
        self.host
    }
}
