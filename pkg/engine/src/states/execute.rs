//! Compiles and runs one request.

use zester_plan::Plan;
use zester_state::prelude::*;
use zester_state::run::{Options, Runner, capture_faults, results_value};
use zester_state::{Mode, Turn};

use super::request::Manner;
use crate::confirm;

/// Salt's return codes.
pub const DOES_NOT_COMPILE: i32 = 1;
pub const STATE_FAILED: i32 = 2;

/// A plan, or the reasons why there is none.
pub type Compiled = std::result::Result<Plan, Vec<String>>;

/// The results, or a list of errors if nothing could run. `compile` gets the plan's own scope.
pub fn execute(outer: &Scope, manner: &Manner, compile: impl FnOnce(&Scope) -> Compiled) -> Result<Value> {
    let cx = &manner.enter(outer);
    let mut turn = match Turn::take(cx, manner.queue.as_ref()) {
        Ok(turn) => turn,
        Err(refusal) => return Ok(nothing_ran(cx, vec![refusal.message])),
    };
    let revert_on_fail = manner.revert_on_fail && cx.mode() == Mode::Apply;
    if revert_on_fail && !(manner.journal && turn.is_outermost()) {
        fail!("revert_on_fail needs a run of its own in the journal: drop journal=False, or give it to the outer run");
    }
    if let Some(seconds) = manner.revert_unless_confirmed {
        if !manner.journal {
            fail!("revert_unless_confirmed needs the journal: drop journal=False");
        }
        confirm::arm(&turn, seconds)?;
    }
    if !manner.journal {
        turn.record_nothing();
    }
    turn.look_back();
    let checked = |plan| match capture_faults(cx, &plan) {
        faults if faults.is_empty() => Ok(plan),
        faults => Err(faults),
    };
    let plan = match compile(cx).and_then(checked) {
        Ok(plan) => plan,
        Err(mut errors) => {
            errors.extend(turn.end_uncompiled(revert_on_fail).map(|rollback| rollback.comment));
            return Ok(nothing_ran(cx, errors));
        }
    };
    // Compiling may have brought the master's setting.
    let failhard = manner.failhard.unwrap_or_else(|| cx.opts.get("failhard").is_some_and(|flag| flag.is_true()));
    plan.warnings.iter().for_each(|warning| cx.warn(warning));
    turn.name_after(&plan);
    turn.defer_signals();
    let options = Options { failhard, revert_on_fail, mock: manner.mock, dimensions: false };
    let is_tree = plan.steps.iter().any(|step| step.sls.is_some());
    let finished = Runner::new(cx, plan, options).run();
    if is_tree && !finished.must_revert && !finished.interrupted {
        turn.end_hold();
    }
    let mut results = turn.end(finished);
    if manner.revert_unless_confirmed.is_some() {
        confirm::warn_of_lasting_steps(cx, &mut results);
    }
    cx.set_retcode(if results.iter().any(|result| result.outcome.failed()) { STATE_FAILED } else { 0 });
    let value = results_value(&results);
    zester_value::spent::discard(results);
    Ok(value.into())
}

fn nothing_ran(cx: &Context, errors: Vec<String>) -> Value {
    cx.set_retcode(DOES_NOT_COMPILE);
    errors.into()
}
