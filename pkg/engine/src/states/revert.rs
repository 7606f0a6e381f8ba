//! The functions that list, undo and forget runs.

use zester_host::undo::{History, Run, Status};
use zester_state::prelude::*;
use zester_state::run::{self, StepResult, notice, results_value};
use zester_state::{Nesting, Turn};

use super::execute::STATE_FAILED;
use super::request::asked_mode;

pub const FAMILY: Family = Family { functions: &[RUNS, REVERT, FORGET], ..Family::EMPTY };

/// Lists the journalled runs, newest first.
#[function("state.runs")]
fn runs(cx: &Context) -> Result<Value> {
    let summary = |run: &Run| match History::read(run) {
        Ok(history) => dict! {
            "id" => run.id.as_str(),
            "time" => history.time.as_str(),
            "request" => history.request.as_str(),
            "changed" => history.tally().changed,
            "failed" => history.tally().failed,
            "status" => history.status().to_string(),
        },
        Err(error) => dict! { "id" => run.id.as_str(), "status" => "damaged", "error" => error.to_string() },
    };
    Ok(all_runs(cx)?.iter().map(summary).collect::<Vec<_>>().into())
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
    /// Overwrite later edits too, after saving them in the journal.
    #[param(default)]
    force: bool,
    /// Wait for a run that is in progress.
    queue: Option<Value>,
) -> Result<Value> {
    let cx = &cx.nested(Nesting { mode: asked_mode(cx, test), ..Nesting::default() });
    let mut turn = Turn::between_runs(cx, queue.as_ref(), "state.revert")?;
    let results = match choose(cx, run.as_deref())? {
        Choice::Undo(history) => {
            turn.defer_signals();
            let id = history.run.id.clone();
            let results = run::revert(&turn, *history, force);
            if results.is_empty() { vec![notice(&id, true, format!("Run {id} has nothing to undo."))] } else { results }
        }
        Choice::Say(result) => vec![*result],
    };
    cx.set_retcode(if results.iter().any(|result| result.outcome.failed()) { STATE_FAILED } else { 0 });
    Ok(results_value(&results).into())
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
) -> Result<Value> {
    let turn = Turn::between_runs(cx, queue.as_ref(), "state.forget")?;
    match find(cx, &run)? {
        Some(found) => turn.forget(&found)?,
        None if cx.ticket().is_published => return Ok(no_such_run(&run).into()),
        None => fail!("{}", no_such_run(&run)),
    }
    Ok(format!("Run {run} is forgotten, and can no longer be undone.").into())
}

fn all_runs(cx: &Context) -> Result<Vec<Run>> {
    Ok(cx.host.journal().map(|journal| journal.runs()).transpose()?.unwrap_or_default())
}

pub fn find(cx: &Context, id: &str) -> Result<Option<Run>> {
    Ok(all_runs(cx)?.into_iter().find(|run| run.id == id))
}

fn no_such_run(id: &str) -> String {
    format!("This host has no run {id}: that job changed nothing here, or its run was pruned or forgotten.")
}

enum Choice {
    Undo(Box<History>),
    Say(Box<StepResult>),
}

/// Without an id only the latest run is considered, so that repeating the command never goes further back.
fn choose(cx: &Context, id: Option<&str>) -> Result<Choice> {
    let say = |id: &str, succeeded, comment| Ok(Choice::Say(notice(id, succeeded, comment).into()));
    let runs = all_runs(cx)?;
    let before = |position: usize| match runs.get(position) {
        Some(Run { id, .. }) => format!(" The run before it is {id}: `state.revert {id}` undoes that."),
        None => String::new(),
    };
    let position = match id {
        Some(id) => match runs.iter().position(|run| run.id == id) {
            Some(position) => position,
            // Across a fleet it is usual for a job to have missed a host. Typed at one host, the id is a mistake.
            None => {
                return say(id, cx.ticket().is_published, no_such_run(id) + " There is nothing to undo.");
            }
        },
        None if cx.host.journal().is_some_and(|journal| journal.latest_is_missing()) => {
            return say(
                "latest",
                true,
                format!(
                    "The latest run was forgotten or could not be recorded, so there is nothing to undo.{}",
                    before(0)
                ),
            );
        }
        None => 0,
    };
    let Some(run) = runs.get(position) else {
        return say("latest", true, "No run is in the journal, so there is nothing to undo.".to_owned());
    };
    let (id, before) = (&run.id, before(position + 1));
    match History::read(run) {
        Err(error) => say(id, false, format!("Run {id} cannot be undone, and nothing was changed: {error}")),
        Ok(history) if !history.has_changes() => {
            let what = if history.tally().changed == 0 { "changed nothing" } else { "recorded no change" };
            say(id, true, format!("Run {id} {what}, so there is nothing to undo.{before}"))
        }
        Ok(history) if history.status() == Status::Reverted => {
            say(id, true, format!("Run {id} is already reverted, so there is nothing to undo.{before}"))
        }
        Ok(history) => Ok(Choice::Undo(history.into())),
    }
}
