//! `state.audit`: every step's check, with no requisite gating, no command and no change.

use zester_plan::Plan;
use zester_value::{Dict, Value, dict};

use super::call::{Call, function_of};
use super::{Dimension, Globals, Options, Outcome, Runner, StepResult, slots};
use crate::{Mode, Nesting, Scope};

const ERROR_STATUS: i32 = 6;
const DRIFT_STATUS: i32 = 7;

/// A step that cannot be judged without running something comes back as skipped.
pub(super) fn observe(cx: &Scope, call: Call) -> Outcome {
    let step = call.step;
    let reason = if function_of(cx, step).is_ok_and(|function| !function.auditable) {
        "Only running it would tell"
    } else if Globals::of(step).is_ok_and(|globals| globals.has_command_guard()) {
        "Its onlyif or unless would have to be run"
    } else if slots::any_in(&step.args) {
        "Its slots would have to be run"
    } else if step.requisites.iter().any(|requisite| is_conditional(requisite.kind)) {
        "It applies only when another state changes or fails"
    } else {
        return call.outcome(cx);
    };
    Outcome::skipped(true, reason)
}

fn is_conditional(kind: zester_plan::RequisiteKind) -> bool {
    use zester_plan::RequisiteKind::*;
    matches!(kind, Onchanges | OnchangesAny | Onfail | OnfailAny | OnfailAll | Prereq)
}

fn status(outcome: &Outcome) -> &'static str {
    match outcome.result {
        _ if outcome.skipped => "NOT_AUDITABLE",
        Some(true) => "PASS",
        Some(false) => "ERROR",
        None => "DRIFT",
    }
}

fn dimension_value(dimension: &Dimension) -> Value {
    let Dimension { name, differs, observed, desired } = dimension;
    let status = if *differs { "DRIFT" } else { "PASS" };
    dict! { "dimension" => name, "status" => status, "observed" => observed, "desired" => desired }.into()
}

fn entry(result: &StepResult) -> Dict {
    let StepResult { step, outcome, .. } = result;
    let status = status(outcome);
    let mut dimensions: Vec<_> = outcome.dimensions.iter().map(dimension_value).collect();
    let explained = if status == "DRIFT" {
        outcome.dimensions.iter().any(|dimension| dimension.differs)
    } else {
        !dimensions.is_empty()
    };
    if !explained && matches!(status, "PASS" | "DRIFT") {
        let observed = if status == "PASS" { "as declared" } else { &outcome.report.comment };
        let whole = Dimension {
            name: "state".into(),
            differs: status == "DRIFT",
            observed: observed.into(),
            desired: "as declared".into(),
        };
        dimensions.push(dimension_value(&whole));
    }
    let entry = dict! {
        "id" => &step.id,
        "function" => step.qualified_function(),
        "name" => &step.name,
        "sls" => step.sls.clone(),
        "status" => status,
        "comment" => &outcome.report.comment,
        "dimensions" => dimensions,
    };
    if !outcome.warnings.is_empty() {
        entry.insert("warnings", outcome.warnings.clone());
    }
    entry
}

/// The report, and the exit status: 6 for any error, else 7 for any drift, else 0.
pub fn audit(cx: &Scope, mut plan: Plan) -> (Dict, i32) {
    for step in &mut plan.steps {
        step.requisites.retain(|requisite| requisite.kind != zester_plan::RequisiteKind::Listen);
    }
    let auditing = cx.nested(Nesting { mode: Mode::Audit, ..Nesting::default() });
    let results = Runner::new(&auditing, plan, Options { dimensions: true, ..Options::default() }).run().results;
    let count = |wanted| results.iter().filter(|result| status(&result.outcome) == wanted).count();
    let (overall, exit_status) = match (count("ERROR"), count("DRIFT")) {
        (0, 0) => ("PASS", 0),
        (0, _) => ("DRIFT", DRIFT_STATUS),
        _ => ("ERROR", ERROR_STATUS),
    };
    let summary: Dict =
        ["PASS", "DRIFT", "ERROR", "NOT_AUDITABLE"].into_iter().map(|status| (status, count(status))).collect();
    let states: Value = results.iter().map(entry).collect();
    (dict! { "status" => overall, "summary" => summary, "states" => states }, exit_status)
}
