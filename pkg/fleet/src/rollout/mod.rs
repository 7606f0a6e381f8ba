//! A job in waves, with a check after each, that is taken back everywhere at the first failure.
//!
//! The master drives it, with a [`Driver`]. Anyone else only watches.

mod back;
mod forward;
mod waves;

use std::time::Duration;

pub use forward::{Driver, Ledger, check};
pub use waves::split;
use zester_wire::operator::{Notice, OperatorError, Rollout};
use zester_wire::{Jid, MinionId};

use crate::{Answer, Follower, Result, Watcher};

const GLANCE: Duration = Duration::from_millis(50);
const MOST_NAMED: usize = 10;

/// The first few, and how many more.
pub fn named<'a>(minions: impl IntoIterator<Item = &'a MinionId>) -> String {
    let names: Vec<_> = minions.into_iter().map(MinionId::as_str).collect();
    let (first, more) = names.split_at(names.len().min(MOST_NAMED));
    first.join(", ") + &if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) }
}

impl Follower {
    /// Until it is settled, through a restart of the master too. The watcher gets the returns that this connection follows.
    pub fn watch_rollout(&mut self, id: &Jid, watcher: &mut dyn Watcher) -> Result<Rollout> {
        self.adopt(id);
        let (mut told, mut returned) = (0, std::collections::BTreeSet::new());
        loop {
            self.unless_interrupted()?;
            let mut notices = Vec::new();
            let looked = self.operator.rollout(id).and_then(|rollout| {
                while let Some(notice) = self.operator.next_notice(Duration::ZERO)? {
                    notices.push(notice);
                }
                Ok(rollout)
            });
            let rollout = match looked {
                Err(OperatorError::Lost(cause)) => {
                    self.reconnect(&cause, watcher)?;
                    continue;
                }
                looked => looked?,
            };
            for notice in notices {
                let Notice::Return(answer) = notice else { continue };
                // What led up to a wave comes before its returns.
                let wave = rollout.waves.iter().position(|wave| wave.binary_search(&answer.minion).is_ok());
                let start = wave.and_then(|wave| {
                    rollout.log.iter().position(|line| line.starts_with(&format!("Wave {} ", wave + 1)))
                });
                told = tell(&rollout, told, start.map_or(0, |start| start + 1), watcher);
                if answer.jid == *id && returned.insert(answer.minion.clone()) {
                    watcher.answered(answer.minion.clone(), Answer::Returned(answer))?;
                }
            }
            told = tell(&rollout, told, rollout.log.len(), watcher);
            if rollout.stage.is_settled() {
                return Ok(rollout);
            }
            std::thread::sleep(GLANCE);
        }
    }
}

/// Passes on the log from line `told` up to `end`, and gives how much of it has been passed on.
fn tell(rollout: &Rollout, told: usize, end: usize, watcher: &mut dyn Watcher) -> usize {
    rollout.log.get(told..end).into_iter().flatten().for_each(|line| watcher.rollout_stepped(line));
    told.max(end)
}
