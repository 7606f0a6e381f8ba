//! Record first, change second.

use std::cell::{OnceCell, RefMut};
use std::io::Read;

use serde::Serialize;
use zester_journal::{Journal, Lock, OpenRun, Piece, Run};

use zester_value::secret::Audience;

use super::holder::{Holder, Note};
use super::record::{Encoded, Intent, Record};
use super::{Irreversible, Kinds, Label, RunRequest, Undo};
use crate::files::{Commit, Group, Memory};
use crate::{Error, Result, Writer};

/// The host's side of the journal. Without a journal it records nothing.
#[derive(Default)]
pub(crate) struct Recorder {
    pub(super) journal: Option<Journal>,
    pub(super) kinds: Kinds,
    pub(super) lock: Option<Lock>,
    pub(super) note: Option<Note>,
    pub(super) request: RunRequest,
    pub(super) reverting: bool,
    pub(super) progress: Progress,
    pub(super) is_awaited: OnceCell<bool>,
}

/// What the current run has written.
#[derive(Default)]
pub(super) struct Progress {
    pub open: Option<OpenRun>,
    pub label: Option<Label>,
    label_written: bool,
    opt_out_noted: bool,
    pub changes: usize,
    under_way: Option<usize>,
    group: Group,
    memory: Memory,
}

impl Progress {
    pub(super) fn set_label(&mut self, label: Option<Label>) -> Option<Label> {
        (self.label_written, self.opt_out_noted) = (false, false);
        std::mem::replace(&mut self.label, label)
    }
}

impl Recorder {
    fn is_active(&self) -> bool {
        self.has_own_journal() && !self.reverting
    }

    /// Not while another run waits for us as one of its commands. What we change is then that command's doing.
    pub(super) fn has_own_journal(&self) -> bool {
        let is_awaited = |journal: &Journal| Holder::find(journal.folder()).is_some_and(|holder| holder.awaits_us());
        self.journal.as_ref().is_some_and(|it| self.lock.is_some() || !self.is_awaited.get_or_init(|| is_awaited(it)))
    }

