//! A job on a few minions at a time. It keeps one id, so one `state.revert` undoes all of it.

use std::collections::VecDeque;
use std::str::FromStr;
use std::time::{Duration, Instant};

use zester_wire::operator::Publish;
use zester_wire::{MinionId, Targeting};

use crate::{Answer, Follower, Result, Watcher};

#[derive(Debug, Clone, Copy)]
pub struct Batches {
    pub size: BatchSize,
    /// How long a place stays empty after its minion has returned.
    pub wait: Option<Duration>,
    /// Start no further minion once one has failed.
    pub failhard: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum BatchSize {
    Count(usize),
    Percent(f64),
}

impl FromStr for BatchSize {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let size = match text.strip_suffix('%') {
            Some(share) => share.parse().ok().filter(|share| *share > 0.0).map(Self::Percent),
            None => text.parse().ok().filter(|count| *count > 0).map(Self::Count),
        };
        size.ok_or("it must be a number above 0, or a percentage such as 25%")
    }
}

impl std::fmt::Display for BatchSize {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Count(count) => write!(out, "{count}"),
            Self::Percent(share) => write!(out, "{share}%"),
        }
    }
}

impl BatchSize {
    pub(crate) fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(share) => ((total as f64 * share / 100.0) as usize).max(1),
        }
    }
}

impl Follower {
    pub(crate) fn run_batches(
        &mut self,
        job: &Publish,
        batches: Batches,
        minions: Vec<MinionId>,
        watcher: &mut dyn Watcher,
    ) -> Result<()> {
        let (size, mut queue) = (batches.size.of(minions.len()), VecDeque::from(minions));
        // When each place that a minion has left may be taken again.
        let mut resting: VecDeque<Instant> = VecDeque::new();
        while !queue.is_empty() || self.outstanding() > 0 {
            resting.retain(|free_at| *free_at > Instant::now() && !queue.is_empty());
            let free = size.saturating_sub(self.outstanding() + resting.len()).min(queue.len());
            if free > 0 {
                let (next, is_first): (Vec<_>, _) = (queue.drain(..free).collect(), self.jid().is_none());
                let jid = self.publish(Publish { target: Targeting::list(&next), ..job.clone() })?;
                if is_first {
                    watcher.published(&jid)?;
                }
                watcher.batch_started(&next);
            }
            let Some((minion, answer)) = self.next_answer(resting.front().copied(), watcher)? else { continue };
            let must_stop = batches.failhard && answer.is_failure();
            watcher.answered(minion, answer)?;
            resting.extend(batches.wait.map(|wait| Instant::now() + wait));
            if must_stop {
                queue.drain(..).try_for_each(|minion| watcher.answered(minion, Answer::NotStarted))?;
            }
        }
        Ok(())
    }
}
