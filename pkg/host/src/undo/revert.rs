//! Undoing runs, step by step.

use std::cell::RefCell;
use std::collections::HashSet;

use zester_journal::OpenRun;
use zester_pattern::glob;

use super::record::{Record, Reverter};
use super::{History, Label, Reverted, Reverting};
use crate::files::Pretended;
use crate::{Host, Result, Session};

#[derive(Clone, Debug, Default)]
pub struct RevertOptions {
    pub test: bool,
    pub force: bool,
    /// A glob on the ID or the name of the steps to undo.
    pub only: Option<String>,
}

impl RevertOptions {
    pub fn selects(&self, step: &Label) -> bool {
        let matches = |only: &String| [&step.id, &step.name].iter().any(|it| *it == only || glob::matches(only, it));
        self.only.as_ref().is_none_or(matches)
    }
}

/// A revert in progress. Call [`Self::next_step`] and [`Self::replay`] in turn, then [`Self::finish`].
pub struct Revert<'a> {
    host: &'a Host,
    options: RevertOptions,
    /// The newest first.
    runs: Vec<Unwinding>,
    /// The position of the run that is being undone.
    reached: usize,
    /// The records that are undone last and have been. A service that several runs restarted is restarted once.
    settled: HashSet<(String, String)>,
    /// The subjects that a preview has taken as restored.
    previewed: HashSet<String>,
    pretended: RefCell<Pretended>,
}

struct Unwinding {
    history: History,
    log: Option<OpenRun>,
    is_begun: bool,
    /// The changes not yet handed out, the next at the end.
    queue: Vec<usize>,
    /// As `queue`, for those that wait until every run has had its turn.
    last: Vec<usize>,
    /// Changes that wait for one that was made within them.
    held_back: HashSet<usize>,
    is_stuck: bool,
}

/// The changes of one step, in the order in which they are undone.
pub struct StepChanges {
    pub label: Label,
    pub run_id: String,
    run: usize,
    changes: Vec<usize>,
}

/// What became of one change.
pub struct Undone {
    pub subject: String,
    pub outcome: Result<Reverted>,
}

impl<'a> Revert<'a> {
    /// `histories` has the newest first. The caller holds the lock, unless this is a preview.
    pub fn new(session: &'a Session, histories: Vec<History>, options: RevertOptions) -> Self {
        let host = &**session.host();
        host.recorder.borrow_mut().reverting = true;
        let runs = histories.into_iter().map(|history| Unwinding::new(history, &options)).collect();
        let (reached, settled, previewed, pretended) = Default::default();
        Self { host, options, runs, reached, settled, previewed, pretended }
    }

    /// A run with a change that could not be undone is the last to be worked on.
    pub fn next_step(&mut self) -> Option<StepChanges> {
        loop {
            let has_older = self.reached + 1 < self.runs.len();
            let current = self.runs.get_mut(self.reached)?;
            match current.take_step(self.reached, false) {
                None if has_older && !current.is_stuck => self.reached += 1,
                None => return (0..=self.reached).rev().find_map(|run| self.runs[run].take_step(run, true)),
                step => return step,
            }
        }
    }

    /// Undoes what the host layer recorded for a step.
    pub fn replay(&mut self, step: &StepChanges) -> Vec<Undone> {
        step.changes.iter().filter_map(|&change| self.undo(step.run, change)).collect()
    }

    fn undo(&mut self, run: usize, change: usize) -> Option<Undone> {
        let found = &self.runs[run].history.changes[change];
        let resumed = found.begun;
        let key = found.intent.last.then(|| (found.intent.kind.clone(), found.intent.undo.get().to_owned()));
        let by = self.runs[run].begin(self.host, &self.options);
        self.runs[run].mark(Record::Undoing { change, by });
        if key.as_ref().is_some_and(|key| self.settled.contains(key)) {
            self.runs[run].mark(Record::Undone { change, restored: true, stays: false });
            return None;
        }
        let undone = self.attempt(run, change, resumed);
        self.host.forget_cached();
        let run = &mut self.runs[run];
        let mut settle = |restored, stays| run.mark(Record::Undone { change, restored, stays });
        match &undone.outcome {
            Ok(Reverted::Restored { stays, .. }) => settle(true, !stays.is_empty()),
            // The revert that was cut short may have restored it without saying so.
            Ok(Reverted::Already) => settle(resumed, false),
            Ok(Reverted::NotRevertible(_)) => settle(false, true),
            Ok(Reverted::Conflict(_) | Reverted::NeedsForce(_)) if !resumed => run.mark(Record::Left { change }),
            Ok(Reverted::Conflict(_) | Reverted::NeedsForce(_)) | Err(_) => {}
        }
        if matches!(undone.outcome, Ok(Reverted::NeedsForce(_))) {
            return Some(undone);
        }
        let change = &run.history.changes[change];
        run.held_back.extend(change.intent.within.filter(|_| change.pending));
        run.is_stuck |= change.pending && !change.intent.last;
        self.settled.extend(key.filter(|_| !change.pending));
        Some(undone)
    }