    /// The option that turned saving off, if one did.
    fn opt_out(&self) -> Option<&'static str> {
        let by_step = self.progress.label.as_ref().is_some_and(|label| label.unrecorded);
        if self.request.unrecorded { Some("journal=False") } else { by_step.then_some("revert: false") }
    }

    /// The run's log, which the first call creates.
    pub(super) fn open(&mut self) -> Result<&mut OpenRun> {
        let open = match self.progress.open.take() {
            Some(open) => open,
            None => self.create_run()?,
        };
        Ok(self.progress.open.insert(open))
    }

    fn create_run(&mut self) -> Result<OpenRun> {
        let id = self.request.id.get_or_insert_with(super::new_run_id).clone();
        let RunRequest { description: request, by, published, .. } = self.request.clone();
        let begin =
            Record::Begin { time: super::now(), request: Audience::Record.mask(&request).into(), by, published };
        let (journal, lock) = self.locked()?;
        refuse_while_awaited(journal, &id)?;
        let mut open = journal.create(&id, lock)?;
        open.append(&begin)?;
        Ok(open)
    }

    fn label(&self) -> Label {
        self.progress.label.clone().unwrap_or_else(|| self.request.outside_steps.clone())
    }

    fn intend(&mut self, (kind, last): (&str, bool), undo: Encoded, commit: Commit) -> Result<usize> {
        let (within, label) = (self.progress.under_way, (!self.progress.label_written).then(|| self.label().masked()));
        let (covered, ahead) = match commit {
            Commit::Covered => (true, None),
            Commit::Synced(ahead) => (false, ahead),
        };
        if !covered {
            self.progress.group.synced(None);
        }
        let intent = Record::Intent(Intent { kind: kind.to_owned(), within, last, covered, ahead, undo });
        let open = self.open()?;
        label.map(|label| open.append(&Record::Step(label))).transpose()?;
        open.append(&intent)?;
        // The record has its number from here on, even if the sync fails.
        let change = self.progress.changes;
        (self.progress.changes, self.progress.label_written) = (change + 1, true);
        if let Record::Intent(Intent { covered: false, ahead, .. }) = intent {
            self.open()?.sync()?;
            self.progress.group.synced(ahead);
        }
        Ok(change)
    }

    /// Notes a change that has no undo. After an opt-out it goes ahead even if the note cannot be written, so that a
    /// full disk can be cleaned.
    fn note(&mut self, what: String) -> Result<()> {
        let what = Audience::Record.mask(&what).into();
        match self.intend((Irreversible::KIND, false), encode(&Irreversible { what })?, Commit::Synced(None)) {
            Err(Error::Journal(error)) if self.opt_out().is_some() => {
                tracing::warn!("a change that is not revertible is missing from the journal: {error}");
                Ok(())
            }
            noted => noted.map(drop).map_err(unrecorded),
        }
    }

    /// Returns the change's number, unless it is not being recorded.
    fn before<U: Undo>(&mut self, undo: &U, commit: Commit) -> Result<Option<(usize, Encoded)>> {
        if !self.is_active() {
            return Ok(None);
        }
        if !self.kinds.names().any(|name| name == U::KIND) {
            return Err(Error::Refused(format!("no family lists the undo kind `{}`", U::KIND)));
        }
        if let Some(option) = self.opt_out() {
            if !std::mem::replace(&mut self.progress.opt_out_noted, true) {
                self.note(format!("{}, changed with `{option}`", undo.subject()))?;
            }
            return Ok(None);
        }
        let intended = encode(undo)?;
        Ok(Some((self.intend((U::KIND, U::LAST), intended.clone(), commit).map_err(unrecorded)?, intended)))
    }
}

/// A later run could build on the one that waits, and so keep it from being undone.
pub fn refuse_while_awaited(journal: &Journal, own_id: &str) -> Result<()> {
    match journal.confirmation().awaited()?.filter(|awaited| awaited.run != own_id) {
        None => Ok(()),
        Some(awaited) => Err(Error::Refused(format!(
            "Run {} waits to be confirmed, so nothing else may change this host. `state.confirm` keeps it, \
             `state.revert` undoes it, and it undoes itself in {} s.",
            awaited.run,
            awaited.time_left().as_secs()
        ))),
    }
}

fn encode(undo: &impl Serialize) -> Result<Encoded> {
    serde_json::value::to_raw_value(undo)
        .map_err(|error| Error::Refused(format!("cannot encode an undo record: {error}")))
}

fn unrecorded(error: Error) -> Error {
    match error {
        Error::Journal(error) => Error::Unrecorded(error),
        other => other,
    }
}

