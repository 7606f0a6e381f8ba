//! A run as its log tells it.

use std::collections::HashSet;
use std::fmt;

use zester_journal::Run;

use super::record::{Encoded, Intent, Record};
use super::{Irreversible, Label, Reverter, Tally, Undo};
use crate::{Error, Host, Result};

/// Pruning reads no larger log that ends as a run does. So many records hardly change nothing.
const LARGEST_WEIGHED: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Complete,
    Failed,
    Interrupted,
    PartlyReverted,
    Reverted,
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Running => "running",
            Self::Complete => "complete",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::PartlyReverted => "partly reverted",
            Self::Reverted => "reverted",
        })
    }
}

pub struct History {
    pub run: Run,
    /// When the run began, in UTC. Empty if it was killed before its first record.
    pub time: String,
    pub request: String,
    /// Who or what asked. Empty in the runs of the first release.
    pub by: String,
    /// A master sent the job, so other hosts may have a run of this id.
    pub published: bool,
    /// Of the latest revert.
    pub reverter: Option<Reverter>,
    end: Option<Tally>,
    running: bool,
    revert_begun: bool,
    pub(super) labels: Vec<Label>,
    pub(super) changes: Vec<Change>,
    /// The indexes of the changes that are undone last.
    pub(super) last: Vec<usize>,
}

pub(super) struct Change {
    pub intent: Intent,
    /// An index into the labels.
    pub label: usize,
    pub finished: bool,
    /// A revert has yet to deal with it.
    pub pending: bool,
    /// A revert stopped inside it.
    pub begun: bool,
    pub is_undone: bool,
    /// A revert could not undo all of it.
    stays: bool,
    parts: Vec<Encoded>,
}

impl Change {
    /// Puts the parts into the undo, which is an object with a field or more.
    fn gather_parts(&mut self) -> Option<()> {
        if !self.parts.is_empty() {
            let parts = serde_json::to_string(&std::mem::take(&mut self.parts)).ok()?;
            let whole = format!(r#"{{"parts":{parts},{}"#, self.intent.undo.get().strip_prefix('{')?);
            self.intent.undo = serde_json::value::RawValue::from_string(whole).ok()?;
        }
        Some(())
    }

    pub(super) fn is_lasting(&self) -> bool {
        self.stays || self.intent.kind == Irreversible::KIND
    }
}

impl Host {
    /// Whether a run has changes that are in place and could be undone. A damaged one may.
    pub(super) fn holds_undo(&self, run: &Run) -> bool {
        let kinds = self.undo_kinds();
        let is_real =
            |change: &Change| change.pending && !change.is_lasting() && !kinds.touched(&change.intent).is_empty();
        (run.log_size() > LARGEST_WEIGHED && matches!(run.last_record(), Some(Record::End(Tally { changed: 1.., .. }))))
            || History::read(run).ok().is_none_or(|history| history.changes.iter().any(is_real))
    }
}

impl History {
    pub fn read(run: &Run) -> Result<Self> {
        let mut history = Self {
            run: run.clone(),
            time: String::new(),
            request: String::new(),
            by: String::new(),
            published: false,
            reverter: None,
            end: None,
            running: run.is_open(),
            revert_begun: false,
            labels: Vec::new(),
            changes: Vec::new(),
            last: Vec::new(),
        };
        for (record, line) in run.records()?.into_iter().zip(2..) {
            let misplaced = || Error::Refused(format!("line {line} of the log of run {} is out of place", run.id));
            history.absorb(record).ok_or_else(misplaced)?;
        }
        let is_whole = history.changes.iter_mut().all(|change| change.gather_parts().is_some());
        is_whole.then_some(history).ok_or_else(|| Error::Refused(format!("the log of run {} has a stray part", run.id)))
    }

    /// Whether the run was cut short and has not been reverted since. For most runs this reads only the last record.
    pub fn was_interrupted(run: &Run) -> bool {
        !matches!(run.last_record(), Some(Record::End(Tally { interrupted: false, .. }) | Record::RevertEnd))
            && Self::read(run).is_ok_and(|history| history.status() == Status::Interrupted && history.has_changes())
    }

