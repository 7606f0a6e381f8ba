//! What stands in the way of each state of a plan.

use std::collections::BTreeSet;
use std::rc::Rc;

use zester_kit::source::source_faults;
use zester_plan::{Plan, RequisiteKind, Step};
use zester_state::prelude::*;
use zester_state::run::{self, Run, is_sensitive};
use zester_state::{Callable, Provider, did_you_mean};

use super::report::{Site, Survey};

pub fn survey(cx: &Scope, mut plan: Plan, survey: &mut Survey) {
    survey.warnings.append(&mut plan.warnings);
    let (numbers, is_new): (Vec<_>, Vec<_>) = plan.steps.iter().map(|step| survey.number(step)).unzip();
    for (step, number) in plan.steps.iter().zip(&numbers) {
        let needs = step.requisites.iter().filter(|requisite| stops_on_failure(requisite.kind));
        needs.filter_map(|it| numbers.get(it.target)).for_each(|needed| survey.note_need(*number, *needed));
    }
    let run = Run::new(plan);
    for (at, (number, _)) in numbers.iter().zip(is_new).enumerate().filter(|(_, (_, is_new))| *is_new) {
        step(cx, &run, at, *number, survey);
    }
}

fn stops_on_failure(kind: RequisiteKind) -> bool {
    use RequisiteKind::*;
    matches!(kind, Require | Watch | Onchanges | Prereq | Prerequired)
}

fn step(cx: &Scope, run: &Rc<Run>, at: usize, number: usize, survey: &mut Survey) {
    let (Some(step), Some(public)) = (run.plan.steps.get(at), run.public_step(at, cx.registry)) else { return };
    let place = step.origin.as_ref().map(ToString::to_string).unwrap_or_default();
    let site = Site { number, id: public.id.to_string(), place };
    let is_hidden = is_sensitive(step, cx.registry);
    let shown = |text: &str, hidden: &str| match is_hidden {
        true => format!("{hidden} The state is sensitive, so the cause is hidden."),
        false => text.strip_suffix(&format!(" ({})", site.place)).unwrap_or(text).to_owned(),
    };
    for function in called_functions(step) {
        is_available(cx, Callable::Function, &function, &site, survey);
    }
    if !is_available(cx, Callable::State, &step.qualified_function(), &site, survey) {
        return;
    }
    let outcome = run::validate(cx, run, step);
    let comment = &outcome.report.comment;
    match (outcome.failed(), outcome.comment_is_public) {
        (true, true) => survey.fault(comment.strip_suffix(&format!(" ({})", site.place)).unwrap_or(comment), &site),
        (true, false) => survey.fault(&shown(comment, "An argument is not valid."), &site),
        (false, _) => {}
    }
    let may_never_run = ["onlyif", "unless"].iter().any(|guard| step.args.contains(guard));
    let faults = || source_faults(cx, step).unwrap_or_else(|error| vec![error.message]);
    let quiet = tracing::subscriber::NoSubscriber::new();
    for fault in if is_hidden { tracing::subscriber::with_default(quiet, faults) } else { faults() } {
        let text = shown(&fault, "A source is missing or does not render.");
        // A guard may be there for this very reason, unless the fault is in zester.
        if may_never_run && !super::report::is_lack(&fault) {
            survey.warn(&text, &site)
        } else {
            survey.fault(&text, &site)
        }
    }
    outcome.warnings.iter().for_each(|warning| survey.warn(&shown(warning, "There is a warning."), &site));
}

fn is_available(cx: &Scope, kind: Callable, name: &str, site: &Site, survey: &mut Survey) -> bool {
    let (word, known) = match kind {
        Callable::State => ("state", cx.registry.state_names()),
        _ => ("execution", cx.registry.function_names()),
    };
    match cx.provider(kind, name) {
        Provider::BuiltIn | Provider::Extension => return true,
        // An earlier state may install what it needs.
        Provider::Nobody(Some(reason)) if reason.starts_with(zester_python::DECLINED) => {
            survey.warn(&format!("{name} is not available yet, and was not checked. {reason}"), site);
        }
        Provider::Nobody(Some(reason)) => survey.fault(&format!("{name} is not available. {reason}"), site),
        Provider::Nobody(None) => {
            survey.lacks(&format!("zester has no {word} function {name}.{}", did_you_mean(name, known)), site);
        }
    }
    false
}

/// The execution functions that a step's guards and slots call, and those of a `module.run`.
fn called_functions(step: &Step) -> BTreeSet<String> {
    let guards = ["onlyif", "unless"].into_iter().filter_map(|key| step.args.get(key));
    let conditions = guards.flat_map(|guard| guard.to_vec().unwrap_or_else(|| vec![guard]));
    let mut names: BTreeSet<_> = conditions.filter_map(|condition| Some(condition.get("fun")?.to_string())).collect();
    let in_slot = |value: Value| Some(value.as_str()?.strip_prefix("__slot__:salt:")?.split_once('(')?.0.trim().into());
    names.extend(step.args.values().chain([step.name.clone()]).filter_map(in_slot));
    if &*step.module == "module" {
        let keys: Vec<_> = step.args.keys().map(|key| key.to_string()).filter(|key| key.contains('.')).collect();
        let labels = if keys.is_empty() { vec![step.name.to_string()] } else { keys };
        names.extend(labels.iter().filter_map(|label| label.split(':').next()).map(str::to_owned));
    }
    names
}
