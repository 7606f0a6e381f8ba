//! The accepted minions. The key files stay the truth: one that is removed by any means stops working at once.
//!
//! Keys in a shared database are copied here as they change, so that no request waits for it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;
use zester_wire::crypto::{self, PublicKey, SymmetricKey};
use zester_wire::zmtp::MAX_MESSAGE;
use zester_wire::{Jid, MinionId};

use crate::allowance::Allowance;
use crate::event::Event;
use crate::keys::table::Revised;
use crate::keys::{Folders, KeyState, KeyStore, Place};
use crate::replay::ReplayGuard;
use crate::store::{Data, Store};
use crate::{Error, Master, Result, lock};

/// Tells one version of a file from the next without reading it.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let info = path.metadata().ok()?;
        Some(Self { inode: info.ino(), size: info.size(), changed: (info.ctime(), info.ctime_nsec()) })
    }

    /// File times are coarse, so a file that changed just now can change again under the same stamp.
    pub fn is_settled(&self) -> bool {
        Timestamp::now().as_second() - self.changed.0 > 1
    }
}

/// Tells whether a key has to be parsed again.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    File(Stamp),
    /// The SHA-256 of its text.
    Row([u8; 32]),
}

pub struct Minion {
    pub id: MinionId,
    pub key: PublicKey,
    pub topic: String,
    /// The token in its requests, once that has been verified.
    pub proof: OnceLock<Vec<u8>>,
    /// Where its latest request came from.
    pub address: Mutex<Option<IpAddr>>,
    pub has_signed_in: AtomicBool,
    pub replays: Mutex<ReplayGuard>,
    /// The safety arguments and functions that its daemon has named since its latest sign-in, and the job that asks for them.
    pub abilities: Mutex<Option<Vec<String>>>,
    pub asked_abilities: Mutex<Option<Jid>>,
    pub events: Mutex<Allowance>,
    /// Each minion waits for its own share first, so that a busy one cannot fill a queue that all use.
    pub shares: Shares,
    source: Mutex<Source>,
    session: Mutex<Option<(u64, SymmetricKey)>>,
}

pub struct Shares {
    pub sign_in: Semaphore,
    pub pillar: Semaphore,
    pub runners: Semaphore,
    pub threads: Arc<Semaphore>,
    pub bytes: Arc<Semaphore>,
}

pub struct Roster {
    pub keys: KeyStore,
    store: Store,
    /// Session keys are derived from this, so they survive a restart and a sign-in writes nothing.
    secret: SymmetricKey,
    session_life: Duration,
    members: Mutex<Members>,
    /// Of the latest change that was read from the shared database.
    revision: Mutex<i64>,
}

#[derive(Default)]
struct Members {
    by_id: BTreeMap<MinionId, Arc<Minion>>,
    /// Removed or given another key, and still holding the publish key.
    departed: Vec<Departure>,
    scanned: Option<Stamp>,
}

struct Departure {
    minion: Arc<Minion>,
    /// False if the operator has asked to keep the publish key.
    rotates: bool,
}

impl Members {
    /// Gives the id this key, or none. Also tells whether a minion has departed by that.
    fn set(&mut self, id: &MinionId, key: Option<(PublicKey, Source)>, rotates: bool) -> (Option<Arc<Minion>>, bool) {
        if let (Some(minion), Some((key, source))) = (self.by_id.get(id), &key)
            && minion.key == *key
        {
            *lock(&minion.source) = *source;
            return (Some(minion.clone()), false);
        }
        let departure = self.by_id.remove(id).map(|minion| Departure { minion, rotates });
        let (has_departed, minion) =
            (departure.is_some(), key.map(|(key, source)| Arc::new(Minion::new(id.clone(), key, source))));
        self.departed.extend(departure);
        self.by_id.extend(minion.clone().map(|minion| (id.clone(), minion)));
        (minion, has_departed)
    }
}

impl Roster {
    pub fn new(keys: KeyStore, store: Store, secret: SymmetricKey, session_life: Duration) -> Self {
        Self { keys, store, secret, session_life, members: Mutex::default(), revision: Mutex::default() }
    }

    pub fn all(&self) -> Vec<Arc<Minion>> {
        lock(&self.members).by_id.values().cloned().collect()
    }

    pub fn count(&self) -> usize {
        lock(&self.members).by_id.len()
    }

    /// As of the last look at the key folder.
    pub fn has(&self, id: &MinionId) -> bool {
        lock(&self.members).by_id.contains_key(id)
    }

    pub fn accepted(&self, id: &MinionId) -> Option<Arc<Minion>> {
        let Place::Folders(folders) = &self.keys.0 else { return lock(&self.members).by_id.get(id).cloned() };
        let path = folders.path(KeyState::Accepted, id);
        let stamp = Stamp::of(&path).map(Source::File);
        let mut members = lock(&self.members);
        let known = members.by_id.get(id).cloned();
        if known.as_ref().map(|minion| *lock(&minion.source)) == stamp {
            return known;
        }
        let key = match crypto::read_public_key(&path) {
            Ok(key) => key.zip(stamp),
            Err(error) => {
                // Perhaps only for now, as when no file can be opened: the minion keeps its place and its data.
                tracing::error!(minion = %id, "{error}");
                return None;
            }
        };
        let (minion, has_departed) = members.set(id, key, true);
        if has_departed {
            // Now, before a successor under the same id can store anything.
            self.store.forget_minion(id.clone());
        }
        minion
    }

