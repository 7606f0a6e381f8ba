//! A run as Sinter's JSON. Every word of it about a step comes from the runner's redacted results.

use zester_state::run::{Dimension, Outcome, StepResult};
use zester_value::{Dict, Value, dict};

use super::record::{Disposition, Execution, Record};
use super::{Conductor, Verb};
use crate::model::Resource;
use crate::schema::Type;

pub const HIDDEN: &str = "<redacted>";
const ACCESS: [&str; 3] = ["owner", "group", "mode"];

fn reason(outcome: &Outcome, is_sensitive: bool) -> &str {
    match &outcome.report.comment {
        _ if is_sensitive && !outcome.comment_is_public => HIDDEN,
        comment if outcome.failed() => comment,
        // The rest lists the changes in Salt's words, and the diff has them in the recipe's.
        comment => comment.lines().next().unwrap_or_default(),
    }
}

fn heading(resource: &Resource, outcome: &Outcome) -> Dict {
    dict! {
        "id" => &resource.id,
        "type" => resource.kind.to_string(),
        "loop_index" => resource.item.as_ref().map(|(index, _)| *index),
        "origin" => resource.origin.to_string(),
        "sensitive" => resource.is_sensitive,
        "reason" => reason(outcome, resource.is_sensitive),
    }
}

fn notes(resource: &Resource, outcome: &Outcome) -> Value {
    // A text diff has no room for a change of owner or mode.
    let beside_text = drift(outcome).into_iter().filter(|it| text_diff(outcome).is_some() && ACCESS.contains(&it.name));
    let access = beside_text.map(|it| format!("{}: {} -> {}", it.name, it.observed, it.desired));
    let changed = outcome.report.changes.keys().filter(|_| resource.kind == Type::User);
    let groups = changed
        .filter_map(|key| Some(format!("Its private group {} was removed too", key.as_str()?.strip_suffix(" group")?)));
    let notes = outcome.warnings.iter().cloned().chain(groups).chain(access);
    notes.map(|note| if resource.is_sensitive { HIDDEN.to_owned() } else { note }).collect()
}

/// A dimension that differs, in the recipe's own words.
struct Drift<'a> {
    name: &'a str,
    observed: Value,
    desired: Value,
}

fn drift(outcome: &Outcome) -> Vec<Drift<'_>> {
    let differing = outcome.dimensions.iter().filter(|dimension| dimension.differs);
    differing
        .map(|it| {
            let name = match it.name.as_str() {
                "user" => "owner",
                name if name == "exists" || name.starts_with("package ") => "state",
                name => name,
            };
            let side = |value: &Value| match value {
                _ if name != "state" => value.clone(),
                Value::Bool(false) => "absent".into(),
                _ if value.as_bool() == Some(true) || *value == "installed" => "present".into(),
                _ => value.clone(),
            };
            Drift { name, observed: side(&it.observed), desired: side(&it.desired) }
        })
        .collect()
}

/// A check that fails after it has seen this has still observed all there is to see.
fn is_wrong_thing(dimension: &Dimension) -> bool {
    dimension.differs && matches!(dimension.name.as_str(), "type" | "unit")
}

fn text_diff(outcome: &Outcome) -> Option<&Dict> {
    outcome.report.details.as_ref().filter(|details| details.contains("added"))
}

fn diff(resource: &Resource, record: &Record, outcome: &Outcome) -> Option<Dict> {
    if !record.notifies() {
        return None;
    }
    if resource.is_sensitive {
        return Some(dict! { "type" => "redacted" });
    }
    if let Some(text) = text_diff(outcome) {
        return Some(dict! { "type" => "text", "removed" => text.get("removed"), "added" => text.get("added") });
    }
    let drift = Some(drift(outcome)).filter(|drift| !drift.is_empty())?;
    let listed = |sides: Vec<(&str, &Value)>| {
        let known = sides.into_iter().filter(|(_, value)| !value.is_none());
        known.map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join(", ")
    };
    let (current, desired) = drift.iter().map(|it| ((it.name, &it.observed), (it.name, &it.desired))).unzip();
    Some(dict! { "type" => "summary", "current" => listed(current), "desired" => listed(desired) })
}

