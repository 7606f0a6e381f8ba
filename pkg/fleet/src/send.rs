//! Which of the matching minions get a job, and when.

use std::num::NonZeroUsize;

use zester_wire::operator::Publish;
use zester_wire::{Call, MinionId, Targeting};

use crate::{Answer, Batches, Follower, Result, Watcher};

pub struct Order {
    pub job: Publish,
    /// Only this many of the matching minions, chosen at random.
    pub subset: Option<NonZeroUsize>,
    pub pace: Pace,
}

#[derive(Clone, Copy)]
pub enum Pace {
    AtOnce,
    /// At once, and no return is waited for.
    Detached,
    InBatches(Batches),
}

impl Follower {
    pub fn send(&mut self, Order { mut job, subset, pace }: Order, watcher: &mut dyn Watcher) -> Result<()> {
        // Only the minions themselves know for certain whether they match, so they are asked before any is listed.
        if subset.is_some() || matches!(pace, Pace::InBatches(_)) {
            let minions = self.roll_call(job.target.clone(), subset, watcher)?;
            if minions.is_empty() {
                return Ok(());
            }
            if let Pace::InBatches(batches) = pace {
                return self.run_batches(&job, batches, minions, watcher);
            }
            job.target = Targeting::list(&minions);
        }
        watcher.published(&self.publish(job)?)?;
        if let Pace::Detached = pace {
            self.stop_waiting();
        }
        while let Some((minion, answer)) = self.next_answer(None, watcher)? {
            watcher.answered(minion, answer)?;
        }
        Ok(())
    }

    /// The minions of `target` that answer a ping. The others are reported, unless a subset can do without them.
    fn roll_call(
        &mut self,
        target: Targeting,
        subset: Option<NonZeroUsize>,
        watcher: &mut dyn Watcher,
    ) -> Result<Vec<MinionId>> {
        let (mut present, mut silent) = (Vec::new(), Vec::new());
        for (minion, answer) in self.poll(target, Call::new("test.ping", Vec::new()), watcher)? {
            match answer {
                Answer::Returned(_) => present.push(minion),
                Answer::NoResponse(_) => silent.push((minion, Answer::Unresponsive)),
                Answer::Unknown => watcher.answered(minion, answer)?,
                other => silent.push((minion, other)),
            }
        }
        if let Some(size) = subset.filter(|_| !present.is_empty()) {
            return Ok(fastrand::choose_multiple(present, size.get()));
        }
        silent.into_iter().try_for_each(|(minion, answer)| watcher.answered(minion, answer))?;
        Ok(present)
    }
}
