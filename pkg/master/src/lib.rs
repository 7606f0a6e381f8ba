//! The master: it admits minions, publishes jobs, keeps their returns, serves files, pillar and the mine, and reacts to
//! events. It renders nothing itself.

#![expect(clippy::disallowed_methods, reason = "the daemon keeps stores and starts processes of its own")]

mod abilities;
mod access;
pub mod account;
mod allowance;
mod autosign;
mod bus;
mod cluster;
mod commands;
mod daemon;
mod database;
mod error;
mod event;
mod jobs;
mod key_changes;
pub mod keys;
mod metrics;
mod net;
mod pillar_cache;
mod presence;
mod publisher;
mod reactor;
mod replay;
mod requests;
mod rollouts;
mod roster;
mod runs;
mod schedule;
mod sign_in;
mod store;
mod targeting;
mod workers;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use daemon::serve;
pub use error::{Error, Result};
pub use store::migrate;
use zester_config::MasterSettings;
use zester_wire::server::MasterKey;

/// What every connection shares.
struct Master {
    settings: MasterSettings,
    key: MasterKey,
    roster: roster::Roster,
    lanes: sign_in::Lanes,
    gate: Arc<net::Gate>,
    publisher: publisher::Publisher,
    jobs: jobs::Jobs,
    store: store::Store,
    /// `None` without a shared database.
    cluster: Option<Arc<cluster::Cluster>>,
    files: requests::files::FileServer,
    pillar_cache: Option<Arc<pillar_cache::PillarCache>>,
    workers: workers::Workers,
    access: access::Access,
    rollouts: rollouts::Rollouts,
    bus: bus::Bus,
    hooks: Mutex<allowance::Allowance>,
    metrics: metrics::Counters,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Deeply nested data is walked by recursion. Only the pages that are used take memory.
const STACK: usize = 64 << 20;

fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    Ok(std::thread::Builder::new().name(name.into()).stack_size(STACK).spawn(work).map(drop)?)
}

impl Master {
    /// Runs `work` away from the threads that serve connections.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let master = self.clone();
        tokio::task::spawn_blocking(move || work(&master)).await?
    }
}