impl Conductor<'_> {
    /// Steps after a signal have neither a record nor a result.
    fn turn(&self, results: &[StepResult], index: usize) -> (Record, Outcome) {
        match self.records.get(index).zip(results.get(index)) {
            Some((record, result)) => (*record, (*result.outcome).clone()),
            None => Record::not_run(Disposition::BlockedByFailFast, "A signal interrupted the run"),
        }
    }

    /// The report and the exit status. `undone` are the results of `revert_on_fail`.
    pub fn report(&self, results: &[StepResult], undone: &[StepResult]) -> (Dict, i32) {
        let (report, status) = if self.verb == Verb::Audit { self.audit(results) } else { self.run(results) };
        // The step that a signal kept from its turn has a result, which says so, and no record.
        let interruption = results.get(self.records.len()).map(|result| result.outcome.report.comment.clone());
        let warnings: Vec<_> = self.recipe.warnings.iter().cloned().chain(interruption).collect();
        if !warnings.is_empty() {
            report.insert("warnings", warnings);
        }
        if !undone.is_empty() {
            report.insert("revert", zester_state::run::results_value(undone));
        }
        (report, status)
    }

    fn run(&self, results: &[StepResult]) -> (Dict, i32) {
        let (resources, handlers) = (&self.recipe.resources, &self.recipe.handlers);
        let describe = |(index, resource): (usize, &Resource)| {
            let (record, outcome) = self.turn(results, index);

            let dimensions = dict! {
                "execution" => record.execution.to_string(),
                "change" => record.change.to_string(),
                "verification" => record.verification.to_string(),
                "disposition" => record.disposition.to_string(),
                "unknown" => record.is_unknown,
                "notes" => notes(resource, &outcome),
                "diff" => diff(resource, &record, &outcome),
            };
            heading(resource, &outcome).iter().chain(dimensions.iter()).collect::<Dict>()
        };
        let (mut ran, mut pending) = (Vec::new(), Vec::new());
        for (index, handler) in handlers.iter().enumerate().filter(|(_, handler)| self.is_notified(&handler.id)) {
            let (record, outcome) = self.turn(results, resources.len() + index);
            let state = match record.execution {
                Execution::NotRun => {
                    pending.push(&handler.id);
                    continue;
                }
                Execution::Succeeded => "Succeeded",
                Execution::Failed => "Failed",
                Execution::Indeterminate => "Indeterminate",
            };

            let service = if handler.is_sensitive { HIDDEN } else { &handler.service };
            let reason = reason(&outcome, handler.is_sensitive);
            ran.push(dict! { "id" => &handler.id, "service" => service, "action" => &handler.action, "reason" => reason, "state" => state });
        }
        let steps = resources.len() + handlers.len() + 1;
        let (status, exit_status) =
            match self.records.iter().find(|record| record.has_failed()).map(|record| record.execution) {
                None if self.records.len() == steps => ("success", 0),
                Some(Execution::Indeterminate) => ("indeterminate", 6),
                _ if self.verb == Verb::Plan => ("plan_error", 4),
                _ => ("apply_failed", 5),
            };
        let report = dict! {
            "mode" => if self.verb == Verb::Plan { "plan" } else { "apply" },
            "status" => status,
            "facts" => self.facts.clone(),
            "resources" => resources.iter().enumerate().map(describe).collect::<Value>(),
            "handlers" => ran,
            "handlers_pending" => pending,
            "manager_reloads" => self.manager.reloads.clone(),
        };
        (report, exit_status)
    }

    fn audit(&self, results: &[StepResult]) -> (Dict, i32) {
        let describe = |(index, resource): (usize, &Resource)| {
            let (record, outcome) = self.turn(results, index);
            let detail =
                |it: Drift| dict! { "dimension" => it.name, "observed" => it.observed, "desired" => it.desired };
            let details: Value = drift(&outcome).into_iter().map(detail).collect();
            let status = match outcome.result {
                _ if record.is_unknown => "not_auditable",
                _ if record.disposition == Disposition::SkippedByCondition => "not_applicable",
                Some(true) if record.disposition == Disposition::Normal => "compliant",
                Some(_) if !outcome.dimensions.iter().any(is_wrong_thing) => "error",
                _ => "drift",
            };
            heading(resource, &outcome)
                .iter()
                .chain(dict! { "status" => status, "details" => details }.iter())
                .collect::<Dict>()
        };
        let resources: Vec<_> = self.recipe.resources.iter().enumerate().map(describe).collect();
        let count =
            |status: &str| resources.iter().filter(|it| it.get("status").is_some_and(|own| own == status)).count();
        let (status, exit_status) = match (count("error"), count("drift")) {
            (0, 0) => ("no_drift", 0),
            (0, _) => ("drift", 7),
            _ => ("indeterminate", 6),
        };
        let summary = dict! {
            "total" => resources.len(),
            "compliant" => count("compliant"),
            "drifted" => count("drift"),
            "not_auditable" => count("not_auditable"),
            "not_applicable" => count("not_applicable"),
            "errors" => count("error"),
        };
        (dict! { "mode" => "audit", "status" => status, "summary" => summary, "resources" => resources }, exit_status)
    }
}
