//! What `zester` adds to reverting on each host: one run for the whole target, and one verdict.

use std::collections::BTreeMap;

use zester_fleet::latest::{Candidate, Latest, Survey};
use zester_fleet::{Follower, Watcher};
use zester_value::secret::Audience;
use zester_value::{Value, argument};
use zester_wire::{Call, MinionId, Targeting};

use super::Result;
use crate::common::complain;

const MOST_LISTED: usize = 20;

fn names<'a>(minions: impl IntoIterator<Item = &'a MinionId>) -> String {
    let names: Vec<_> = minions.into_iter().map(MinionId::as_str).collect();
    let more = names.len().checked_sub(MOST_LISTED).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    names[..names.len().min(MOST_LISTED)].join(", ") + &more.unwrap_or_default()
}

/// Gives a bare `state.revert` its run. Gives an exit status if there is nothing to send.
pub fn name_run(
    calls: &mut [Call],
    target: &Targeting,
    follower: &mut Follower,
    watcher: &mut dyn Watcher,
) -> Result<Option<u8>> {
    let is_alone = calls.len() == 1;
    for call in calls.iter_mut().filter(|call| call.function == "state.revert") {
        let (args, kwargs) = argument::split_parsed(call.arguments.clone());
        let is_set = |name: &str| kwargs.get(name).is_some_and(|value| value.is_true());
        if args.first().is_some_and(Value::is_true) || ["run", "jid", "id", "since"].into_iter().any(is_set) {
            continue;
        }
        let Survey { latest, silent } = follower.latest_run(target, watcher)?;
        match latest {
            Latest::One(Candidate { id, request, minion, by, published, .. }) => {
                let origin = if published { String::new() } else { format!(" (on {minion}, started by {by})") };
                complain(&Audience::Record.mask(&format!("Reverting job {id}: {request}{origin}")));
                ["run", "jid", "id"].into_iter().for_each(|name| drop(kwargs.remove(name)));
                call.arguments =
                    argument::join([id.into()].into_iter().chain(args.into_iter().skip(1)).collect(), &kwargs);
            }
            Latest::Several(runs) => {
                list(&runs);
                return Ok(Some(1));
            }
            Latest::Nothing => {
                complain("Nothing to revert: the latest runs on this target, if any, have nothing to undo.");
                if is_set("hold") && is_alone {
                    let timing = kwargs.iter().filter(|(name, _)| *name == "test" || *name == "queue").collect();
                    *call = Call::new("state.hold", argument::join(Vec::new(), &timing));
                    continue;
                }
                (!silent.is_empty())
                    .then(|| complain(&format!("These minions could not be asked: {}", names(&silent))));
                return Ok(Some((!silent.is_empty()).into()));
            }
        }
    }
    Ok(None)
}

fn list(runs: &[Candidate]) {
    complain("Nothing was reverted. The newest runs are separate ones that the hosts started themselves:");
    for Candidate { minion, id, time, by, request, .. } in runs.iter().take(MOST_LISTED) {
        complain(&format!("  {minion}  {id}  {}  {by}  {request}", time.strftime("%Y-%m-%d %H:%M:%S")));
    }
    runs.get(MOST_LISTED).iter().for_each(|_| complain(&format!("  and {} more", runs.len() - MOST_LISTED)));
    let oldest = runs.last().map(|run| run.time).unwrap_or_default().strftime("%Y-%m-%dT%H:%M:%S");
    complain(&format!("Give one run's id, or since={oldest} to undo all that ran since then (UTC)."));
}

/// What the hosts' answers add up to.
#[derive(Default)]
pub struct Verdict {
    lacking: usize,
    others: usize,
    rolled_back: BTreeMap<bool, Vec<MinionId>>,
}

impl Verdict {
    pub fn note(&mut self, minion: &MinionId, returned: &Value) {
        let results = returned.get("revert").unwrap_or_else(|| returned.clone());
        let results: Vec<_> = results.as_dict().into_iter().flat_map(|results| results.values()).collect();
        let mut texts = results.iter().filter_map(|result| result.get("comment")).chain([returned.clone()]);
        match texts.any(|text| text.as_str().is_some_and(|text| text.starts_with("This host has no "))) {
            true => self.lacking += 1,
            false => self.others += 1,
        }
        let is_whole = results.iter().find_map(|result| result.get("rollback")?.get("whole")).map(|it| it.is_true());
        is_whole.into_iter().for_each(|is_whole| self.rolled_back.entry(is_whole).or_default().push(minion.clone()));
    }

    /// Whether a function that takes a run found it on no host.
    pub fn missed_all(&self, function: &str) -> bool {
        matches!(function, "state.revert" | "state.show_run" | "state.forget") && self.lacking > 0 && self.others == 0
    }

    /// One line on the hosts that failed under `revert_on_fail`.
    pub fn rollbacks(&self) -> Option<String> {
        let part = |(is_whole, minions): (&bool, &Vec<MinionId>)| {
            format!("{} back whole: {}.", if *is_whole { "Rolled" } else { "NOT rolled" }, names(minions))
        };
        Some(self.rolled_back.iter().rev().map(part).collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
    }
}
