//! Undoing orchestrations. Each has a journal of its own, so that any number can run at once.

use std::path::PathBuf;

use zester_config::MasterSettings;
use zester_runners::{Seat, ShownAs};
use zester_state::Function;
use zester_state::prelude::*;
use zester_value::argument;
use zester_wire::operator::Publish;
use zester_wire::{Jid, Targeting};

use super::own_settings;
use crate::{Call, Engine};

pub const RUNNERS: &[Function] = &[REVERT, RUNS, SHOW_RUN];

const KEPT: usize = 1000;

pub fn folder(master: &MasterSettings) -> PathBuf {
    master.state_dir.join("master/journals")
}

/// Oldest first.
fn kept(master: &MasterSettings) -> Vec<Jid> {
    let entries = std::fs::read_dir(folder(master)).into_iter().flatten().flatten();
    let mut jids: Vec<Jid> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    jids.sort();
    jids
}

/// Drops the job's journal if it has nothing to undo, and else the oldest that are too many.
#[expect(clippy::disallowed_methods, reason = "the master's own store")]
pub fn tidy(master: &MasterSettings, jid: &Jid, is_needed: bool) {
    let unwanted = if is_needed { kept(master).into_iter().rev().skip(KEPT).collect() } else { vec![jid.clone()] };
    for path in unwanted.iter().map(|jid| folder(master).join(jid.as_str())).filter(|path| path.exists()) {
        _ = std::fs::remove_dir_all(&path)
            .inspect_err(|error| tracing::warn!("cannot remove {}: {error}", path.display()));
    }
}

fn in_journal(master: &MasterSettings, jid: &Jid, function: &str, kwargs: Dict) -> Result<(Value, i32)> {
    let call = Call { function: function.into(), args: Vec::new(), kwargs };
    let returned = Engine::new(own_settings(master, jid.as_str()), None).call(call);
    if returned.success { Ok((returned.value, returned.retcode)) } else { Err(Error::new(returned.value)) }
}

/// Undoes an orchestration, the last step first, on every host that it changed. For another job, it does the same on
/// that job's minions.
#[function("state.revert")]
fn revert(
    cx: &Scope,
    #[param(alias = "run", alias = "id")] jid: String,
    /// Show what would be undone.
    #[param(default)]
    test: bool,
    /// Overwrite later edits too, after saving them.
    #[param(default)]
    force: bool,
) -> Result<Dict> {
    let (jid, seat): (Jid, _) = (jid.parse()?, Seat::of(cx)?);
    let (master, keywords) = (&seat.settings, dict! { "run" => &jid, "test" => test, "force" => force });
    let shown = |data: Dict, has_failed: bool| {
        cx.set_retcode(has_failed.into());
        Ok(dict! { "data" => data, "outputter" => "highstate", "retcode" => i32::from(has_failed) })
    };
    if folder(master).join(jid.as_str()).exists() {
        let (results, retcode) = in_journal(master, &jid, "state.revert", keywords)?;
        return shown(dict! { &master.id => results }, retcode != 0);
    }
    let mut follower = seat.follower(None)?;
    let Some(record) = follower.operator.job(&jid)? else {
        fail!("The master has no orchestration and no job {jid}. `zester-run state.runs` lists the orchestrations.")
    };
    if record.job.calls.iter().all(|call| call.function.starts_with("runner.") || call.function.starts_with("wheel.")) {
        return shown(dict! { &master.id => Dict::new() }, false);
    }
    let revert = zester_wire::Call::new("state.revert", argument::join(Vec::new(), &keywords));
    let answers = follower.gather(Publish::new(Targeting::list(&record.minions), vec![revert]).into())?;
    let (values, silent) =
        (answers.values(), answers.by_minion.iter().filter(|(_, answer)| answer.returned().is_none()));
    values.extend(silent.map(|(minion, _)| (minion.into(), "Minion did not return.".into())));
    shown(values, answers.by_minion.is_empty() || answers.by_minion.values().any(|answer| answer.is_failure()))
}

/// The orchestrations that can be undone, or have been, the newest first.
#[function("state.runs")]
fn runs(cx: &Context, #[param(default = 20)] count: usize) -> Result<Dict> {
    let (master, mut runs) = (&Seat::of(cx)?.settings, Vec::new());
    for jid in kept(master).iter().rev().take(count) {
        runs.extend(in_journal(master, jid, "state.runs", Dict::new())?.0.to_vec().unwrap_or_default());
    }
    cx.job_memory::<ShownAs>().0.replace(Some("state.runs".into()));
    Ok(dict! { &master.id => runs })
}

/// One orchestration's steps, with the jobs that they sent.
#[function("state.show_run")]
fn show_run(cx: &Context, #[param(alias = "run", alias = "id")] jid: String) -> Result<Dict> {
    let (jid, master): (Jid, _) = (jid.parse()?, &Seat::of(cx)?.settings);
    if !kept(master).contains(&jid) {
        fail!("The master has no orchestration {jid}. `zester-run state.runs` lists them.");
    }
    cx.job_memory::<ShownAs>().0.replace(Some("state.show_run".into()));
    Ok(dict! { &master.id => in_journal(master, &jid, "state.show_run", dict! { "run" => &jid })?.0 })
}
