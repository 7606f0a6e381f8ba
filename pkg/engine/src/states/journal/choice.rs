//! Which runs a revert takes.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use zester_host::undo::{Dependence, History, RevertOptions, Run, Status};
use zester_state::prelude::*;

use super::past::{self, Absence};

const MOST_NAMED: usize = 5;

#[derive(Default)]
pub struct Choice {
    /// What the results that speak of the whole revert are named after.
    pub name: String,
    /// The newest first.
    pub runs: Vec<History>,
    /// What to say after those are undone, and whether it is a success.
    pub remark: Option<(bool, String)>,
}

impl Choice {
    fn say(name: &str, succeeded: bool, remark: String) -> Self {
        Self { name: name.to_owned(), runs: Vec::new(), remark: Some((succeeded, remark)) }
    }

    fn absent(name: &str, Absence { text, is_usual }: Absence) -> Self {
        Self::say(name, is_usual, text)
    }

    /// It fails before any change.
    pub fn is_refusal(&self) -> bool {
        self.runs.is_empty() && matches!(self.remark, Some((false, _)))
    }

    /// Without an id only the latest run is considered, so that repeating the command never goes further back.
    pub fn one(cx: &Context, id: Option<&str>) -> Result<Self> {
        let runs = past::runs(cx)?;
        let before = |position: usize| match runs.get(position) {
            Some(Run { id, .. }) => format!(" The run before it is {id}: `state.revert {id}` undoes that."),
            None => String::new(),
        };
        if id.is_none() && cx.host.journal().is_some_and(|journal| journal.latest_missing_since().is_some()) {
            let why = "The latest run was forgotten or could not be recorded, so there is nothing to undo.";
            return Ok(Self::say("latest", true, format!("{why}{}", before(0))));
        }
        let Some(id) = id.or(runs.first().map(|run| run.id.as_str())) else {
            return Ok(Self::say("latest", true, "No run is in the journal, so there is nothing to undo.".into()));
        };
        let Some(position) = runs.iter().rposition(|run| run.id == id) else {
            return Ok(Self::absent(id, Absence::of_run(cx, id)));
        };
        let histories =
            match runs.iter().filter(|run| run.id == id).map(History::read).collect::<zester_host::Result<Vec<_>>>() {
                Ok(histories) => histories,
                Err(error) => {
                    return Ok(Self::say(
                        id,
                        false,
                        format!("Run {id} cannot be undone, and nothing was changed: {error}"),
                    ));
                }
            };
        let why = match &histories[..] {
            all if all.iter().any(is_undoable) => {
                return Ok(Self {
                    name: id.to_owned(),
                    runs: histories.into_iter().filter(is_undoable).collect(),
                    remark: None,
                });
            }
            all if all.iter().any(History::has_changes) => "is already reverted",
            all if all.iter().all(|history| history.tally().changed == 0) => "changed nothing",
            _ => "recorded no change",
        };
        Ok(Self::say(id, true, format!("Run {id} {why}, so there is nothing to undo.{}", before(position + 1))))
    }

