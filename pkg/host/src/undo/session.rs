//! A run's life cycle: its name, the lock, its steps and its end.

use std::path::PathBuf;
use std::time::Duration;

use zester_journal::{Journal, Lock};

use super::record::Record;
use super::{Label, Recorder, Tally};
use crate::{Error, Host, Result};

/// What the next changes are journalled as.
#[derive(Clone, Debug, Default)]
pub struct RunRequest {
    /// The job's id. Without one, the run is named after the time of its first change.
    pub id: Option<String>,
    /// The function that was called.
    pub function: String,
    /// What was asked, free of secrets.
    pub description: String,
    /// `journal=False`: nothing is saved.
    pub unrecorded: bool,
}

impl RunRequest {
    /// The label of changes made outside any step.
    pub(super) fn label(&self) -> Label {
        let name = self.description.clone();
        Label { number: usize::MAX, function: self.function.clone(), id: name.clone(), name, ..Label::default() }
    }
}

/// An id in the form of Salt's job ids.
pub fn new_run_id() -> String {
    jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f").to_string()
}

impl Recorder {
    pub(crate) fn new(journal: Journal) -> Self {
        Self { journal: Some(journal), ..Self::default() }
    }

    /// The journal, with its lock taken.
    pub(super) fn locked(&mut self) -> Result<(&Journal, &Lock)> {
        let journal = self.journal.as_ref().ok_or_else(|| Error::Refused("this host has no journal".into()))?;
        let lock = match self.lock.take() {
            Some(lock) => lock,
            None => journal.try_lock()?.ok_or(Error::Busy)?,
        };
        Ok((journal, self.lock.insert(lock)))
    }
}

impl Host {
    pub fn journal(&self) -> Option<Journal> {
        self.recorder.borrow().journal.clone()
    }

    /// Where the journal really is, once it exists.
    pub(crate) fn journal_path(&self) -> Option<PathBuf> {
        self.recorder.borrow().journal.as_ref()?.folder().canonicalize().ok()
    }

    /// Names the run that the next change opens. Nothing is written.
    pub fn describe_run(&self, describe: impl FnOnce(&mut RunRequest)) {
        describe(&mut self.recorder.borrow_mut().request);
    }

    /// Becomes the only run on this host until [`Self::unlock`], after waiting for another if `wait` is set.
    ///
    /// If the journal does not exist yet, or cannot be used, that is left to the run's first change.
    pub fn lock(&self, wait: bool) -> Result<()> {
        if !self.journal().is_some_and(|journal| wait || journal.folder().exists()) {
            return Ok(());
        }
        while let Err(Error::Busy) = self.recorder.borrow_mut().locked() {
            if !wait {
                return Err(Error::Busy);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    pub fn unlock(&self) {
        self.recorder.borrow_mut().lock = None;
    }

    /// Says which step makes the next changes, and returns the one that did until now.
    pub fn set_step(&self, label: Option<Label>) -> Option<Label> {
        self.recorder.borrow_mut().progress.set_label(label)
    }

    pub fn run_id(&self) -> Option<String> {
        self.recorder.borrow().request.id.clone()
    }

    /// Whether the current run has recorded a change.
    pub fn has_recorded(&self) -> bool {
        self.recorder.borrow().progress.changes > 0
    }

    /// Closes the run and prunes the journal. The lock stays.
    ///
    /// A run that recorded nothing leaves a marker if it failed or changed something.
    pub fn end_run(&self, tally: Tally) -> Result<()> {
        let mut recorder = self.recorder.borrow_mut();
        if recorder.journal.is_some() && tally != Tally::default() {
            recorder.open()?;
        }
        let Some(mut open) = std::mem::take(&mut recorder.progress).open else { return Ok(()) };
        recorder.request.id = None;
        open.append(&Record::End(tally))?;
        open.close()?;
        let (journal, lock) = recorder.locked()?;
        if let Err(error) = journal.prune(lock) {
            tracing::warn!("old runs stay in the journal: {error}");
        }
        Ok(())
    }

    /// Drops a run's undo data.
    pub fn forget_run(&self, run: &zester_journal::Run) -> Result<()> {
        let mut recorder = self.recorder.borrow_mut();
        let (journal, lock) = recorder.locked()?;
        Ok(journal.forget(run, lock)?)
    }
}
