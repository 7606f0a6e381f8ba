//! States that extensions bring, and the states that those call in turn.

use zester_plan::{Plan, Step};
use zester_value::{Dict, Value};

use super::call::{Call, Prepared, Purpose};
use super::{Outcome, Run, globals, redaction};
use crate::{Arguments, Context, Extensions, FromArg, Mode, Result, Scope, Signature, StateCall, StateFunction, fail};

/// Stands for any of them.
pub(super) static EXTENSION: StateFunction = StateFunction {
    name: "a state of an extension",
    signature: || Signature::new("", &[], &[], true),
    auditable: false,
    takes_check_cmd: false,
    writes_its_name: false,
    is_sensitive: |_| false,
    revert: |revert, changes| revert.replay(changes),
    prepare,
};

struct Extended(&'static dyn Extensions, StateCall);

fn prepare(cx: &Context, given: &mut Arguments) -> Result<Box<dyn Prepared>> {
    let (Some(extensions), Some(frame)) = (cx.registry.extensions, &cx.frame) else {
        fail!("there are no extensions here")
    };
    let (globals, arguments): (Vec<_>, Vec<_>) =
        given.take_named().into_iter().partition(|(key, _)| key.as_str().is_some_and(globals::is_global));
    let (globals, arguments) = (globals.into_iter().collect(), arguments.into_iter().collect());
    let call = StateCall { function: frame.step.qualified_function(), arguments, globals };
    extensions.check_state(&cx.previewing(), &call)?;
    Ok(Box::new(Extended(extensions, call)))
}

impl Prepared for Extended {
    fn run(&self, cx: &Scope) -> Result<Outcome> {
        Ok(super::capture::around(cx, || self.0.run_state(cx, &self.1, false))?.unwrap_or_default())
    }

    fn react(&self, cx: &Scope) -> Result<Option<Outcome>> {
        super::capture::around(cx, || self.0.run_state(cx, &self.1, true))
    }
}

/// Runs a state function as a part of the running step, which is what the journal puts its changes under.
pub fn call_state(cx: &Scope, function: &str, name: Value, args: Dict, mode: Mode) -> Outcome {
    let mut step = Step { saltenv: cx.saltenv(), ..Step::new(function, name, args) };
    let outer = cx.nearest_frame();
    if let Some(outer) = outer {
        (step.id, step.sls) = (outer.step.id.clone(), outer.step.sls.clone());
    }
    let is_within_sensitive = outer.is_some_and(|outer| outer.sensitive);
    let is_sensitive = redaction::is_sensitive(&step, cx.registry);
    let is_off = |name| step.args.get(name).is_some_and(|value| bool::from_arg(&value) == Some(false));
    if let (true, Ok(writer)) = (is_sensitive || is_off("show_changes") || is_off("show_diff"), cx.writer()) {
        writer.hide_diffs();
    }
    if is_within_sensitive {
        step.args.insert("sensitive", true);
    }
    let run = outer.map_or_else(|| Run::new(Plan::default()), |outer| outer.run.clone());
    let mut outcome =
        Call { run: &run, step: &step, mode, purpose: Purpose::RunLiterally, wants_dimensions: false }.outcome(cx);
    // The preview for a `prereq` is part of a real run, and must leave no forecast in it.
    if cx.mode() == Mode::Test && cx.opts.get("test").is_some_and(|test| test.is_true()) && outcome.result.is_none() {
        outcome.report.effects.drain(..).for_each(|effect| cx.forecast().add(&step, effect));
    }
    if is_sensitive && !is_within_sensitive { redaction::outcome(&outcome) } else { outcome }
}
