//! A job that renders a minion's tree somewhere else. What the tree would run there must not run here.

use std::cell::Cell;

use crate::{Context, Error, Result};

/// Part of each refusal.
pub const STAND_IN_REFUSAL: &str = "can run only on the minion itself";

#[derive(Default)]
struct StandIn(Cell<bool>);

impl Context {
    /// For the rest of the job.
    pub fn become_stand_in(&self) {
        self.job_memory::<StandIn>().0.set(true);
    }

    /// A minion chooses its own grains, so a command that is built from them would give it this host.
    pub fn refuse_as_stand_in(&self, what: &str) -> Result<()> {
        match self.job_memory::<StandIn>().0.get() {
            true => Err(Error::public(format_args!("{what} {STAND_IN_REFUSAL}"))),
            false => Ok(()),
        }
    }
}
