//! Jobs that the minion starts by itself.

mod cron;
mod entry;

use std::collections::BTreeMap;
use std::time::Duration;

pub use entry::Entry;
use tokio::time::Instant;
use zester_value::{Dict, Value};

/// The entry that sends the `mine_functions`.
pub const MINE_UPDATE: &str = "__mine_interval";

struct Slot {
    definition: Value,
    /// `None` for a definition that is invalid or disabled.
    entry: Option<Entry>,
    due: Option<Instant>,
}

#[derive(Default)]
pub struct Schedule(BTreeMap<String, Slot>);

fn after(wait: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(wait?)
}

impl Schedule {
    /// An entry that has not changed keeps its place in time.
    pub fn update(&mut self, definitions: &Dict) {
        let mut earlier = std::mem::take(&mut self.0);
        if definitions.get("enabled") == Some(false.into()) {
            return;
        }
        for (name, definition) in definitions.iter().filter(|(name, _)| *name != "enabled") {
            let name = name.to_string();
            let slot = earlier.remove(&name).filter(|slot| slot.definition == definition).unwrap_or_else(|| {
                let entry = Entry::parse(&definition);
                let entry =
                    entry.inspect_err(|cause| tracing::error!("the scheduled job {name:?} will not run: {cause}"));
                let entry = entry.ok().filter(|entry| entry.enabled);
                Slot { due: after(entry.as_ref().and_then(Entry::first_wait)), entry, definition }
            });
            self.0.insert(name, slot);
        }
    }

    /// Brings the next run of an entry forward, if there is one of that name.
    pub fn hasten(&mut self, name: &str) {
        if let Some(slot) = self.0.get_mut(name).filter(|slot| slot.entry.is_some()) {
            slot.due = Some(Instant::now());
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.values().filter_map(|slot| slot.due).min()
    }

    pub fn start_due(&mut self, mut start: impl FnMut(&str, &Entry)) {
        for (name, slot) in &mut self.0 {
            if let Some(entry) = slot.entry.as_ref().filter(|_| slot.due.is_some_and(|due| due <= Instant::now())) {
                slot.due = after(entry.next_wait());
                start(name, entry);
            }
        }
    }
}
