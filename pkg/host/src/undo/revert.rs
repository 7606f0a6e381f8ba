//! Undoing a run, step by step.

use std::cell::RefCell;
use std::collections::HashSet;

use zester_journal::OpenRun;

use super::record::Record;
use super::{History, Label, Reverted, Reverting};
use crate::files::Pretended;
use crate::{Host, Result, Session};

#[derive(Clone, Copy, Debug, Default)]
pub struct RevertOptions {
    pub test: bool,
    pub force: bool,
}

/// A revert in progress. Call [`Self::next_step`] and [`Self::replay`] in turn, then [`Self::finish`].
pub struct Revert<'a> {
    host: &'a Host,
    options: RevertOptions,
    history: History,
    log: Option<OpenRun>,
    /// The changes not yet handed out, the next at the end.
    queue: Vec<usize>,
    /// Changes that wait for one that was made within them.
    held_back: HashSet<usize>,
    /// The subjects that a preview has taken as restored.
    previewed: HashSet<String>,
    pretended: RefCell<Pretended>,
}

/// The changes of one step, in the order in which they are undone.
pub struct StepChanges {
    pub label: Label,
    changes: Vec<usize>,
}

/// What became of one change.
pub struct Undone {
    pub subject: String,
    pub outcome: Result<Reverted>,
}

impl<'a> Revert<'a> {
    /// The caller holds the lock, unless this is a preview.
    pub fn new(session: &'a Session, history: History, options: RevertOptions) -> Self {
        let host = &**session.host();
        let open = || history.run.open().inspect_err(warn_unmarked).ok();
        let log = if options.test { None } else { open() };
        let ordinary = (0..history.changes.len()).filter(|&index| !history.changes[index].intent.last);
        let queue = history.last.iter().rev().copied().chain(ordinary).collect();
        host.recorder.borrow_mut().reverting = true;
        let (held_back, previewed, pretended) = Default::default();
        Self { host, options, history, log, queue, held_back, previewed, pretended }
    }

    pub fn next_step(&mut self) -> Option<StepChanges> {
        let changes = &self.history.changes;
        let first = std::iter::from_fn(|| self.queue.pop()).find(|&index| changes[index].pending)?;
        let group = |index: usize| (changes[index].label, changes[index].intent.last);
        let rest = std::iter::from_fn(|| self.queue.pop_if(|index| group(*index) == group(first)));
        let indexes = std::iter::once(first).chain(rest).filter(|&index| changes[index].pending).collect();
        Some(StepChanges { label: self.history.labels[changes[first].label].clone(), changes: indexes })
    }

    /// Undoes what the host layer recorded for a step.
    pub fn replay(&mut self, step: &StepChanges) -> Vec<Undone> {
        step.changes.iter().map(|&change| self.undo(change)).collect()
    }

    fn undo(&mut self, change: usize) -> Undone {
        let resumed = self.history.changes[change].begun;
        self.mark(Record::Undoing { change });
        let undone = self.attempt(change, resumed);
        self.host.forget_cached();
        match &undone.outcome {
            Ok(Reverted::Restored { .. }) => self.mark(Record::Undone { change, restored: true }),
            // The revert that was cut short may have restored it without saying so.
            Ok(Reverted::Already) => self.mark(Record::Undone { change, restored: resumed }),
            Ok(Reverted::NotRevertible(_)) => self.mark(Record::Undone { change, restored: false }),
            Ok(Reverted::Conflict(_)) if !resumed => self.mark(Record::Left { change }),
            Ok(Reverted::Conflict(_)) | Err(_) => {}
        }
        let change = &self.history.changes[change];
        self.held_back.extend(change.intent.within.filter(|_| change.pending));
        undone
    }

    fn attempt(&mut self, index: usize, resumed: bool) -> Undone {
        let change = &self.history.changes[index];
        let decoded = self.host.recorder.borrow().kinds.decode(&change.intent.kind, &change.intent.undo);
        let undo = match decoded {
            Ok(undo) => undo,
            Err(error) => return Undone { subject: change.intent.kind.clone(), outcome: Err(error) },
        };
        let subject = undo.describe();
        if self.held_back.contains(&index) {
            let why = format!("{subject} belongs with a change that could not be undone");
            return Undone { subject, outcome: Ok(Reverted::Conflict(why)) };
        }
        let RevertOptions { test, force } = self.options;
        let (host, run, pretended) = (self.host, &self.history.run, &self.pretended);
        let (finished, is_last_synced) = (change.finished, self.history.is_last_synced(index));
        let mut outcome =
            undo.undo(&Reverting { host, test, force, finished, resumed, is_last_synced, run, pretended });
        // A preview of files keeps track of them. Other kinds still see what a later change of the run left.
        if test && !pretended.borrow().covers(&change.intent.kind) {
            match outcome {
                Ok(Reverted::Restored { .. }) => drop(self.previewed.insert(subject.clone())),
                Ok(Reverted::Conflict(_) | Reverted::Already) if self.previewed.contains(&subject) => {
                    outcome = Ok(Reverted::restored(format!("Undid an earlier change to {subject}")));
                }
                _ => {}
            }
        }
        Undone { subject, outcome }
    }

    /// A full disk must not stand in the way of a revert. Without its marks, a second one compares everything again.
    fn mark(&mut self, record: Record) {
        if let Some(log) = &mut self.log {
            let written =
                if matches!(record, Record::Undoing { .. }) { log.commit(&record) } else { log.append(&record) };
            if written.inspect_err(warn_unmarked).is_err() {
                self.log = None;
            }
        }
        self.history.absorb(record);
    }

    pub fn finish(mut self) {
        self.mark(Record::RevertEnd);
        if let Some(Err(error)) = self.log.take().map(OpenRun::close) {
            warn_unmarked(&error);
        }
    }
}

impl Drop for Revert<'_> {
    fn drop(&mut self) {
        self.host.recorder.borrow_mut().reverting = false;
    }
}

fn warn_unmarked(error: &zester_journal::Error) {
    tracing::warn!("the journal will not show this revert's progress: {error}");
}
