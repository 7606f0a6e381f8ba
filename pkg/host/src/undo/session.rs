//! A run's life cycle: its name, the lock, its steps and its end.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use zester_journal::{Duty, Journal, Lock, Run, Unconfirmed};

use super::holder::{Holder, Note};
use super::record::Record;
use super::{Kinds, Label, Recorder, RunRequest, Tally};
use crate::{Error, Host, Result, Writer};

const LOCK_POLL: Duration = Duration::from_millis(50);

/// How long a run must have waited for us before we give up on it. A shell that starts us in the background ends sooner.
const DEADLOCK_PATIENCE: Duration = Duration::from_secs(2);

/// One job's hold on the host, and the only source of a [`Writer`]. Whoever has just its [`Host`] can only read.
pub struct Session {
    host: Rc<Host>,
}

impl Session {
    /// Without a journal nothing is recorded. With one, nothing is written until the first change.
    pub fn new(journal: Option<Journal>, kinds: Kinds, cache_dir: PathBuf) -> Self {
        let mut host = Host::default();
        host.cache_dir = cache_dir;
        host.recorder = Recorder { journal, kinds, ..Recorder::default() }.into();
        Self { host: host.into() }
    }

    pub fn host(&self) -> &Rc<Host> {
        &self.host
    }

    pub fn writer(&self) -> Writer<'_> {
        self.host.writer()
    }

    /// Names the run that the next change opens. Nothing is written.
    pub fn describe_run(&self, describe: impl FnOnce(&mut RunRequest)) {
        let mut recorder = self.host.recorder.borrow_mut();
        describe(&mut recorder.request);
        let label = recorder.progress.label.clone();
        recorder.progress.set_label(label);
    }

    /// Becomes the only run on this host until the session ends, after waiting for another if `wait` is set.
    ///
    /// If the journal does not exist yet, or cannot be used, that is left to the run's first change.
    pub fn lock(&self, wait: bool) -> Result<()> {
        let Some(journal) = self.host.journal().filter(|journal| wait || journal.folder().exists()) else {
            return Ok(());
        };
        let mut last_free = Instant::now();
        while self.host.recorder.borrow_mut().try_lock().is_ok_and(|is_ours| !is_ours) {
            match Holder::find(journal.folder()) {
                holder if !wait => return Err(busy(holder)),
                Some(holder) if holder.awaits_us() && last_free.elapsed() > DEADLOCK_PATIENCE => {
                    return Err(Error::Deadlock(holder.to_string()));
                }
                Some(holder) if holder.awaits_us() => {}
                _ => last_free = Instant::now(),
            }
            std::thread::sleep(LOCK_POLL);
        }
        Ok(())
    }

    /// Lets another run go first, unless this one has begun.
    pub fn unlock(&self) {
        let mut recorder = self.host.recorder.borrow_mut();
        if recorder.progress.open.is_none() {
            (recorder.note, recorder.lock) = (None, None);
        }
    }

    /// Says which step makes the next changes, and returns the one that did until now.
    pub fn set_step(&self, label: Option<Label>) -> Option<Label> {
        self.host.recorder.borrow_mut().progress.set_label(label)
    }

    /// Closes the run and prunes the journal. The lock stays.
    ///
    /// A run that recorded nothing leaves a marker if it failed or changed something.
    pub fn end_run(&self, tally: Tally) -> Result<()> {
        let mut recorder = self.host.recorder.borrow_mut();
        if tally != Tally::default() && recorder.has_own_journal() {
            recorder.open()?;
        }
        let Some(mut open) = std::mem::take(&mut recorder.progress).open else { return Ok(()) };
        recorder.request.id = None;
        open.append(&Record::End(tally))?;
        open.close()?;
        recorder.locked()?;
        drop(recorder);
        self.prune();
        Ok(())
    }

    fn prune(&self) {
        let Recorder { journal: Some(journal), lock: Some(lock), .. } = &*self.host.recorder.borrow() else { return };
        match journal.prune(lock, |run| self.host.holds_undo(run)) {
            Ok(pruned) => pruned.iter().for_each(|Run { id, .. }| {
                tracing::warn!("run {id} is past journal_max_days, and is pruned with the files that its revert kept");
            }),
            Err(error) => tracing::warn!("old runs stay in the journal: {error}"),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.host.recorder.take();
    }
}

fn busy(holder: Option<Holder>) -> Error {
    Error::Busy(holder.map(|holder| format!(": {holder}")).unwrap_or_default())
}

impl Recorder {
    /// False if another run has the lock.
    fn try_lock(&mut self) -> Result<bool> {
        if let (Some(journal), None) = (&self.journal, &self.lock) {
            self.lock = journal.try_lock()?;
            self.note = self.lock.as_ref().and_then(|_| Note::post(journal.folder(), &self.request));
            if let Some(Err(error)) = self.lock.as_ref().map(|_| super::recovery::complete_latest_run(journal)) {
                tracing::warn!("the files that the interrupted run made last may be missing from the journal: {error}");
            }
        }
        Ok(self.lock.is_some())
    }

    /// The journal, with its lock taken.
    pub(super) fn locked(&mut self) -> Result<(&Journal, &Lock)> {
        self.try_lock()?;
        let journal = self.journal.as_ref().ok_or_else(|| Error::Refused("this host has no journal".into()))?;
        Ok((journal, self.lock.as_ref().ok_or_else(|| busy(Holder::find(journal.folder())))?))
    }
}

impl Host {
    /// Where the journal really is, once it exists.
    pub(crate) fn journal_path(&self) -> Option<PathBuf> {
        self.recorder.borrow().journal.as_ref()?.folder().canonicalize().ok()
    }

    pub fn journal(&self) -> Option<Journal> {
        self.recorder.borrow().journal.clone()
    }

    /// Whether the current run has recorded a change.
    pub fn has_recorded(&self) -> bool {
        self.changes_recorded() > 0
    }

    pub fn changes_recorded(&self) -> usize {
        self.recorder.borrow().progress.changes
    }

    /// Tells those who wait for the lock which command its holder is waiting for.
    pub(crate) fn set_awaited(&self, command: Option<u32>) {
        if let Ok(mut recorder) = self.recorder.try_borrow_mut() {
            recorder.note.iter_mut().for_each(|note| note.set_awaited(command));
        }
    }
}

impl Writer<'_> {
    /// Drops a run's undo data.
    pub fn forget_run(&self, run: &Run) -> Result<()> {
        let held_undo = self.holds_undo(run);
        let mut recorder = self.recorder.borrow_mut();
        let (journal, lock) = recorder.locked()?;
        Ok(journal.forget(run, held_undo, lock)?)
    }

    /// Notes on the disk that `run` is undone unless it is confirmed.
    pub fn await_confirmation(&self, run: &Unconfirmed) -> Result<Duty> {
        let mut recorder = self.recorder.borrow_mut();
        let (journal, _) = recorder.locked()?;
        super::refuse_while_awaited(journal, &run.run)?;
        let duty = journal.confirmation().wait_for_duty()?;
        Ok(journal.confirmation().note(run, &duty).map(|()| duty)?)
    }

    /// Puts the host on hold for this reason, or with `None` releases it.
    pub fn set_hold(&self, reason: Option<&str>) -> Result<()> {
        let mut recorder = self.recorder.borrow_mut();
        let (journal, lock) = recorder.locked()?;
        Ok(reason.map_or_else(|| journal.release(lock), |reason| journal.set_hold(reason, lock))?)
    }
}
