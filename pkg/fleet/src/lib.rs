//! Sends a job to the minions that a target matches, at once or in batches, and follows it to its last return.
//!
//! It knows neither what a job does nor who is looking: all that happens goes to a [`Watcher`].

mod batch;
mod follow;
pub mod latest;
pub mod rollout;
mod send;
pub mod short_form;
pub mod undo;

use std::io;
use std::time::Duration;

pub use batch::{BatchSize, Batches};
pub use follow::{Follower, Patience};
pub use send::{Answers, Order, Pace};
use zester_wire::operator::{OperatorError, Rollout};
use zester_wire::{Jid, JobReturn, MinionId};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Master(#[from] OperatorError),
    /// The watcher could not pass on what it was told.
    #[error(transparent)]
    Watcher(#[from] io::Error),
    #[error("No minions matched the target. No command was sent, no jid was assigned.")]
    NoMatch,
    #[error("{}\nThe master has no accepted key for {}.", Self::NoMatch, .0.join(", "))]
    OnlyUnknown(Vec<String>),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

pub enum Answer {
    Returned(JobReturn),
    /// Of a function that a job calls more than once, Salt's minion returns the last result alone.
    Incomplete {
        returned: JobReturn,
        repeated: Vec<String>,
    },
    NotConnected,
    /// The target lists it, and the master has no accepted key of that name.
    Unknown,
    /// It did not answer the ping before a batch, so it never had the job.
    Unresponsive,
    NoResponse(Jid),
    /// An earlier batch failed.
    NotStarted,
}

impl Answer {
    pub fn returned(&self) -> Option<&JobReturn> {
        match self {
            Self::Returned(returned) | Self::Incomplete { returned, .. } => Some(returned),
            _ => None,
        }
    }

    /// Whether the job reached the minion, as far as anyone knows.
    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::Returned(_) | Self::Incomplete { .. } | Self::NoResponse(_))
    }

    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Returned(returned) if returned.retcode == 0 && returned.success)
    }
}

/// Hears how a job is getting on. `()` hears nothing.
pub trait Watcher {
    /// Once, however many batches there are.
    fn published(&mut self, _jid: &Jid) -> io::Result<()> {
        Ok(())
    }

    fn batch_started(&mut self, _minions: &[MinionId]) {}

    /// A line on a roll-out's next step.
    fn rollout_stepped(&mut self, _line: &str) {}

    /// Once it is rolled out or rolled back.
    fn rollout_settled(&mut self, _rollout: Rollout) {}

    fn answered(&mut self, _minion: MinionId, _answer: Answer) -> io::Result<()> {
        Ok(())
    }

    /// Several times a second.
    fn waiting(&mut self, _jid: &Jid, _returned: usize, _awaited: &mut dyn ExactSizeIterator<Item = &MinionId>) {}

    /// The job is followed again if the master is back within `patience`.
    fn lost_master(&mut self, _cause: &io::Error, _patience: Duration) {}
}

impl Watcher for () {}
