//! Taking a roll-out back. Nothing stops this, not even a record that cannot be saved.

use std::time::Duration;

use zester_wire::operator::{Publish, Stage};
use zester_wire::{Call, MinionId, Targeting};

use super::{Driver, Ledger, named};
use crate::undo::{Manner, Undone};
use crate::{Follower, Result};

const BETWEEN_TRIES: Duration = Duration::from_secs(1);

impl<L: Ledger> Driver<L> {
    pub(super) fn note(&mut self, stage: Stage, line: String) {
        if let Err(cause) = self.step(stage, Some(line).filter(|line| !line.is_empty())) {
            tracing::error!(id = %self.rollout.id, "a roll-out's record is not saved: {cause}");
        }
    }

    pub(super) fn go_back(&mut self) {
        while !self.rollout.stage.is_over() && self.ledger.is_in_charge() {
            match self.revert_whoever_answers() {
                Ok(_) if self.rollout.changed.is_empty() => return self.note(Stage::RolledBack, String::new()),
                Ok(false) if self.rollout.stage != Stage::Waiting => self.note(Stage::Waiting, String::new()),
                Ok(_) => {}
                Err(error) => tracing::error!(id = %self.rollout.id, "a roll-out cannot be reverted yet: {error}"),
            }
            std::thread::sleep(BETWEEN_TRIES);
        }
    }

    /// The newest wave first. Says whether a host is still running the job.
    fn revert_whoever_answers(&mut self) -> Result<bool> {
        let mut follower = Follower::new(self.ledger.connect()?, self.patience);
        let presence = follower.operator.presence()?;
        let is_in = |hosts: &[MinionId], host: &MinionId| hosts.binary_search(host).is_ok();
        let gone = self
            .rollout
            .changed
            .extract_if(.., |host| !is_in(&presence.connected, host) && !is_in(&presence.absent, host));
        self.rollout.left.extend(gone.map(|host| format!("{host}, whose key is gone")));
        let is_busy = self.ask_the_silent(&mut follower, &presence.connected)?;
        for wave in self.rollout.waves.clone().iter().rev() {
            let is_ready = |host: &&MinionId| {
                is_in(wave, host) && is_in(&presence.connected, host) && !is_in(&self.rollout.silent, host)
            };
            let hosts: Vec<_> = self.rollout.changed.iter().rev().filter(is_ready).cloned().collect();
            hosts.chunks(self.width().max(1)).try_for_each(|hosts| self.revert(&mut follower, hosts))?;
        }
        Ok(is_busy)
    }

    /// A revert could overtake a job that a stalled minion has yet to start, so such a host first has to say that it has none.
    fn ask_the_silent(&mut self, follower: &mut Follower, connected: &[MinionId]) -> Result<bool> {
        let hosts: Vec<_> = self.rollout.silent.iter().filter(|host| connected.binary_search(host).is_ok()).collect();
        if hosts.is_empty() {
            return Ok(false);
        }
        let question = Call::new("saltutil.find_job", vec![(&self.rollout.id).into()]);
        let answers = follower.gather(Publish::new(Targeting::list(hosts), vec![question]).into())?.by_minion;
        let runs_it = |host: &MinionId| Some(!answers.get(host)?.returned()?.value.as_dict()?.is_empty());
        self.rollout.silent.retain(|host| runs_it(host) != Some(false));
        Ok(self.rollout.silent.iter().any(|host| runs_it(host) == Some(true)))
    }

    fn revert(&mut self, follower: &mut Follower, hosts: &[MinionId]) -> Result<()> {
        // A check may have built on the run, and would then keep it from being undone.
        let mut reached = hosts.to_vec();
        for check in self.rollout.checks.iter().rev() {
            let undone = follower.undo(check, &reached, Manner::default())?;
            reached.retain(|host| undone.get(host) != Some(&Undone::Unreachable));
        }
        let mut undone = follower.undo(&self.rollout.id, &reached, Manner::default())?;
        undone.retain(|_, undone| *undone != Undone::Unreachable);
        self.rollout.changed.retain(|host| !undone.contains_key(host));
        for (host, undone) in &undone {
            self.rollout.left.extend(match undone {
                Undone::Done { stays, .. } if !stays.is_empty() => {
                    Some(format!("{host}: {} (not revertible)", stays.join(", ")))
                }
                Undone::Failed(steps) => Some(format!("{host}: {}", steps.join(", ").replace('\n', " "))),
                Undone::Unable => Some(format!("{host}, which keeps no journal")),
                _ => None,
            });
        }
        if !undone.is_empty() {
            self.note(self.rollout.stage, format!("Reverting is done on {}", named(undone.keys())));
        }
        Ok(())
    }
}
