//! Start-up, upkeep and shutdown.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use zester_config::MasterSettings;
use zester_wire::Jid;

use crate::access::Access;
use crate::bus::Bus;
use crate::cluster::{self, Cluster};
use crate::database::Database;
use crate::jobs::Jobs;
use crate::keys::table::Table;
use crate::keys::{Folders, KeyState, KeyStore, Place};
use crate::pillar_cache::PillarCache;
use crate::publisher::Publisher;
use crate::reactor::Reactor;
use crate::requests::files::FileServer;
use crate::roster::Roster;
use crate::store::{Data, Store, shared};
use crate::workers::{IDLE_LIFE, Workers};
use crate::{Master, Result, STACK, account, lock, net};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);

/// Runs the master until it gets SIGTERM or SIGINT.
pub fn serve(settings: MasterSettings) -> Result<()> {
    account::become_user(&settings)?;
    // Each minion holds two connections, and the usual soft limit is 1024 files.
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.enable_all().thread_stack_size(STACK).max_blocking_threads(128).build()?;
    let outcome = runtime.block_on(run(settings));
    runtime.shutdown_background();
    outcome
}

async fn run(mut settings: MasterSettings) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let ports = net::Ports::bind(&settings)?;
    settings.publish_port = ports.publish.local_addr()?.port();
    let (reactor, triggers) = Reactor::new(&settings.reactor)?;
    let (master, start) = tokio::task::spawn_blocking(|| Master::open(settings, reactor)).await??;
    let master = Arc::new(master);
    tokio::spawn(master.clone().react_to_all(triggers));
    tokio::spawn(dismiss_idle_workers(master.clone()));
    if let Some(interval) = master.settings.presence_interval {
        tokio::spawn(master.clone().announce_presence(interval));
    }
    let _socket = net::serve(&master, ports)?;
    start.map(|start| master.start_cluster(start)).transpose()?;
    tokio::spawn(master.clone().keep_schedule());
    master.keep_fetching()?;
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = upkeep(&master) => {}
    }
    tracing::info!("stopping");
    master.blocking(|master| master.store.close()).await
}

async fn dismiss_idle_workers(master: Arc<Master>) {
    loop {
        tokio::time::sleep(IDLE_LIFE).await;
        master.workers.dismiss_idle();
    }
}

async fn upkeep(master: &Arc<Master>) {
    loop {
        let outcome = master.blocking(|master| {
            master.refresh_roster(master.settings.rotate_aes_key)?;
            master.pillar_cache.iter().try_for_each(|cache| cache.prune())?;
            if !master.leads() {
                return Ok(());
            }
            master.prune_tokens()?;
            master.cluster.iter().try_for_each(|cluster| cluster.prune())?;
            let keep = Some(master.settings.keep_jobs).filter(|keep| !keep.is_zero());
            let oldest = keep.and_then(|keep| Timestamp::now().checked_sub(keep).ok());
            oldest.map_or(Ok(()), |oldest| {
                master.prune_rollouts(&Jid::at(oldest))?;
                master.store.prune(&Jid::at(oldest))
            })
        });
        if let Err(error) = outcome.await {
            tracing::error!("{error}");
        }
        tokio::time::sleep(UPKEEP_INTERVAL).await;
        tokio::task::spawn_blocking(zester_host::heap::trim);
    }
}

impl Master {
    fn open(settings: MasterSettings, reactor: Reactor) -> Result<(Self, Option<cluster::Start>)> {
        let key = crate::sign_in::master_key(&settings)?;
        let (store, keys, database) = match &settings.database {
            Some(database) => {
                let database = Database::open(database)?;
                let store = shared::Store::open(database.clone())?;
                (
                    Store::Shared(store.clone()),
                    Place::Table(Table::new(database.clone(), true)),
                    Some((database, store)),
                )
            }
            None => {
                let (store, folders) = (Store::embedded(&settings)?, Folders::new(&settings.pki_dir));
                folders.create_folders()?;
                (store, Place::Folders(folders), None)
            }
        };
        let joined = database.map(|(database, store)| Cluster::join(database, store, &settings.id)).transpose()?;
        let ((cluster, start), keys, snapshot) = (joined.unzip(), KeyStore(keys), store.snapshot()?);
        let master = Self {
            roster: Roster::new(keys, store.clone(), snapshot.session_secret()?, settings.publish_session),
            lanes: Default::default(),
            gate: Arc::default(),
            publisher: Publisher::new(&key, settings.publish_signing_algorithm.parse()?, cluster.is_none())?,
            jobs: Jobs::after(snapshot.latest_state_job()?, cluster.clone()),
            files: FileServer::new(&settings)?,
            pillar_cache: PillarCache::open(&settings)?.map(Arc::new),
            workers: Workers::new(&settings)?,
            access: Access::new(&settings.access),
            bus: Bus::new(reactor, cluster.clone()),
            hooks: Default::default(),
            rollouts: Default::default(),
            metrics: Default::default(),
            settings,
            key,
            store,
            cluster,
        };
        master.roster.catch_up()?;
        master.refresh_roster(false)?;
        master.warn_of_keys_left_behind();
        master.recall_rollouts()?;
        let ids = Vec::from_iter(snapshot.minions()?);
        for (id, address) in ids.iter().zip(snapshot.data(Data::Address, &ids)) {
            let Some(minion) = master.roster.accepted(id) else {
                master.store.forget_minion(id.clone());
                continue;
            };
            let address = address?.and_then(|address| address.to_string().parse().ok());
            *lock(&minion.address) = address;
            master.gate.relocate(None, address);
        }
        Ok((master, start))
    }

    fn warn_of_keys_left_behind(&self) {
        let folder = &self.settings.pki_dir;
        let has_keys = || Folders::new(folder).list(KeyState::Accepted).is_ok_and(|ids| !ids.is_empty());
        if self.cluster.is_some() && self.roster.count() == 0 && has_keys() {
            let folder = folder.display();
            tracing::warn!("the database has no accepted key; `zester-run store.migrate` copies those in {folder}");
        }
    }
}
