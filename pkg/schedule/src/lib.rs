//! When the jobs of a `schedule` are due. It reads no clock and starts nothing: its owner does both.

mod cron;
mod entry;
mod moment;
mod slot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub use entry::{Entry, TIME_FORMAT, Task};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use slot::Slot;
use zester_value::{Dict, Value, dict};

/// The keys of a schedule that are no jobs.
pub const SHARED_KEYS: [&str; 4] = ["enabled", "skip_during_range", "skip_function", "splay"];
/// So that a clock that is set, or a host that wakes, is noticed.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Now {
    pub wall: Zoned,
    pub steady: Instant,
}

impl Now {
    pub fn read() -> Self {
        // Looking the zone up by name would keep an index of the whole zone database in an idle daemon.
        let file = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime").ok()).flatten();
        let zone = file.and_then(|zone| TimeZone::tzif("local", &zone).ok()).unwrap_or_else(TimeZone::system);
        Self { wall: Timestamp::now().to_zoned(zone), steady: Instant::now() }
    }
}

#[derive(Default)]
pub struct Schedule {
    /// An error is why the entry never runs.
    slots: BTreeMap<String, Result<Slot, String>>,
    is_enabled: bool,
    skip_function: Option<String>,
}

impl Schedule {
    /// `whens` has the times that `when` may call by name. An entry whose timing is as before keeps its place in time.
    pub fn update(&mut self, definitions: &Dict, whens: &Dict, now: &Now) {
        let mut earlier = std::mem::take(&mut self.slots);
        self.is_enabled = definitions.get("enabled") != Some(false.into());
        self.skip_function = definitions.get("skip_function").filter(Value::is_true).map(|name| name.to_string());
        for (name, definition) in definitions.iter().filter(|(name, _)| !SHARED_KEYS.iter().any(|key| name == key)) {
            let (name, definition) = (name.to_string(), definition.deep_copy());
            for shared in ["splay", "skip_during_range"] {
                if let Some(own) = definition.as_dict().filter(|own| own.get(shared).is_none_or(|it| it.is_none())) {
                    own.insert(shared, definitions.get(shared));
                }
            }
            let slot = match (Entry::parse(&definition, whens, now.wall.time_zone()), earlier.remove(&name)) {
                (Ok(entry), Some(Ok(slot))) => Ok(slot.replace(entry, now)),
                (Ok(entry), _) => Ok(Slot::new(entry, now)),
                (Err(cause), Some(Err(logged))) if cause == logged => Err(cause),
                (Err(cause), _) => {
                    tracing::error!("the scheduled job {name:?} will not run: {cause}");
                    Err(cause)
                }
            };
            self.slots.insert(name, slot);
        }
    }

    /// Brings the next turn of an entry forward, if there is one of that name.
    pub fn hasten(&mut self, name: &str, now: &Now) {
        if let Some(Ok(slot)) = self.slots.get_mut(name) {
            slot.hasten(now);
        }
    }

    /// How long until [`Self::take_due`] should be called. `None` if no entry has a turn left.
    pub fn wait(&self, now: &Now) -> Option<Duration> {
        self.slots.values().flatten().filter_map(|slot| slot.wait(now)).min().map(|wait| wait.min(LONGEST_WAIT))
    }

    /// What to start now, by the names of the entries.
    pub fn take_due(&mut self, now: &Now) -> Vec<(String, Task)> {
        let due = self.slots.iter_mut().filter_map(|(name, slot)| {
            let slot = slot.as_mut().ok()?;
            let function = match slot.take_turn(self.is_enabled, now)? {
                Ok(()) => slot.entry.task.function.clone(),
                Err(skip) => {
                    tracing::debug!("the scheduled job {name:?} skips a turn: {}", skip.reason);
                    self.skip_function.clone().filter(|_| skip.has_stand_in)?
                }
            };
            Some((name.clone(), Task { function, ..slot.entry.task.clone() }))
        });
        due.collect()
    }

    /// What an entry runs, or why it cannot.
    pub fn task(&self, name: &str) -> Result<Task, String> {
        let slot = self.slots.get(name).ok_or("the running schedule does not have it")?;
        slot.as_ref().map(|slot| slot.entry.task.clone()).map_err(Clone::clone)
    }

    /// An entry's latest and next turns under Salt's names, with times in [`TIME_FORMAT`].
    pub fn status(&self, name: &str, now: &Now) -> Dict {
        let slot = match self.slots.get(name) {
            Some(Ok(slot)) => slot,
            Some(Err(cause)) => return dict! { "_error" => cause },
            None => return Dict::new(),
        };
        let shown = |time: Timestamp| now.wall.time_zone().to_datetime(time).strftime(TIME_FORMAT).to_string();
        let next = slot.wait(now).and_then(|wait| now.wall.timestamp().checked_add(wait).ok());
        let status = dict! { "_next_fire_time" => next.map(shown) };
        status.extend(slot.last_run.map(|time| ("_last_run".into(), shown(time).into())));
        if let Some((skip, time)) = slot.last_skip {
            let skipped = dict! { "_skipped" => true, "_skip_reason" => skip.reason, "_skipped_time" => shown(time) };
            status.extend(skipped.iter());
        }
        status
    }
}
