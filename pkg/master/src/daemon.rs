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
use crate::jobs::Jobs;
use crate::keys::{KeyStore, create_private_folder};
use crate::pillar_cache::PillarCache;
use crate::publisher::Publisher;
use crate::reactor::Reactor;
use crate::requests::files::FileServer;
use crate::roster::Roster;
use crate::store::{Data, Store};
use crate::workers::{IDLE_LIFE, Workers};
use crate::{Master, Result, account, lock, net};

/// Deeply nested data is walked by recursion. Only the pages that are used take memory.
const STACK: usize = 64 << 20;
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
    let master = Arc::new(tokio::task::spawn_blocking(|| Master::open(settings, reactor)).await??);
    tokio::spawn(master.clone().react_to_all(triggers));
    tokio::spawn(dismiss_idle_workers(master.clone()));
    if let Some(interval) = master.settings.presence_interval {
        tokio::spawn(master.clone().announce_presence(interval));
    }
    let _socket = net::serve(&master, ports)?;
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
            master.prune_tokens()?;
            master.pillar_cache.iter().try_for_each(|cache| cache.prune())?;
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
    }
}

impl Master {
    fn open(settings: MasterSettings, reactor: Reactor) -> Result<Self> {
        let folder = settings.state_dir.join("master");
        create_private_folder(&folder)?;
        let store = Store::open(&folder.join("cache.redb"))?;
        let key = crate::sign_in::master_key(&settings)?;
        let keys = KeyStore::new(&settings.pki_dir);
        keys.create_folders()?;
        let snapshot = store.snapshot()?;
        let master = Self {
            roster: Roster::new(keys, store.clone(), snapshot.session_secret()?, settings.publish_session),
            lanes: Default::default(),
            gate: Arc::default(),
            publisher: Publisher::new(&key, settings.publish_signing_algorithm.parse()?)?,
            jobs: Jobs::after(snapshot.latest_state_job()?),
            files: FileServer::new(&settings)?,
            pillar_cache: PillarCache::open(&settings)?.map(Arc::new),
            workers: Workers::new(&settings)?,
            access: Access::new(&settings.access),
            bus: Bus::new(reactor),
            hooks: Default::default(),
            rollouts: Default::default(),
            metrics: Default::default(),
            settings,
            key,
            store,
        };
        master.refresh_roster(false)?;
        master.recall_rollouts()?;
        for id in snapshot.minions()? {
            let Some(minion) = master.roster.accepted(&id) else {
                master.store.forget_minion(id);
                continue;
            };
            let address = snapshot.data(Data::Address, &id)?.and_then(|address| address.to_string().parse().ok());
            *lock(&minion.address) = address;
            master.gate.relocate(None, address);
        }
        Ok(master)
    }
}
