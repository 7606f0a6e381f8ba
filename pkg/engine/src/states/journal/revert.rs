//! The functions that undo and forget runs, and hold and release a host.

use zester_host::undo::RevertOptions;
use zester_state::prelude::*;
use zester_state::run::{self, StepResult, notice, results_value};
use zester_state::{Mode, Nesting, Turn};

use super::choice::Choice;
use super::past::{self, Absence};
use crate::states::execute::STATE_FAILED;
use crate::states::request::asked_mode;

const HELD: &str =
    "on hold: its schedule and startup_states apply nothing until `state.release` or your own `state.apply`";

#[derive(Params)]
struct Timing {
    /// Show what would be done, and change nothing.
    test: Option<bool>,
    /// Wait for a run that is in progress.
    queue: Option<Value>,
}

impl Timing {
    fn enter(&self, cx: &Scope) -> Scope {
        cx.nested(Nesting { mode: asked_mode(cx, self.test), ..Nesting::default() })
    }
}

/// Undoes a run. What someone has changed since is left alone and reported as a conflict.
#[function("state.revert", out = "highstate")]
fn revert(
    cx: &Scope,
    /// The run's id, which is its job's. The default is the latest run that changed something or failed.
    #[param(alias = "jid", alias = "id")]
    run: Option<String>,
    /// Show what would be undone, and change nothing.
    test: Option<bool>,
    /// Overwrite later edits too, after saving them in the journal, and go ahead under a newer run.
    #[param(default)]
    force: bool,
    /// Wait for a run that is in progress.
    queue: Option<Value>,
    /// Undo this run and every later one, or those since a time in UTC, or an age such as `90m`.
    since: Option<String>,
    /// Undo only the steps whose ID or name matches this glob.
    only: Option<String>,
    /// Also keep the schedule and `startup_states` from applying states, until `state.release`.
    #[param(default)]
    hold: bool,
) -> Result<Value> {
    let timing = Timing { test, queue };
    let cx = &timing.enter(cx);
    let mut turn = Turn::between_runs(cx, timing.queue.as_ref(), "state.revert")?;
    let options = RevertOptions { force, only, ..RevertOptions::default() };
    let choice = match (&run, &since) {
        (Some(_), Some(_)) => fail!("state.revert takes a run or 'since', and not both"),
        (_, Some(since)) => Choice::since(cx, since)?,
        (run, None) => Choice::one(cx, run.as_deref())?,
    };
    let choice = choice.checked(cx, &options)?;
    // First, so that no turn of the schedule comes between a revert that is killed and its repeat.
    let held = (hold && !choice.is_refusal()).then(|| put_on_hold(&turn)).transpose()?;
    let Choice { name, runs, remark } = choice;
    turn.defer_signals();
    let mut results = crate::confirm::guard_revert(cx, runs, |runs| run::revert(&turn, runs, options))?;
    let nothing = || results.is_empty().then(|| (true, format!("Run {name} has nothing to undo.")));
    let remark = remark.or_else(nothing).map(|(succeeded, comment)| notice(&name, succeeded, comment));
    results.extend(remark.into_iter().chain(held));
    cx.set_retcode(if results.iter().any(|result| result.outcome.failed()) { STATE_FAILED } else { 0 });
    Ok(results_value(&results).into())
}

fn put_on_hold(turn: &Turn) -> Result<StepResult> {
    let (was_held, is_real) = (turn.scope().hold()?.is_some(), turn.scope().mode() == Mode::Apply);
    let verb = if was_held || is_real { "is" } else { "would be" };
    let mut result = notice("hold", true, format!("This host {verb} {HELD}."));
    result.step.id = "hold".into();
    if !was_held {
        turn.set_hold(true)?;
        let outcome = std::rc::Rc::make_mut(&mut result.outcome);
        (outcome.result, outcome.report.changes) = (is_real.then_some(true), dict! { "hold" => true });
    }
    Ok(result)
}

/// Keeps the schedule and `startup_states` from applying states, until `state.release` or an operator's `state.apply`.
#[function("state.hold")]
fn hold(cx: &Scope, #[param(flatten)] timing: Timing) -> Result<String> {
    let cx = &timing.enter(cx);
    let turn = Turn::between_runs(cx, timing.queue.as_ref(), "state.hold")?;
    Ok(put_on_hold(&turn)?.outcome.report.comment.clone())
}

/// Ends a hold, so that the schedule and `startup_states` apply states again.
#[function("state.release")]
fn release(cx: &Scope, #[param(flatten)] timing: Timing) -> Result<String> {
    let cx = &timing.enter(cx);
    let turn = Turn::between_runs(cx, timing.queue.as_ref(), "state.release")?;
    let Some(hold) = cx.hold()? else { return Ok("This host is not on hold.".into()) };
    turn.set_hold(false)?;
    Ok(format!("The hold ({hold}) {} ended.", if cx.mode() == Mode::Apply { "has" } else { "would be" }))
}

/// Drops a run's undo data, and whatever a revert of it kept, to free their space.
#[function("state.forget")]
fn forget(
    cx: &Scope,
    /// The run's id.
    #[param(alias = "jid", alias = "id")]
    run: String,
    /// Wait for a run that is in progress.
    queue: Option<Value>,
    /// Only say whether the run would be forgotten.
    #[param(default)]
    test: bool,
) -> Result<Value> {
    let turn = Turn::between_runs(cx, queue.as_ref(), "state.forget")?;
    let found: Vec<_> = past::runs(cx)?.into_iter().filter(|it| it.id == run).collect();
    if found.is_empty() {
        let Absence { text, .. } = Absence::of_run(cx, &run);
        return Absence { text, ..Absence::of(cx, "") }.into_value();
    } else if test {
        return Ok(format!("Run {run} would be forgotten, and could no longer be undone.").into());
    }
    if cx
        .host
        .journal()
        .is_some_and(|it| it.confirmation().awaited().is_ok_and(|it| it.is_some_and(|it| it.run == run)))
    {
        fail!("Run {run} waits to be confirmed, so it cannot be forgotten yet.");
    }
    found.iter().try_for_each(|run| turn.forget(run))?;
    Ok(format!("Run {run} is forgotten, and can no longer be undone.").into())
}
