//! Whether a tree can run here, found out without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use zester_kit::source::template_faults;
use zester_plan::{Plan, Step};
use zester_sls::High;
use zester_state::did_you_mean;
use zester_state::prelude::*;
use zester_state::run::{self, Run, is_sensitive};

use super::execute::DOES_NOT_COMPILE;
use super::show::View;
use super::tree::{Extent, Names};

pub const FAMILY: Family = Family { functions: &[VALIDATE], ..Family::EMPTY };

/// Compiles the named SLS files, or the top file's, checks each state's arguments and templates, and lists what is not supported.
#[function("state.validate")]
fn validate(cx: &Scope, #[param(default)] mods: Names, #[param(flatten)] view: View) -> Result<Dict> {
    let mut survey = Survey { warnings: cx.settings.warnings.clone(), ..Survey::default() };
    let cx = &view.enter(cx);
    match Extent::default().load(cx, &mods).map(High::survey) {
        Ok((plan, errors)) => {
            errors.iter().for_each(|error| survey.fault(error.to_string()));
            survey.plan(cx, plan)?;
        }
        Err(faults) => faults.into_iter().for_each(|fault| survey.fault(fault)),
    }
    survey.warnings.extend(cx.take_notices());
    Ok(survey.report(cx))
}

#[derive(Default)]
struct Survey {
    states: usize,
    errors: Vec<String>,
    unsupported: Vec<String>,
    /// Each function that does not exist, with the places that call it.
    missing: BTreeMap<String, Vec<String>>,
    warnings: Vec<String>,
}

impl Survey {
    /// Every part of zester words what it lacks as "not supported" or "does not support".
    fn fault(&mut self, message: String) {
        let is_lack = message.lines().next().is_some_and(|cause| cause.contains("not support"));
        if is_lack { &mut self.unsupported } else { &mut self.errors }.push(message);
    }

    fn plan(&mut self, cx: &Scope, mut plan: Plan) -> Result<()> {
        self.states = plan.steps.len();
        self.warnings.append(&mut plan.warnings);
        let environments: BTreeSet<_> =
            plan.steps.iter().map(|step| step.saltenv.clone()).chain([cx.saltenv()]).collect();
        let run = Run::new(plan);
        (0..self.states).for_each(|at| self.step(cx, &run, at));
        for saltenv in environments {
            let listing = cx.files().listing(&saltenv)?;
            let python = listing.files.iter().filter(|path| is_extension_module(path));
            self.unsupported.extend(python.map(|path| format!("Python is not supported: {saltenv}:{path}")));
        }
        Ok(())
    }

    fn step(&mut self, cx: &Scope, run: &Rc<Run>, at: usize) {
        let (Some(step), Some(public)) = (run.plan.steps.get(at), run.public_step(at, cx.registry)) else { return };
        let place = step.origin.as_ref().map(ToString::to_string).unwrap_or_default();
        let mut lacks = |what: String| self.missing.entry(what).or_default().push(place.clone());
        for function in guard_functions(step).filter(|name| cx.registry.function(name).is_none()) {
            let hint = did_you_mean(&function, cx.registry.function_names());
            lacks(format!("zester has no execution function {function}.{hint}"));
        }
        let function = step.qualified_function();
        if cx.registry.state(&function).is_none() {
            let hint = did_you_mean(&function, cx.registry.state_names());
            return lacks(format!("zester has no state function {function}.{hint}"));
        }
        let outcome = run::validate(cx, run, step);
        let is_hidden = is_sensitive(step, cx.registry);
        let describe = |text: &str| {
            let text = text.strip_suffix(&format!(" ({place})")).unwrap_or(text);
            format!("{text}\n    in state '{}' at {place}", public.id)
        };
        if outcome.failed() && is_hidden && !outcome.comment_is_public {
            self.fault(describe("An argument is not valid. The state is sensitive, so the cause is hidden."));
        } else if outcome.failed() {
            self.fault(describe(&outcome.report.comment));
        }
        for fault in template_faults(cx, step).unwrap_or_else(|error| vec![error.message]) {
            let hidden = "A template does not parse. The state is sensitive, so the cause is hidden.";
            self.fault(describe(if is_hidden { hidden } else { &fault }));
        }
        let shown = |warning| if is_hidden { "A warning is hidden, since the state is sensitive." } else { warning };
        self.warnings.extend(outcome.warnings.iter().map(|warning| describe(shown(warning))));
    }

    fn report(mut self, cx: &Scope) -> Dict {
        for (lack, mut places) in self.missing {
            places.dedup();
            self.unsupported.push(format!("{lack}\n    used at {}", places.join(", ")));
        }
        // The entries of a `names` list repeat each other's faults.
        [&mut self.errors, &mut self.unsupported, &mut self.warnings].into_iter().for_each(Vec::dedup);
        let is_sound = self.errors.is_empty() && self.unsupported.is_empty();
        cx.set_retcode(if is_sound { 0 } else { DOES_NOT_COMPILE });
        dict! {
            "result" => is_sound,
            "states" => self.states,
            "errors" => self.errors,
            "unsupported" => self.unsupported,
            "warnings" => self.warnings,
        }
    }
}

/// A file that Salt would load from `_modules`, `_states`, `_grains` and the like.
fn is_extension_module(path: &str) -> bool {
    path.starts_with('_') && path.contains('/') && path.ends_with(".py")
}

/// The execution functions that a step's `onlyif` and `unless` call.
fn guard_functions(step: &Step) -> impl Iterator<Item = String> {
    let guards = ["onlyif", "unless"].into_iter().filter_map(|key| step.args.get(key));
    let conditions = guards.flat_map(|guard| guard.to_vec().unwrap_or_else(|| vec![guard]));
    conditions.filter_map(|condition| Some(condition.get("fun")?.to_string()))
}
