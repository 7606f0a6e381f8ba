//! Which of the matching minions get a job, and when.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;

use zester_value::{Dict, dict};
use zester_wire::operator::{Publish, Rollout, RolloutPlan};
use zester_wire::{Call, Jid, MinionId, Targeting};

use crate::{Answer, Batches, Error, Follower, Result, Watcher};

pub struct Order {
    pub job: Publish,
    /// Only this many of the matching minions, chosen at random.
    pub subset: Option<NonZeroUsize>,
    pub pace: Pace,
}

pub enum Pace {
    AtOnce,
    /// At once, and no return is waited for.
    Detached,
    InBatches(Batches),
    /// By the master, which goes on whether or not it is watched.
    InWaves {
        plan: RolloutPlan,
        is_watched: bool,
    },
}

impl From<Publish> for Order {
    fn from(job: Publish) -> Self {
        Self { job, subset: None, pace: Pace::AtOnce }
    }
}

/// All that came of a job.
#[derive(Default)]
pub struct Answers {
    /// `None` if nothing was sent.
    pub jid: Option<Jid>,
    pub by_minion: BTreeMap<MinionId, Answer>,
    pub rollout: Option<Rollout>,
}

impl Answers {
    /// Each minion's value, or as in Salt false for one that gave none.
    pub fn values(&self) -> Dict {
        let value = |answer: &Answer| answer.returned().map_or(false.into(), |returned| returned.value.clone());
        self.by_minion.iter().map(|(minion, answer)| (minion, value(answer))).collect()
    }

    /// Each minion's return as Salt's client describes it in full.
    pub fn described(&self) -> Dict {
        let described = |answer: &Answer| {
            let Some(returned) = answer.returned() else { return dict! { "failed" => true } };
            let described = dict! { "ret" => &returned.value, "retcode" => returned.retcode, "jid" => &returned.jid };
            described.extend(returned.outputter.as_ref().map(|name| ("out".into(), name.into())));
            described
        };
        self.by_minion.iter().map(|(minion, answer)| (minion, described(answer))).collect()
    }
}

impl Watcher for Answers {
    fn published(&mut self, jid: &Jid) -> io::Result<()> {
        self.jid = Some(jid.clone());
        Ok(())
    }

    fn rollout_settled(&mut self, rollout: Rollout) {
        self.rollout = Some(rollout);
    }

    fn answered(&mut self, minion: MinionId, answer: Answer) -> io::Result<()> {
        self.by_minion.insert(minion, answer);
        Ok(())
    }
}

impl Follower {
    /// Sends a job and waits for its end. A target that matches nothing gives no answers.
    pub fn gather(&mut self, order: Order) -> Result<Answers> {
        let mut answers = Answers::default();
        let sent = self.send(order, &mut answers);
        self.forget_job();
        match sent {
            Ok(()) | Err(Error::NoMatch | Error::OnlyUnknown(_)) => Ok(answers),
            Err(error) => Err(error),
        }
    }

    pub fn send(&mut self, Order { mut job, subset, pace }: Order, watcher: &mut dyn Watcher) -> Result<()> {
        if let Pace::InWaves { plan, is_watched } = pace {
            let id = self.operator.roll_out(job, plan)?;
            self.adopt(&id);
            watcher.published(&id)?;
            return if is_watched {
                self.watch_rollout(&id, watcher).map(|it| watcher.rollout_settled(it))
            } else {
                Ok(())
            };
        }
        // Only the minions themselves know for certain whether they match, so they are asked before any is listed.
        if subset.is_some() || matches!(pace, Pace::InBatches(_)) {
            self.operator.vet(job.clone())?;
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