    /// `None` if the record refers to something that no earlier one introduced.
    pub(super) fn absorb(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Begin { time, request, by, published } => {
                (self.time, self.request, self.by, self.published) = (time, request, by, published);
            }
            Record::Step(label) => self.labels.push(label),
            Record::Intent(intent) => {
                self.last.extend(intent.last.then_some(self.changes.len()));
                let (label, pending) = (self.labels.len().checked_sub(1)?, !intent.last);
                let (finished, begun, is_undone, stays, parts) = Default::default();
                self.changes.push(Change { intent, label, finished, pending, begun, is_undone, stays, parts });
            }
            Record::Part { change, part } => self.changes.get_mut(change)?.parts.push(part),
            Record::Outcome { change, finished, undo } => {
                let change = self.changes.get_mut(change)?;
                change.finished = finished;
                if let Some(undo) = undo {
                    (change.intent.undo, change.parts) = (undo, Vec::new());
                }
            }
            Record::End(tally) => self.end = Some(tally),
            Record::Undoing { change, by } => {
                (self.changes.get_mut(change)?.begun, self.revert_begun) = (true, true);
                self.reverter = by.or(self.reverter.take());
            }
            Record::Left { change } => self.changes.get_mut(change)?.begun = false,
            Record::Undone { change, restored, stays } => {
                let change = self.changes.get_mut(change)?;
                (change.pending, change.begun, change.is_undone, change.stays) = (false, false, true, stays);
                if restored && !change.intent.last {
                    let label = change.label;
                    self.wake_watchers_of(label);
                }
            }
            Record::RevertEnd => self.revert_begun = true,
        }
        Some(())
    }

    /// A step that names nothing it watched reacts to everything before it.
    fn wake_watchers_of(&mut self, label: usize) {
        let undone = self.labels[label].number;
        for &index in &self.last {
            let change = &mut self.changes[index];
            let watched = &self.labels[change.label].watched;
            change.pending |= if watched.is_empty() { label < change.label } else { watched.contains(&undone) };
        }
    }

    pub(super) fn is_last_synced(&self, change: usize) -> bool {
        self.end.is_none() && self.changes.iter().skip(change + 1).all(|later| later.intent.covered)
    }

    /// Whether nothing has been written to its log since its process died.
    pub(super) fn was_killed(&self) -> bool {
        self.end.is_none() && !self.running && !self.revert_begun
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The steps that made a change.
    pub fn steps(&self) -> &[Label] {
        &self.labels
    }

    /// A step's label is written again when it starts to hide its diffs.
    pub(super) fn is_one_step(&self, left: &Change, right: &Change) -> bool {
        let [left, right] = [left, right].map(|change| &self.labels[change.label]);
        (left.number, &left.id, &left.name) == (right.number, &right.id, &right.name)
    }

    /// How many steps did something that cannot be undone.
    pub fn not_revertible(&self) -> usize {
        let steps = self.changes.chunk_by(|left, right| self.is_one_step(left, right));
        steps.filter(|changes| changes.iter().any(Change::is_lasting)).count()
    }

    /// For a run with no end, the steps that had begun a change.
    pub fn tally(&self) -> Tally {
        let changed = || self.labels.iter().map(|label| label.number).collect::<HashSet<_>>().len();
        self.end.unwrap_or_else(|| Tally { changed: changed(), failed: 0, interrupted: true })
    }

    pub fn status(&self) -> Status {
        match self.tally() {
            _ if self.running => Status::Running,
            _ if self.revert_begun && self.changes.iter().any(|change| change.pending) => Status::PartlyReverted,
            _ if self.revert_begun => Status::Reverted,
            Tally { interrupted: true, .. } => Status::Interrupted,
            Tally { failed: 0, .. } => Status::Complete,
            Tally { .. } => Status::Failed,
        }
    }
}
