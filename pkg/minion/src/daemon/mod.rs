//! The resident process. It has one thread, and its tasks share one [`Daemon`].

mod beacons;
mod connection;
mod facts;
mod intake;
mod outbox;
mod own_jobs;
mod slots;
mod tables;
mod workers;

use std::cell::RefCell;
use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::{LocalSet, spawn_local};
use zester_config::{MasterAddress, MinionSettings};
use zester_jobs::{Jobs, control, refresh};
use zester_schedule::Schedule;
use zester_wire::client::{Client, Identity};
use zester_wire::crypto;

use crate::order::Contact;
use crate::{Error, Result, at, link};

struct Daemon {
    settings: MinionSettings,
    identity: Arc<Identity>,
    jobs: Jobs,
    /// The master last signed in to.
    master: RefCell<Option<(MasterAddress, Client)>>,
    /// Kept between requests, with its connection.
    idle_client: RefCell<Option<Client>>,
    is_connected: std::cell::Cell<bool>,
    facts: facts::Latest,
    tables: tables::Tables,
    beacons: beacons::Beacons,
    outbox: outbox::Outbox,
    schedule: RefCell<Schedule>,
    schedule_changed: Notify,
    /// There may be a return on disk that nobody is delivering.
    returns_waiting: Notify,
    /// As of the last upkeep.
    is_spool_full: std::cell::Cell<bool>,
    /// The schedule's name and the id of each of its jobs that may still be running.
    scheduled: RefCell<Vec<(String, String)>>,
    slots: slots::Slots,
}

impl Daemon {
    fn contact(&self) -> Option<Contact> {
        let master = self.master.borrow();
        let (address, client) = master.as_ref()?;
        Some(Contact { address: address.clone(), session: client.session()? })
    }
}

/// Runs until SIGTERM or SIGINT. Jobs in progress go on without the daemon.
pub fn run(settings: MinionSettings) -> Result<()> {
    settings.raw.insert("__cli", "salt-minion");
    let jobs = Jobs::new(&settings.state_dir);
    let lock = jobs.take_charge().map_err(at(&settings.state_dir))?;
    let _lock = lock.ok_or_else(|| Error::AlreadyRunning(settings.state_dir.clone()))?;
    let identity = link::identity(&settings)?;
    if !settings.masters.is_empty() {
        identity.key()?;
        remember_id(&settings);
    }
    let daemon = Rc::new(Daemon {
        slots: slots::Slots::new(settings.process_count_max),
        is_spool_full: jobs.is_full().into(),
        scheduled: own_jobs::inherited(&jobs).into(),
        master: RefCell::default(),
        idle_client: RefCell::default(),
        is_connected: false.into(),
        facts: facts::Latest::default(),
        tables: tables::Tables::at_start(&settings),
        beacons: beacons::Beacons::default(),
        outbox: outbox::Outbox::default(),
        schedule: RefCell::default(),
        schedule_changed: Notify::new(),
        returns_waiting: Notify::new(),
        settings,
        identity,
        jobs,
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = LocalSet::new().block_on(&runtime, serve(daemon));
    // A name lookup in progress must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn serve(daemon: Rc<Daemon>) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    _ = fs::remove_file(zester_jobs::environment_path(&daemon.settings.state_dir));
    let listen = |socket: std::path::PathBuf| {
        _ = fs::remove_file(&socket);
        UnixListener::bind(&socket).map_err(at(&socket))
    };
    spawn_local(daemon.clone().answer_refresh_requests(listen(refresh::socket_path(&daemon.settings.state_dir))?));
    spawn_local(daemon.clone().answer_control_requests(listen(control::socket_path(&daemon.settings.state_dir))?));
    spawn_local(daemon.clone().send_events());
    spawn_local(daemon.clone().keep_schedule());
    spawn_local(daemon.clone().keep_house());
    let work = async {
        // First, since the run may be what keeps this minion from its master.
        daemon.recover_deadline().await;
        spawn_local(daemon.clone().keep_deadlines());
        daemon.stay_connected().await;
    };
    tokio::select! {
        () = work => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    Ok(())
}

/// The master knows the key by this id, so it must not follow a change of the host's name.
fn remember_id(settings: &MinionSettings) {
    if settings.id_is_generated
        && settings.raw.get("minion_id_caching").is_some_and(|wanted| wanted.is_true())
        && let Err(error) = crypto::write_atomically(&settings.id_file, settings.id.as_bytes(), 0o644)
    {
        tracing::warn!("the minion's id will change with the host's name: {error}");
    }
}