    /// Every run back to this id or time, as far as none between is damaged or gone.
    pub fn since(cx: &Context, start: &str) -> Result<Self> {
        let runs = past::runs(cx)?;
        let first = runs.iter().rfind(|run| run.id == start).map(|run| run.sequence);
        let time = match (first, moment(start, Timestamp::now())) {
            (Some(_), _) => None,
            _ if start.bytes().all(|byte| byte.is_ascii_digit()) => {
                return Ok(Self::absent(start, Absence::of_run(cx, start)));
            }
            (None, Some(time)) => Some(time),
            (None, None) => fail!(
                "'since' must be a run's id, a time in UTC such as 2026-03-01T22:15, or an age such as 90m or '2 hours'"
            ),
        };
        let is_within = |sequence, at: Option<Timestamp>| match time {
            Some(time) => at.is_none_or(|at| at.as_second() >= time.as_second()),
            None => Some(sequence) >= first,
        };
        let lost = past::gone(cx)
            .into_iter()
            .filter(|run| run.held_undo && is_within(run.sequence, run.written.try_into().ok()));
        let lost = lost.max_by_key(|run| run.sequence);
        let mut obstacle = lost.as_ref().map(|run| format!("run {} was {}", run.id, run.fate.word()));
        let mut chosen = Vec::new();
        for run in runs.iter().take_while(|run| lost.as_ref().is_none_or(|lost| run.sequence > lost.sequence)) {
            match History::read(run) {
                Ok(history) if is_within(run.sequence, history.time.parse().ok()) => chosen.push(history),
                Err(error) if is_within(run.sequence, run.written().and_then(|at| at.try_into().ok())) => {
                    obstacle = Some(format!("run {} cannot be read: {error}", run.id));
                    break;
                }
                _ => {
                    obstacle = None;
                    break;
                }
            }
        }
        chosen.retain(is_undoable);
        let start = time.map_or_else(|| start.to_owned(), |time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
        let remark = match obstacle {
            Some(why) => Some((false, format!("The revert goes no further back, since {why}."))),
            None => chosen.is_empty().then(|| (true, format!("No run since {start} has anything to undo."))),
        };
        Ok(Self { name: start, runs: chosen, remark })
    }

    /// Refuses a glob that selects no step, and what newer runs have built on.
    pub fn checked(self, cx: &Context, options: &RevertOptions) -> Result<Self> {
        let (Some(oldest), name) = (self.runs.last(), &self.name) else { return Ok(self) };
        let oldest = &oldest.run.id;
        if let Some(only) = &options.only
            && !self.runs.iter().flat_map(History::steps).any(|step| options.selects(step))
        {
            let what = format_args!("change in run {oldest} whose ID or name matches '{only}'");
            return Ok(Self::absent(name, Absence::of(cx, what)));
        }
        let newer = if options.force { Vec::new() } else { cx.host.built_on(&self.runs, options)? };
        if newer.is_empty() {
            return Ok(self);
        }
        let line = |Dependence { run, request, on }: &Dependence| match on {
            Some(on) => format!("Run {run} ({request}) has built on it: {} {}", on.sort.word(), on.name),
            None => format!("Run {run} ({request}) has built on it"),
        };
        let mut lines = vec![format!("Run {oldest} was not undone, and nothing was changed.")];
        lines.extend(newer.iter().take(MOST_NAMED).map(line));
        lines.extend(
            newer.get(MOST_NAMED..).filter(|it| !it.is_empty()).map(|more| format!("So have {} more", more.len())),
        );
        lines.push(format!(
            "`state.revert since={oldest}` undoes it with every later run. `force=True` undoes it alone."
        ));
        Ok(Self::say(name, false, lines.join("\n")))
    }
}

fn is_undoable(history: &History) -> bool {
    history.has_changes() && history.status() != Status::Reverted
}

/// A time with no offset is in UTC, as the journal's are.
fn moment(text: &str, now: Timestamp) -> Option<Timestamp> {
    let civil = || text.parse::<DateTime>().ok()?.to_zoned(TimeZone::UTC).ok();
    let ago = || now.to_zoned(TimeZone::UTC).checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    text.parse().ok().or_else(|| civil().or_else(ago).map(|time| time.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_time_in_utc_or_an_age() {
        let now = "2026-03-02T12:00:00Z".parse().unwrap();
        for (given, wanted) in [
            ("2026-03-01", Some("2026-03-01T00:00:00Z")),
            ("2026-03-01 22:15", Some("2026-03-01T22:15:00Z")),
            ("2026-03-01T22:15+02:00", Some("2026-03-01T20:15:00Z")),
            ("90m", Some("2026-03-02T10:30:00Z")),
            ("2 days ago", Some("2026-02-28T12:00:00Z")),
            ("22:15", None),
            ("lately", None),
        ] {
            assert_eq!(moment(given, now).map(|time| time.to_string()).as_deref(), wanted, "{given}");
        }
    }
}
