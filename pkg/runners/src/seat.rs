//! The master that this process works for.

use std::cell::RefCell;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use zester_config::MasterSettings;
use zester_fleet::{Follower, Patience};
use zester_state::prelude::*;
use zester_wire::operator::{Behalf, Operator};

/// So that adding it to the present time cannot overflow.
pub const LONGEST_TIMEOUT: Duration = Duration::from_secs(1 << 32);
/// It is the process's, and not a job's, since an undo has no job to ask.
static SEAT: RwLock<Option<Arc<Seat>>> = RwLock::new(None);

pub struct Seat {
    pub settings: MasterSettings,
    pub behalf: Option<Behalf>,
}

/// In a job's memory: the function whose returns, by minion, the runner gives.
#[derive(Default)]
pub struct ShownAs(pub RefCell<Option<String>>);

impl Seat {
    /// From now on, this process is part of that master.
    pub fn take(self) {
        *SEAT.write().unwrap_or_else(PoisonError::into_inner) = Some(self.into());
    }

    pub fn of(cx: &Context) -> Result<Arc<Self>> {
        Self::beside(&cx.settings.config_dir)
    }

    /// Outside the master, it is the one on this host.
    pub(crate) fn beside(config_dir: &Path) -> Result<Arc<Self>> {
        if let Some(seat) = &*SEAT.read().unwrap_or_else(PoisonError::into_inner) {
            return Ok(seat.clone());
        }
        let dir = Some(config_dir).filter(|dir| dir.join("master").exists() || dir.join("master.d").exists());
        Ok(Self { settings: MasterSettings::load_for_operator(dir)?, behalf: None }.into())
    }

    pub fn operator(&self) -> Result<Operator> {
        let mut operator = Operator::connect(&self.settings.sock_dir)?;
        self.behalf.iter().try_for_each(|behalf| operator.act_for(behalf.clone()))?;
        Ok(operator)
    }

    /// It waits for a minion for as long as that says it is working.
    pub fn follower(&self, timeout: Option<Duration>) -> Result<Follower> {
        self.follower_with(timeout, self.settings.gather_job_timeout)
    }

    pub(crate) fn follower_with(&self, timeout: Option<Duration>, gather_timeout: Duration) -> Result<Follower> {
        let timeout = timeout.map_or(self.settings.timeout, |timeout| timeout.min(LONGEST_TIMEOUT));
        Ok(Follower::new(self.operator()?, Patience { timeout, gather_timeout }))
    }
}

/// For a runner that only reads.
pub(crate) fn master(cx: &Context) -> Result<Operator> {
    Seat::of(cx)?.operator()
}

/// For one that changes something, which a preview does not allow.
pub(crate) fn master_to_change(cx: &Scope) -> Result<Operator> {
    cx.writer()?;
    master(cx)
}