    fn attempt(&mut self, run: usize, index: usize, resumed: bool) -> Undone {
        let Unwinding { history, held_back, .. } = &self.runs[run];
        let change = &history.changes[index];
        let undo = match self.host.undo_kinds().decode(&change.intent.kind, &change.intent.undo) {
            Ok(undo) => undo,
            Err(error) => return Undone { subject: change.intent.kind.clone(), outcome: Err(error) },
        };
        let subject = undo.describe();
        if held_back.contains(&index) {
            let why = format!("{subject} belongs with a change that could not be undone");
            return Undone { subject, outcome: Ok(Reverted::Conflict(why)) };
        }
        let RevertOptions { test, force, .. } = self.options;
        let (host, run, pretended) = (self.host, &history.run, &self.pretended);
        let (finished, is_last_synced) = (change.finished, history.is_last_synced(index));
        let mut outcome =
            undo.undo(&Reverting { host, test, force, finished, resumed, is_last_synced, run, pretended });
        // A preview of files keeps track of them. Other kinds still see what a later change left.
        if test && !pretended.borrow().covers(&change.intent.kind) {
            let things = undo.touches().into_iter().map(|it| format!("{} {}", it.sort.word(), it.name));
            let mut things = things.chain([subject.clone()]);
            match outcome {
                Ok(Reverted::Restored { .. }) => self.previewed.extend(things),
                Ok(Reverted::Already) if !self.previewed.contains(&subject) => {}
                Ok(Reverted::Conflict(_) | Reverted::Already) if things.any(|it| self.previewed.contains(&it)) => {
                    outcome = Ok(Reverted::restored(format!("Undid an earlier change to {subject}")));
                }
                _ => {}
            }
        }
        Undone { subject, outcome }
    }

    /// Gives the ids of the runs that it did not come to, after that of the run that it stopped at.
    pub fn finish(mut self) -> Vec<String> {
        let reached = self.reached;
        for run in self.runs.iter_mut().take(reached + 1).filter(|run| run.is_begun || self.options.only.is_none()) {
            run.begin(self.host, &self.options);
            run.mark(Record::RevertEnd);
            if let Some(Err(error)) = run.log.take().map(OpenRun::close) {
                warn_unmarked(&error);
            }
        }
        self.runs.iter().skip(reached).map(|run| run.history.run.id.clone()).collect()
    }
}

impl Unwinding {
    fn new(mut history: History, options: &RevertOptions) -> Self {
        // A preview has not taken the lock, which would have completed the log.
        if options.test {
            history.missing_records().into_iter().for_each(|record| _ = history.absorb(record));
        }
        let is_due = |index: &usize| {
            let change = &history.changes[*index];
            !change.intent.last && options.selects(&history.labels[change.label])
        };
        let queue = (0..history.changes.len()).filter(is_due).collect();
        let last = history.last.iter().rev().copied().collect();
        Self { history, log: None, is_begun: false, queue, last, held_back: HashSet::new(), is_stuck: false }
    }

    fn take_step(&mut self, run: usize, is_last: bool) -> Option<StepChanges> {
        let (changes, queue) = (&self.history.changes, if is_last { &mut self.last } else { &mut self.queue });
        let first = std::iter::from_fn(|| queue.pop()).find(|&index| changes[index].pending)?;
        let label = changes[first].label;
        let rest = std::iter::from_fn(|| queue.pop_if(|index| changes[*index].label == label));
        let changes = std::iter::once(first).chain(rest).filter(|&index| changes[index].pending).collect();
        Some(StepChanges {
            label: self.history.labels[label].clone(),
            run_id: self.history.run.id.clone(),
            run,
            changes,
        })
    }

    /// Opens the log and says who is reverting, unless that has been done.
    fn begin(&mut self, host: &Host, options: &RevertOptions) -> Option<Reverter> {
        if std::mem::replace(&mut self.is_begun, true) || options.test {
            return None;
        }
        self.log = self.history.run.open().inspect_err(warn_unmarked).ok();
        Some(Reverter { name: host.recorder.borrow().request.by.clone(), time: super::now() })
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
}

impl Drop for Revert<'_> {
    fn drop(&mut self) {
        self.host.recorder.borrow_mut().reverting = false;
    }
}

fn warn_unmarked(error: &zester_journal::Error) {
    tracing::warn!("the journal will not show this revert's progress: {error}");
}
