//! A job on a few minions at a time. It keeps one id, so one `state.revert` undoes all of it.

use std::collections::VecDeque;
use std::str::FromStr;
use std::time::Instant;

use zester_wire::{Call, MinionId, Targeting};

use crate::follow::{Answer, Follower};
use crate::report::Report;
use crate::{Arguments, Result};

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

impl BatchSize {
    fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(share) => ((total as f64 * share / 100.0) as usize).max(1),
        }
    }
}

pub fn run(
    arguments: &Arguments,
    size: BatchSize,
    minions: Vec<MinionId>,
    calls: &[Call],
    follower: &mut Follower,
    report: &mut Report,
) -> Result<()> {
    let (size, mut queue) = (size.of(minions.len()), VecDeque::from(minions));
    // When each place that a minion has left may be taken again.
    let mut resting: VecDeque<Instant> = VecDeque::new();
    while !queue.is_empty() || follower.outstanding() > 0 {
        resting.retain(|free_at| *free_at > Instant::now() && !queue.is_empty());
        let free = size.saturating_sub(follower.outstanding() + resting.len()).min(queue.len());
        if free > 0 {
            let (next, is_first): (Vec<_>, _) = (queue.drain(..free).collect(), follower.jid.is_none());
            let jid = follower.publish(arguments.publish(Targeting::list(&next), calls.to_vec()))?;
            follower.progress.clear();
            if is_first {
                report.announce(&jid);
            }
            tell!("Executing run on {}\n", next.iter().map(MinionId::as_str).collect::<Vec<_>>().join(", "));
        }
        let Some((minion, answer)) = follower.next_answer(resting.front().copied())? else { continue };
        let must_stop = arguments.failhard && answer.is_failure();
        report.show(minion, answer, follower)?;
        resting.extend(arguments.batch_wait.map(|wait| Instant::now() + wait));
        if must_stop {
            queue.drain(..).try_for_each(|minion| report.show(minion, Answer::NotStarted, follower))?;
        }
    }
    Ok(())
}
