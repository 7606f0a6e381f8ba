//! What an operator can do about a run that waits.

use zester_host::undo::{History, Journal, Status, refuse_while_awaited};
use zester_state::prelude::*;

use super::{ARGUMENT, in_place};

pub const FAMILY: Family = Family { functions: &[CONFIRM], ..Family::EMPTY };

/// Whether a run that no longer waits is in place, and a sentence on that. `None` if the journal lacks it.
pub(super) fn fate(journal: &Journal, id: &str) -> Result<Option<(bool, String)>> {
    let Some(history) = journal.runs()?.iter().find(|run| run.id == id).map(History::read).transpose()? else {
        return Ok(None);
    };
    let is_whole = history.status() == Status::Reverted && history.not_revertible() == 0;
    let extent =
        if is_whole { "is undone".to_owned() } else { format!("is undone in part: see `state.show_run {id}`") };
    Ok(Some(match history.reverter {
        None => (true, format!("Run {id} is in place, and waits for no confirmation.")),
        Some(by) if by.name == ARGUMENT => (false, format!("Run {id} was not confirmed in time, and {extent}.")),
        Some(by) => (false, format!("Run {id} was reverted by {}, and {extent}.", by.name)),
    }))
}

/// Keeps a run that was started with `revert_unless_confirmed`. It fails if that is too late.
#[function("state.confirm")]
fn confirm(
    cx: &Scope,
    /// The run's id. The default is the run that waits, or else the latest.
    #[param(alias = "jid", alias = "id")]
    run: Option<String>,
) -> Result<String> {
    cx.writer()?;
    let Some(journal) = cx.host.journal() else { fail!("This host has no journal.") };
    if let Some(awaited) = journal.confirmation().awaited()?.filter(|it| run.as_ref().is_none_or(|id| *id == it.run)) {
        let id = &awaited.run;
        if awaited.ended.is_none() {
            fail!("Run {id} has not ended yet, so it cannot be confirmed.");
        } else if !awaited.time_left().is_zero() && journal.confirmation().confirm()? {
            return Ok(format!("Run {id} is confirmed."));
        } else if journal.confirmation().awaited()?.is_some() {
            fail!("It is too late to confirm run {id}: it is being undone.");
        }
    }
    let id = run.clone().or(journal.runs()?.first().map(|latest| latest.id.clone()));
    match (id.map(|id| fate(&journal, &id)).transpose()?.flatten(), run) {
        (Some((true, text)), _) => Ok(text),
        (Some((false, text)), _) => fail!("{text}"),
        (None, Some(id)) => fail!("This host has no run {id}."),
        (None, None) => Ok("No run waits to be confirmed.".into()),
    }
}

/// While a run waits, a revert has to include it, and ends the wait if it leaves nothing of it.
pub fn guard_revert<T>(cx: &Context, runs: Vec<History>, revert: impl FnOnce(Vec<History>) -> T) -> Result<T> {
    let journal = cx.host.journal().filter(|_| cx.mode() == zester_state::Mode::Apply && !runs.is_empty());
    let awaited = journal.as_ref().map(|journal| journal.confirmation().awaited()).transpose()?.flatten();
    let (Some(journal), Some(awaited)) = (journal, awaited) else { return Ok(revert(runs)) };
    if !runs.iter().any(|history| history.run.id == awaited.run) {
        refuse_while_awaited(&journal, "")?;
    }
    let results = revert(runs);
    if in_place(&journal, &awaited.run)?.is_empty() {
        journal.confirmation().close()?;
    }
    Ok(results)
}