    /// Reads the keys that have changed in the shared database, if there is one. Blocks.
    pub fn catch_up(&self) -> Result<()> {
        let Place::Table(table) = &self.keys.0 else { return Ok(()) };
        let mut revision = lock(&self.revision);
        for revised in table.revised_after(*revision)? {
            *revision = revised.revision.max(*revision);
            self.note(revised);
        }
        Ok(())
    }

    /// After an outage, which may have ended with a backup being restored. Blocks.
    pub fn read_again(&self) -> Result<()> {
        let Place::Table(table) = &self.keys.0 else { return Ok(()) };
        let mut revision = lock(&self.revision);
        let (all, mut gone) = (table.revised_after(0)?, lock(&self.members).by_id.clone());
        *revision = all.iter().map(|revised| revised.revision).max().unwrap_or(0);
        for revised in all {
            gone.remove(&revised.id);
            self.note(revised);
        }
        gone.keys().for_each(|id| drop(lock(&self.members).set(id, None, true)));
        Ok(())
    }

    fn note(&self, Revised { id, pem, rotates, .. }: Revised) {
        let source = pem.as_ref().map(|pem| Source::Row(openssl::sha::sha256(pem.as_bytes())));
        if self.accepted(&id).map(|minion| *lock(&minion.source)) != source {
            let key = pem.and_then(|pem| {
                PublicKey::from_pem(&pem).inspect_err(|error| tracing::error!(minion = %id, "{error}")).ok()
            });
            lock(&self.members).set(&id, key.zip(source), rotates);
        }
    }

    /// Reads the folder if it has changed.
    fn rescan(&self, folders: &Folders) -> Result<()> {
        let stamp = Stamp::of(&folders.folder(KeyState::Accepted));
        if stamp.is_none() || lock(&self.members).scanned != stamp {
            let settled = stamp.filter(Stamp::is_settled);
            let mut ids = self.keys.list(KeyState::Accepted)?;
            let gone: Vec<_> =
                self.all().iter().map(|minion| minion.id.clone()).filter(|id| ids.binary_search(id).is_err()).collect();
            ids.extend(gone);
            ids.iter().for_each(|id| drop(self.accepted(id)));
            lock(&self.members).scanned = settled;
        }
        Ok(())
    }

    /// The key for the present half of `publish_session`, or for the one `before` it, which is still valid.
    pub fn session_key(&self, minion: &Minion, before: bool) -> Result<SymmetricKey> {
        // Each minion's halves start at another time, so that they do not all sign in again at once.
        let offset = minion.topic.get(..8).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0);
        let half = (self.session_life.as_secs() / 2).max(1);
        let period = ((Timestamp::now().as_second().unsigned_abs() + offset) / half).wrapping_sub(before.into());
        let mut cached = lock(&minion.session);
        if let Some((_, key)) = cached.as_ref().filter(|(cached, _)| *cached == period) {
            return Ok(key.clone());
        }
        let key = self.secret.derive(format!("{period}/{}/{}", minion.id, minion.key.to_pem()?).as_bytes());
        if !before {
            *cached = Some((period, key.clone()));
        }
        Ok(key)
    }
}

impl Minion {
    fn new(id: MinionId, key: PublicKey, source: Source) -> Self {
        let shares = Shares {
            sign_in: Semaphore::new(1),
            pillar: Semaphore::new(1),
            runners: Semaphore::new(2),
            threads: Semaphore::new(4).into(),
            bytes: Semaphore::new(2 * MAX_MESSAGE).into(),
        };
        Self {
            topic: id.topic(),
            id,
            key,
            proof: OnceLock::new(),
            address: Mutex::default(),
            has_signed_in: false.into(),
            replays: Mutex::default(),
            abilities: Mutex::default(),
            asked_abilities: Mutex::default(),
            events: Mutex::default(),
            shares,
            source: source.into(),
            session: Mutex::default(),
        }
    }
}

impl Master {
    /// Catches up with the keys. With `rotate`, a minion that has departed can read no later job. Blocks.
    pub(crate) fn refresh_roster(&self, rotate: bool) -> Result<()> {
        match self.roster.catch_up() {
            // Without its database, a master goes on with the keys that it has.
            Ok(()) | Err(Error::Database(_)) => self.act_on_departures(rotate),
            failed => failed,
        }
    }

    pub(crate) fn act_on_departures(&self, rotate: bool) -> Result<()> {
        // Held throughout, so that no job goes out between a departure being noticed and the rotation.
        let mut sequence = self.publisher.sequence();
        if let Place::Folders(folders) = &self.roster.keys.0 {
            self.roster.rescan(folders)?;
        }
        let departed = std::mem::take(&mut lock(&self.roster.members).departed);
        if rotate && departed.iter().any(|departure| departure.rotates) {
            sequence.rotate(&self.key)?;
        }
        for Departure { minion, .. } in departed {
            tracing::info!(minion = %minion.id, "the key is no longer accepted");
            self.gate.relocate(lock(&minion.address).take(), None);
            self.bus.emit_on_each_master(self.leads(), || Event::KeyDeleted { minion: &minion.id });
        }
        Ok(())
    }

    /// Notes where a minion is, for presence and for the limits on connections.
    pub(crate) fn locate(&self, minion: &Minion, address: IpAddr) {
        let mut known = lock(&minion.address);
        if *known != Some(address) {
            self.gate.relocate(known.replace(address), Some(address));
            self.store.keep(Data::Address, minion.id.clone(), &address.to_string().into());
        }
    }
}
