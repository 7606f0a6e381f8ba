//! Compiles and runs one request.

use zester_plan::Plan;
use zester_state::Mode;
use zester_state::prelude::*;
use zester_state::run::{Options, Runner, results_value};

use super::journal::Turn;
use super::request::Manner;

/// Salt's return codes.
pub const DOES_NOT_COMPILE: i32 = 1;
pub const STATE_FAILED: i32 = 2;

/// A plan, or the reasons why there is none.
pub type Compiled = std::result::Result<Plan, Vec<String>>;

/// The results, or a list of errors if nothing could run.
pub fn execute(cx: &Context, manner: &Manner, compile: impl FnOnce() -> Compiled) -> Result<Value> {
    let mut turn = match Turn::take(cx, manner.queue.as_ref()) {
        Ok(turn) => turn,
        Err(refusal) => return Ok(nothing_ran(cx, vec![refusal.message])),
    };
    let options = install(cx, manner);
    let applies = options.mode == Mode::Apply && !options.mock;
    if options.revert_on_fail && !(manner.journal && turn.is_outermost()) {
        fail!("revert_on_fail needs a run of its own in the journal: drop journal=False, or give it to the outer run");
    }
    if !manner.journal {
        turn.record_nothing();
    }
    turn.look_back();
    let plan = match compile() {
        Ok(plan) => plan,
        Err(errors) => {
            if applies {
                turn.end_uncompiled();
            }
            return Ok(nothing_ran(cx, errors));
        }
    };
    // Compiling may have brought the master's setting.
    let failhard = manner.failhard.unwrap_or_else(|| cx.opts.get("failhard").is_some_and(|flag| flag.is_true()));
    plan.warnings.iter().for_each(|warning| cx.warn(warning));
    turn.name_after(&plan);
    turn.defer_signals();
    let finished = Runner::new(cx, plan, Options { failhard, ..options }).run();
    let results = if applies { turn.end(finished) } else { turn.end_preview(finished) };
    cx.set_retcode(if results.iter().any(|result| result.outcome.failed()) { STATE_FAILED } else { 0 });
    let value = results_value(&results);
    zester_value::spent::discard(results);
    Ok(value.into())
}

fn nothing_ran(cx: &Context, errors: Vec<String>) -> Value {
    cx.set_retcode(DOES_NOT_COMPILE);
    errors.into()
}

fn install(cx: &Context, manner: &Manner) -> Options {
    manner.inputs.install(cx);
    // A run started from within a preview is a preview too.
    let test = manner.test.unwrap_or(cx.settings.test) || cx.mode() != Mode::Apply;
    cx.opts.insert("test", test);
    if manner.strict {
        cx.opts.insert("strict", true);
    }
    Options {
        mode: if test { Mode::Test } else { Mode::Apply },
        mock: manner.mock,
        revert_on_fail: manner.revert_on_fail && !test && !manner.mock,
        ..Options::default()
    }
}
