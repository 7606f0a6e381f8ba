//! Telling in a job's return which way its run went.

use zester_host::undo::Unconfirmed;
use zester_state::prelude::*;
use zester_state::run::{Rollback, StepResult};

use crate::Return;

/// Salt's return code for a state that failed.
const FAILED: i32 = 2;

pub enum Verdict {
    /// The timer has the deadline now.
    Awaited(Unconfirmed),
    /// By this.
    Confirmed(Unconfirmed, &'static str),
    /// An operator reverted it first.
    Withdrawn(Unconfirmed),
    /// With the results of undoing it.
    Lapsed(Unconfirmed, Vec<StepResult>, Rollback),
    Unknown(Error),
    /// Whether an operator's program has confirmed it from afar, and a sentence on that.
    Told(bool, String),
}

impl Return {
    /// For a run that was still waiting when it returned: tells how it has gone since.
    pub fn settle(&mut self, is_confirmed: bool, comment: String) {
        let results = self.value.as_dict().into_iter().flat_map(Dict::values);
        results.for_each(|result| _ = result.as_dict().map(|result| result.remove("confirmation")));
        Verdict::Told(is_confirmed, comment).add_to(self);
    }
}

impl Verdict {
    /// `None` while it is open.
    fn is_confirmed(&self) -> Option<bool> {
        (!matches!(self, Self::Awaited(_))).then_some(matches!(self, Self::Confirmed(..) | Self::Told(true, _)))
    }

    fn comment(&self) -> String {
        match self {
            Self::Awaited(Unconfirmed { run, seconds, .. }) => {
                format!("Run {run} undoes itself in {seconds} s, unless you call `state.confirm` first.")
            }
            Self::Confirmed(Unconfirmed { run, .. }, by) => format!("Run {run} is confirmed by {by}."),
            Self::Withdrawn(Unconfirmed { run, .. }) => format!("Run {run} was reverted before it was confirmed."),
            Self::Lapsed(Unconfirmed { run, seconds, .. }, ..) => {
                format!("Run {run} was not confirmed: no new connection reached the master within {seconds} s.")
            }
            Self::Told(_, comment) => comment.clone(),
            Self::Unknown(error) => format!("The run is not confirmed, and may yet be undone: {error}"),
        }
    }

    pub fn add_to(self, returned: &mut Return) {
        let (is_confirmed, mut comment) = (self.is_confirmed(), self.comment());
        let told = dict! { "confirmation" => dict! { "confirmed" => is_confirmed, "comment" => &comment } };
        let mut undone = Vec::new();
        if let Self::Lapsed(_, results, rollback) = self {
            told.insert("rollback", dict! { "whole" => rollback.is_whole, "comment" => &rollback.comment });
            (comment, undone) = (format!("{comment} {}", rollback.comment), results);
        }
        let has_failed = is_confirmed == Some(false);
        returned.retcode = if has_failed && returned.retcode == 0 { FAILED } else { returned.retcode };
        let is_result = |value: Value| value.get("__run_num__").is_some();
        match &returned.value {
            Value::Dict(results) if !results.is_empty() && results.values().all(is_result) => {
                // Whoever looks only at each state's result must see a failure too.
                undone.extend(has_failed.then(|| zester_state::run::notice(super::ARGUMENT, false, comment)));
                undone.iter().for_each(|result| _ = results.insert(result.step.tag(), masked(result, results.len())));
                results.values().next_back().as_ref().and_then(Value::as_dict).inspect(|last| last.extend(told.iter()));
            }
            Value::Dict(report) if report.contains("__run_num__") || report.contains("command") => {
                report.extend(told.iter());
                report.extend(has_failed.then(|| ("result".into(), false.into())));
            }
            _ if has_failed => (returned.value, returned.success) = (comment.into(), false),
            _ => tracing::warn!("{comment}"),
        }
    }
}

fn masked(result: &StepResult, number: usize) -> Value {
    zester_value::secret::Audience::Caller.mask_value(&result.to_dict(number).into())
}
