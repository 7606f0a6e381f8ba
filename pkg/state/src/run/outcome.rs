use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use zester_value::{Dict, Value, dict};

use super::Dimension;
use crate::{Error, Report};

/// What became of one step.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// `None` in a preview that found a change.
    pub result: Option<bool>,
    pub report: Report,
    pub warnings: Vec<String>,
    /// Filled only where the run asked for them.
    pub dimensions: Vec<Dimension>,
    /// Its requisites kept it from running.
    pub skipped: bool,
    /// `onlyif`, `unless` or `creates` kept it from running.
    pub guarded: bool,
    /// It had nothing to do itself, and this is its reaction to a watched change.
    pub reacted: bool,
    pub possibly_changed: bool,
    pub failed_verification: bool,
    /// A revert left some of the step's changes, for good.
    pub not_revertible: bool,
    /// The comment may be shown even if the state is sensitive.
    pub comment_is_public: bool,
}

impl Outcome {
    pub fn new(result: Option<bool>, report: Report) -> Self {
        Self { result, report, ..Self::default() }
    }

    pub fn skipped(result: bool, comment: impl Into<String>) -> Self {
        Self { skipped: true, comment_is_public: true, ..Self::new(Some(result), Report::unchanged(comment)) }
    }

    pub fn failed(&self) -> bool {
        self.result == Some(false)
    }

    /// How far it moves `__run_num__` on. To Salt a reaction is a second call.
    pub(super) fn calls(&self) -> usize {
        1 + usize::from(self.reacted)
    }

    pub fn changed(&self) -> bool {
        !self.report.changes.is_empty()
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self {
            possibly_changed: error.possibly_changed,
            failed_verification: error.failed_verification,
            comment_is_public: error.is_public,
            ..Self::new(Some(false), Report::new(error.message, error.changes.unwrap_or_default()))
        }
    }
}

/// A step and its outcome, already redacted: the only form in which results leave the runner.
#[derive(Clone, Debug)]
pub struct StepResult {
    pub step: zester_plan::Step,
    pub outcome: std::rc::Rc<Outcome>,
    pub started: Timestamp,
    pub duration: Duration,
    /// On the last result of a run that failed under `revert_on_fail`.
    pub rollback: Option<Box<Rollback>>,
    /// In a rehearsal: how close to a real run it was, and what it did to files.
    pub rehearsal: Option<Dict>,
}

#[derive(Clone, Debug)]
pub struct Rollback {
    pub is_whole: bool,
    /// One line.
    pub comment: String,
}

/// Reads the zone's one file, since looking it up by name walks the whole zone database.
static LOCAL_ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    if std::env::var_os("TZ").is_some() {
        return TimeZone::system();
    }
    std::fs::read("/etc/localtime").ok().and_then(|zone| TimeZone::tzif("local", &zone).ok()).unwrap_or(TimeZone::UTC)
});

/// Made once, since every result repeats them.
static KEYS: LazyLock<[Value; 9]> = LazyLock::new(|| {
    ["name", "changes", "result", "comment", "__sls__", "__run_num__", "start_time", "duration", "__id__"]
        .map(Into::into)
});

impl StepResult {
    /// A result that took no time.
    pub(super) fn of(step: zester_plan::Step, outcome: Outcome) -> Self {
        Self {
            step,
            outcome: outcome.into(),
            started: Timestamp::now(),
            duration: Duration::ZERO,
            rollback: None,
            rehearsal: None,
        }
    }

    /// In Salt's shape.
    pub fn to_dict(&self, run_number: usize) -> Dict {
        let Self { step, outcome, .. } = self;
        let values: [Value; 9] = [
            step.name.clone(),
            outcome.report.changes.clone().into(),
            outcome.result.into(),
            outcome.report.comment.as_str().into(),
            step.sls.clone().into(),
            run_number.into(),
            format!("{:.6}", LOCAL_ZONE.to_datetime(self.started).time()).into(),
            (self.duration.as_micros() as f64 / 1000.0).into(),
            step.id.clone(),
        ];
        let result: Dict = KEYS.iter().cloned().zip(values).collect();
        if outcome.skipped {
            result.insert("__state_ran__", false);
        }
        if outcome.guarded {
            result.insert("skip_watch", true);
        }
        if outcome.report.is_cosmetic {
            result.insert("skip_req", true);
        }
        if outcome.possibly_changed {
            result.insert("possibly_changed", true);
        }
        if outcome.not_revertible {
            result.insert("not_revertible", true);
        }
        if let Some(rollback) = &self.rollback {
            result.insert("rollback", dict! { "whole" => rollback.is_whole, "comment" => &rollback.comment });
        }
        result.extend(self.rehearsal.clone().map(|rehearsal| ("rehearsal".into(), rehearsal.into())));
        if let Some(details) = &outcome.report.details {
            result.insert("details", details.clone());
        }
        if let Some(sub_state) = &outcome.report.sub_state {
            result.insert("sub_state_run", vec![sub_state.clone()]);
        }
        if !outcome.warnings.is_empty() {
            result.insert("warnings", outcome.warnings.clone());
        }
        result
    }
}

/// What `state.apply` returns: each result under its step's tag.
pub fn results_value(results: &[StepResult]) -> Dict {
    let mut calls = 0;
    let entry = |result: &StepResult| {
        calls += result.outcome.calls();
        (result.step.tag(), result.to_dict(calls - 1))
    };
    results.iter().map(entry).collect()
}
