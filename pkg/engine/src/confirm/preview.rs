//! Saying in a preview which of a run's steps a missed deadline would not undo.

use std::rc::Rc;

use zester_plan::Step;
use zester_state::prelude::*;
use zester_state::run::StepResult;
use zester_state::{Callable, Provider};

/// Why the step, or some of it, may stay.
fn lasting(cx: &Context, step: &Step) -> Option<&'static str> {
    let (function, undo) = (step.qualified_function(), step.args.get("revert").filter(|undo| !undo.is_none()));
    let is_command = &*step.module == "cmd" || function == "resource.command";
    match undo.as_ref().map(bool::from_arg) {
        Some(Some(false)) => Some("it has `revert: false`"),
        Some(None) => None,
        _ if is_command && !step.args.get("capture").is_some_and(|it| it.is_true()) => {
            Some("it is a command with no `revert`")
        }
        _ if &*step.module == "module" => Some("an execution function may do what no journal records"),
        _ if &*step.module == "event" => Some("an event cannot be called back"),
        _ => (cx.provider(Callable::State, &function) == Provider::Extension)
            .then_some("Python may do what no journal records"),
    }
}

pub fn warn_of_lasting_steps(cx: &Context, results: &mut [StepResult]) {
    for result in results.iter_mut().filter(|result| result.outcome.result.is_none()) {
        if let Some(why) = lasting(cx, &result.step) {
            Rc::make_mut(&mut result.outcome)
                .warnings
                .push(format!("{} cannot undo this state: {why}.", super::ARGUMENT));
        }
    }
}
