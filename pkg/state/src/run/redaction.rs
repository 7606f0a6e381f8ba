//! Hides a sensitive step. It happens here, once, so that no module has to remember it.

use zester_plan::Step;
use zester_value::{Dict, Value, dict};

use super::{Dimension, Outcome};
use crate::{FromArg, Registry, Report};

pub const REDACTED: &str = "[redacted]";

/// A flag that cannot be read counts as set, since the error about it may quote other arguments.
pub fn is_sensitive(step: &Step, registry: &Registry) -> bool {
    let is_set =
        |flag| step.args.get(flag).is_some_and(|value| !value.is_none() && bool::from_arg(&value) != Some(false));
    is_set("sensitive")
        || is_set("no_log")
        || registry.state(&step.qualified_function()).is_some_and(|function| (function.is_sensitive)(&step.args))
}

/// The step without its name and arguments. Its ID stays, unless that would give the name away.
pub(super) fn step(step: &Step, index: usize) -> Step {
    let (id, name) = (step.id.to_string(), step.name.to_string());
    let id = if id.contains(&name) { REDACTED.to_owned() } else { id };
    // The position keeps the tags of two hidden steps apart.
    Step { id: id.into(), name: format!("{REDACTED} #{}", index + 1).into(), args: Dict::new(), ..step.clone() }
}

pub(super) fn outcome(outcome: &Outcome) -> Outcome {
    let comment = match outcome.result {
        _ if outcome.comment_is_public => &outcome.report.comment,
        Some(false) if outcome.possibly_changed => {
            "The state failed and possibly changed the host. It is sensitive, so the cause is hidden."
        }
        Some(false) => "The state failed. It is sensitive, so the cause is hidden.",
        Some(true) if outcome.changed() => "The state made changes. It is sensitive, so they are hidden.",
        Some(true) => "The state made no change.",
        None => "The state would make changes. It is sensitive, so they are hidden.",
    };
    let changes = if outcome.changed() {
        dict! { "sensitive" => REDACTED }
    } else {
        Dict::new()
    };
    let hidden = |dimension: &Dimension| Dimension {
        observed: Value::from(REDACTED),
        desired: Value::from(REDACTED),
        ..dimension.clone()
    };
    Outcome {
        report: Report::new(comment, changes),
        warnings: outcome
            .warnings
            .iter()
            .take(1)
            .map(|_| "A warning is hidden, since the state is sensitive.".into())
            .collect(),
        dimensions: outcome.dimensions.iter().map(hidden).collect(),
        ..*outcome
    }
}
