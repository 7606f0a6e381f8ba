//! The REST API, with the routes and settings of Salt's `rest_cherrypy`.
//!
//! It decides nothing: each request's credentials go to the master, which checks them and the rights.

mod clients;
mod door;
mod events;
mod exchange;
mod routes;

use std::io;
use std::sync::Arc;

pub use door::Door;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use zester_config::{ApiSettings, MasterSettings};
use zester_wire::operator::{Credentials, Operator};

use crate::exchange::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot use {path} for TLS: {cause}")]
    Tls { path: String, cause: String },
    #[error("`{0}` is a path of the API's own, or is not a plain path")]
    Path(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

struct Api {
    settings: ApiSettings,
    master: MasterSettings,
    /// Each request and each stream has a thread, which waits for the master.
    requests: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

impl Api {
    fn connect(&self) -> Result<Operator, Refusal> {
        Ok(Operator::connect(&self.master.sock_dir)?)
    }

    fn connect_as(&self, credentials: Credentials) -> Result<Operator, Refusal> {
        let mut master = self.connect()?;
        master.sign_on(credentials)?;
        Ok(master)
    }
}

/// Runs until it gets SIGTERM or SIGINT.
pub fn serve(door: Door, settings: ApiSettings, master: MasterSettings) -> Result<(), Error> {
    let threads = settings.thread_pool;
    let [requests, streams] = [(); 2].map(|()| Arc::new(Semaphore::new(threads)));
    let router = routes::router(Arc::new(Api { settings, master, requests, streams }))?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.enable_all().thread_stack_size(16 << 20).max_blocking_threads(2 * threads + 16).build()?;
    let outcome = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            outcome = door.serve(router) => outcome,
        }
    });
    runtime.shutdown_background();
    outcome
}
