//! The run that a bare `state.revert` means for a whole target.
//!
//! Left to themselves, the hosts that the latest job missed or did not change would each undo an earlier, good run. So
//! their journals are asked first, and all get one id.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use zester_value::Value;
use zester_wire::{Call, Jid, MinionId, Targeting};

use crate::{Answer, Follower, Result, Watcher};

/// A clock that is off by no more than this is taken as right.
const SLACK: SignedDuration = SignedDuration::from_secs(60);

/// One host's latest run.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub minion: MinionId,
    /// Empty if the run was forgotten or could not be recorded.
    pub id: String,
    pub request: String,
    pub by: String,
    /// By our clock.
    pub time: Timestamp,
    /// A master sent it. If not, the host or someone on it started it.
    pub published: bool,
    has_undo: bool,
}

pub enum Latest {
    Nothing,
    One(Candidate),
    /// Separate runs that the hosts started themselves, the newest first.
    Several(Vec<Candidate>),
}

pub struct Survey {
    pub latest: Latest,
    /// The minions whose journals could not be asked.
    pub silent: Vec<MinionId>,
}

fn text(value: &Value, key: &str) -> String {
    value.get(key).filter(Value::is_true).map(|found| found.to_string()).unwrap_or_default()
}

impl Candidate {
    /// `ahead` is how far the host's clock is ahead of ours.
    fn read(minion: &MinionId, run: &Value, ahead: SignedDuration) -> Self {
        let [id, request, by, status] = ["id", "request", "by", "status"].map(|key| text(run, key));
        let published = run.get("published").is_none_or(|flag| flag.is_true()) && !id.is_empty();
        let time = id.parse::<Jid>().ok().and_then(|jid| jid.time()).or_else(|| text(run, "time").parse().ok());
        // A job's id is from the master's clock.
        let time = time.and_then(|time| if published { Some(time) } else { time.checked_sub(ahead).ok() });
        let has_undo = !matches!(&*status, "reverted" | "missing") && run.get("changed") != Some(0.into());
        Self { minion: minion.clone(), id, request, by, time: time.unwrap_or_default(), published, has_undo }
    }
}

/// `earlier` are the runs that some host has a later one than.
fn choose(mut candidates: Vec<Candidate>, earlier: &BTreeSet<String>) -> Latest {
    if candidates.iter().any(|run| !earlier.contains(&run.id)) {
        candidates.retain(|run| !earlier.contains(&run.id));
    }
    candidates.sort_by_key(|run| std::cmp::Reverse(run.time));
    let own = candidates.iter().take_while(|run| !run.published).count();
    candidates.truncate(own.max(1));
    match &candidates[..] {
        [only] if !only.id.is_empty() => Latest::One(only.clone()),
        several if several.iter().any(|run| run.has_undo) => Latest::Several(candidates),
        _ => Latest::Nothing,
    }
}

impl Follower {
    pub fn latest_run(&mut self, target: &Targeting, watcher: &mut dyn Watcher) -> Result<Survey> {
        let (asked_at, mut candidates, mut earlier) = (Timestamp::now(), Vec::new(), BTreeSet::new());
        let (mut unable, mut silent) = (Vec::new(), Vec::new());
        for (minion, answer) in self.poll(target.clone(), Call::new("state.latest_run", Vec::new()), watcher)? {
            match answer {
                Answer::Returned(returned) if returned.value.get("now").is_some() => {
                    let now = text(&returned.value, "now").parse().unwrap_or(asked_at);
                    let ahead = now.duration_since(now.clamp(asked_at, Timestamp::now().max(asked_at)));
                    let ahead = if ahead.abs() > SLACK { ahead } else { SignedDuration::ZERO };
                    let run = returned.value.get("run").filter(Value::is_true);
                    candidates.extend(run.map(|run| Candidate::read(&minion, &run, ahead)));
                    let ids = returned.value.get("earlier").and_then(|ids| ids.to_vec()).unwrap_or_default();
                    earlier.extend(ids.iter().map(Value::to_string));
                }
                Answer::Returned(_) => unable.push(minion),
                Answer::Unknown => {}
                _ => silent.push(minion),
            }
        }
        // The first release's minions can only list all their runs.
        let listings = (!unable.is_empty())
            .then(|| self.poll(Targeting::list(&unable), Call::new("state.runs", Vec::new()), watcher));
        for (minion, answer) in listings.transpose()?.unwrap_or_default() {
            let runs = if let Answer::Returned(returned) = answer { returned.value.to_vec() } else { None };
            let Some(runs) = runs else {
                silent.push(minion);
                continue;
            };
            candidates.extend(runs.first().map(|run| Candidate::read(&minion, run, SignedDuration::ZERO)));
            earlier.extend(runs.iter().skip(1).map(|run| text(run, "id")));
        }
        // The latest job may be what cut these off, and then the others' earlier runs are not meant.
        if let Some(minion) = silent.first()
            && let Some(record) = self.operator.latest_change(&Targeting::list(&silent))?
        {
            let functions: Vec<_> = record.job.calls.iter().map(|call| call.function.as_str()).collect();
            let run = zester_value::dict! { "id" => &record.job.jid, "request" => functions.join(", ") };
            candidates.push(Candidate::read(minion, &run.into(), SignedDuration::ZERO));
        }
        Ok(Survey { latest: choose(candidates, &earlier), silent })
    }
}

#[cfg(test)]
mod tests {
    use zester_value::dict;

    use super::*;

    /// Each run is its hour, whether a master sent it, its status, and how many hours its host's clock is ahead.
    fn chosen(runs: &[(u8, bool, &str, i64)], earlier: &[u8]) -> String {
        let id = |hour: &u8| format!("20260301{hour:02}0000000000");
        let candidate = |(hour, published, status, ahead): &(u8, bool, &str, i64)| {
            let run = dict! { "id" => id(hour), "published" => *published, "status" => *status };
            Candidate::read(&"web".parse().unwrap(), &run.into(), SignedDuration::from_hours(*ahead))
        };
        match choose(runs.iter().map(candidate).collect(), &earlier.iter().map(id).collect()) {
            Latest::Nothing => "nothing".into(),
            Latest::One(run) => run.id[8..10].into(),
            Latest::Several(runs) => format!("ask about {}", runs.len()),
        }
    }

    #[test]
    fn the_newest_run_is_taken_unless_the_hosts_started_several_themselves() {
        assert_eq!(chosen(&[(10, true, "complete", 0), (11, true, "failed", 0)], &[]), "11");
        assert_eq!(chosen(&[(10, true, "complete", 0), (11, false, "failed", 0), (9, false, "failed", 0)], &[]), "11");
        assert_eq!(chosen(&[(12, false, "failed", 0), (11, false, "complete", 0)], &[]), "ask about 2");
        assert_eq!(
            chosen(&[(12, false, "reverted", 0), (11, false, "reverted", 0), (9, true, "complete", 0)], &[]),
            "nothing"
        );
        assert_eq!(chosen(&[], &[]), "nothing");
    }

    #[test]
    fn a_wrong_clock_does_not_change_the_order() {
        assert_eq!(chosen(&[(10, true, "complete", 0), (14, false, "complete", 5)], &[]), "10");
        assert_eq!(chosen(&[(10, true, "complete", 0), (8, false, "complete", 0)], &[10]), "08");
    }
}
