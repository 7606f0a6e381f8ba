//! One entry's place in time.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp, Zoned};

use crate::Now;
use crate::entry::{Entry, Timing};

const SECOND: Duration = Duration::from_secs(1);
/// A time of day that a suspend or a jump of the clock has left further behind than this is not made up for.
const MOST_OVERDUE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy)]
struct Turn {
    planned: Timestamp,
    /// With the splay.
    due: Timestamp,
    /// Where it is set, it counts in place of `due`, so that setting the clock leaves intervals alone.
    steady: Option<Instant>,
}

/// Why a turn did not run, in Salt's words.
#[derive(Clone, Copy, PartialEq)]
pub struct Skip {
    pub reason: &'static str,
    /// The schedule's `skip_function` runs in its place.
    pub has_stand_in: bool,
}

pub struct Slot {
    pub entry: Entry,
    turn: Option<Turn>,
    /// The end of a `skip_during_range` that cost a turn.
    making_up: Option<Timestamp>,
    /// The `run_explicit` times up to here are dealt with.
    looked: Timestamp,
    pub last_run: Option<Timestamp>,
    pub last_skip: Option<(Skip, Timestamp)>,
}

fn until(time: Timestamp, now: &Now) -> Duration {
    time.duration_since(now.wall.timestamp()).try_into().unwrap_or_default()
}

impl Slot {
    pub fn new(entry: Entry, now: &Now) -> Self {
        let looked = now.wall.timestamp();
        let mut slot = Self { entry, turn: None, making_up: None, looked, last_run: None, last_skip: None };
        match slot.entry.run_on_start {
            true => slot.plan(Some(looked), true, now),
            false => slot.plan_next(now),
        }
        slot
    }

    /// A change that leaves the timing alone does not move the next turn.
    pub fn replace(self, entry: Entry, now: &Now) -> Self {
        if (&entry.timing, &entry.splay, &entry.range) == (&self.entry.timing, &self.entry.splay, &self.entry.range) {
            let looked = if entry.added_times == self.entry.added_times { self.looked } else { now.wall.timestamp() };
            Self { entry, looked, ..self }
        } else {
            Self { last_run: self.last_run, ..Self::new(entry, now) }
        }
    }

    fn plan(&mut self, planned: Option<Timestamp>, is_steady: bool, now: &Now) {
        let splay =
            Duration::from_millis(fastrand::u64(self.entry.splay.start() * 1000..=self.entry.splay.end() * 1000));
        self.turn = planned.and_then(|planned| {
            let due = planned.checked_add(splay).ok()?;
            Some(Turn { planned, due, steady: now.steady.checked_add(until(due, now)).filter(|_| is_steady) })
        });
    }

    fn plan_next(&mut self, now: &Now) {
        self.plan(self.entry.timing.next_after(&now.wall), matches!(self.entry.timing, Timing::Every(_)), now);
    }

    pub fn hasten(&mut self, now: &Now) {
        let time = now.wall.timestamp();
        self.turn = Some(Turn { planned: time, due: time, steady: Some(now.steady) });
    }

    fn turn_wait(&self, now: &Now) -> Option<Duration> {
        let turn = self.turn?;
        Some(turn.steady.map_or_else(|| until(turn.due, now), |due| due.saturating_duration_since(now.steady)))
    }

    fn next_extra(&self) -> Option<Timestamp> {
        self.entry.added_times.iter().copied().filter(|time| *time > self.looked).chain(self.making_up).min()
    }

    pub fn wait(&self, now: &Now) -> Option<Duration> {
        self.turn_wait(now).into_iter().chain(self.next_extra().map(|time| until(time, now))).min()
    }

    /// `None` if nothing is due.
    pub fn take_turn(&mut self, is_enabled: bool, now: &Now) -> Option<Result<(), Skip>> {
        let time = now.wall.timestamp();
        let is_extra = self.next_extra().is_some_and(|extra| extra <= time);
        let turn = self.turn.filter(|_| self.turn_wait(now) == Some(Duration::ZERO));
        if !is_extra && turn.is_none() {
            return None;
        }
        (self.looked, self.making_up) = (time, self.making_up.filter(|end| *end > time));
        if turn.is_some() {
            self.plan_next(now);
        }
        let verdict = match turn {
            _ if !(is_enabled && self.entry.enabled) => Err(Skip { reason: "disabled", has_stand_in: false }),
            Some(turn) if !is_extra => self.check_limits(turn, &now.wall).and_then(|()| self.check_windows(turn, now)),
            _ => Ok(()),
        };
        self.last_skip = verdict.err().map(|skip| (skip, time));
        self.last_run = verdict.map_or(self.last_run, |()| Some(time));
        Some(verdict)
    }

    fn check_limits(&self, turn: Turn, now: &Zoned) -> Result<(), Skip> {
        let (Entry { until, after, timing, .. }, time) = (&self.entry, now.timestamp());
        let is_dated = turn.steady.is_none() && matches!(timing, Timing::When(_) | Timing::Once(_));
        let reason = if until.as_ref().and_then(|until| until.read_at(now)).is_some_and(|until| until <= time) {
            "until_passed"
        } else if after.as_ref().and_then(|after| after.read_at(now)).is_some_and(|after| after >= time) {
            "after_not_passed"
        } else if is_dated && time.duration_since(turn.due) > MOST_OVERDUE {
            "missed"
        } else {
            return Ok(());
        };
        Err(Skip { reason, has_stand_in: false })
    }

    fn check_windows(&mut self, turn: Turn, now: &Now) -> Result<(), Skip> {
        let just_after = |end: Timestamp| end.checked_add(SECOND).ok();
        let closed = self.entry.range.as_ref().and_then(|(range, is_inverted)| match range.open_until(&now.wall) {
            Some(end) if *is_inverted => Some((just_after(end), Skip { reason: "in_skip_range", has_stand_in: false })),
            None if !is_inverted => {
                Some((range.start.next_after(&now.wall), Skip { reason: "not_in_range", has_stand_in: true }))
            }
            _ => None,
        });
        if let Some((opening, skip)) = closed {
            // An interval of a day would otherwise miss the same window every day.
            if matches!(self.entry.timing, Timing::Every(_)) {
                self.plan(opening, false, now);
            }
            return Err(skip);
        }
        if let Some(end) = self.entry.skip_range.as_ref().and_then(|range| range.open_until(&now.wall)) {
            self.making_up = just_after(end).filter(|_| self.entry.run_after_skip_range);
            return Err(Skip { reason: "in_skip_range", has_stand_in: true });
        }
        let names_turn = |time: &Timestamp| {
            [turn.planned, turn.due].iter().any(|it| it.duration_since(*time).unsigned_abs() <= SECOND)
        };
        match self.entry.skipped_times.iter().any(names_turn) {
            true => Err(Skip { reason: "skip_explicit", has_stand_in: true }),
            false => Ok(()),
        }
    }
}