impl Writer<'_> {
    /// Makes `undo` durable, runs `change`, then records `undo` as `change` left it, on failure too.
    ///
    /// Calls may nest. The inner change is undone first, and the outer one waits while the inner is in conflict.
    pub fn journalled<U: Undo, T>(&self, undo: U, change: impl FnOnce(&mut U) -> Result<T>) -> Result<T> {
        self.journalled_as(Commit::Synced(None), undo, change)
    }

    /// Drop it before the next call of the writer.
    pub(crate) fn group(&self) -> RefMut<'_, Group> {
        RefMut::map(self.recorder.borrow_mut(), |recorder| &mut recorder.progress.group)
    }

    pub(crate) fn current_label(&self) -> Label {
        self.recorder.borrow().label()
    }

    pub(crate) fn journalled_as<U: Undo, T>(
        &self,
        commit: Commit,
        mut undo: U,
        change: impl FnOnce(&mut U) -> Result<T>,
    ) -> Result<T> {
        let recorded = self.recorder.borrow_mut().before(&undo, commit)?;
        let Some((number, intended)) = recorded else {
            let result = change(&mut undo);
            self.forget_cached();
            return result;
        };
        let outer = self.recorder.borrow_mut().progress.under_way.replace(number);
        let result = change(&mut undo);
        self.forget_cached();

        self.recorder.borrow_mut().progress.under_way = outer;
        self.conclude(number, Some(&intended), &undo, result.is_ok());
        result
    }

    /// Makes the start of a change durable, and gives its number unless it is not being recorded.
    pub(crate) fn begin<U: Undo>(&self, undo: &U) -> Result<Option<usize>> {
        Ok(self.recorder.borrow_mut().before(undo, Commit::Synced(None))?.map(|(number, _)| number))
    }

    /// The number of the innermost change that is under way.
    pub(crate) fn under_way(&self) -> Option<usize> {
        self.recorder.borrow().progress.under_way
    }

    /// Adds to what is known of a change that has not ended.
    pub(crate) fn add_part(&self, change: usize, part: &impl Serialize, is_synced: bool) -> Result<()> {
        let mut recorder = self.recorder.borrow_mut();
        let open = recorder.open()?;
        open.append(&Record::Part { change, part: encode(part)? })?;
        if is_synced {
            open.sync()?;
        }
        Ok(())
    }

    /// Records `undo` as its change left it, unless that is as it was `intended`.
    pub(crate) fn conclude(&self, change: usize, intended: Option<&Encoded>, undo: &impl Undo, finished: bool) {
        let written = encode(undo).and_then(|left| {
            let undo = intended.is_none_or(|intended| left.get() != intended.get()).then_some(left);
            Ok(self.recorder.borrow_mut().open()?.append(&Record::Outcome { change, finished, undo })?)
        });
        // The intent is enough to revert from, as it is after a crash.
        if let Err(error) = written {
            tracing::warn!("the outcome of a change is missing from the journal: {error}");
        }
    }

    /// Call before a change that has no undo. Revert reports it as "not revertible: WHAT".
    pub fn not_revertible(&self, what: impl Into<String>) -> Result<()> {
        let mut recorder = self.recorder.borrow_mut();
        if recorder.is_active() { recorder.note(what.into()) } else { Ok(()) }
    }

    /// Keeps the diffs of the current step's further changes out of revert's output.
    pub fn hide_diffs(&self) {
        let mut recorder = self.recorder.borrow_mut();
        let label = recorder.label();
        recorder.progress.set_label(Some(Label { hide_diff: true, ..label }));
    }

    pub(crate) fn shows_diffs(&self) -> bool {
        !self.recorder.borrow().progress.label.as_ref().is_some_and(|label| label.hide_diff || label.sensitive)
    }

    /// Drop it before the next call of the writer.
    pub(crate) fn memory(&self) -> RefMut<'_, Memory> {
        RefMut::map(self.recorder.borrow_mut(), |recorder| &mut recorder.progress.memory)
    }

    pub(crate) fn current_run(&self) -> Result<Run> {
        self.recorder.borrow_mut().open().map(|open| open.run().clone()).map_err(unrecorded)
    }

    /// Whether what a change replaces is being saved.
    pub fn is_recording(&self) -> bool {
        let recorder = self.recorder.borrow();
        recorder.is_active() && recorder.opt_out().is_none()
    }

    /// Fails unless the journal has room for this many bytes.
    pub(crate) fn ensure_room(&self, bytes: u64) -> Result<()> {
        let mut recorder = self.recorder.borrow_mut();
        recorder.open().and_then(|open| Ok(open.run().ensure_room(bytes)?)).map_err(unrecorded)
    }

    /// Stores contents for the next record.
    pub(crate) fn save(&self, contents: &mut dyn Read) -> Result<Piece> {
        let mut recorder = self.recorder.borrow_mut();
        recorder.open().and_then(|open| Ok(open.save(contents)?)).map_err(unrecorded)
    }
}
