//! The minions' public keys, in folders or in the shared database.

mod folders;
pub(crate) mod table;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub(crate) use folders::Folders;
use table::Table;
use zester_config::MasterSettings;
use zester_wire::MinionId;
use zester_wire::crypto::PublicKey;

use crate::database::Database;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyState {
    Accepted,
    /// Offered for an id that has another key.
    Denied,
    Pending,
    Rejected,
}

impl KeyState {
    pub const ALL: [Self; 4] = [Self::Accepted, Self::Denied, Self::Pending, Self::Rejected];
    /// Where a sign-in looks for the id's key, in this order.
    const JUDGED: [Self; 3] = [Self::Rejected, Self::Accepted, Self::Pending];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Accepted => "minions",
            Self::Denied => "minions_denied",
            Self::Pending => "minions_pre",
            Self::Rejected => "minions_rejected",
        }
    }
}

/// What to do with a key that the operator has not seen yet.
pub(crate) struct Policy<'a> {
    /// Asked at most once, and only about a key that is new or pending.
    pub judge: &'a dyn Fn() -> KeyState,
    /// Also bounds the keys that are rejected unattended.
    pub max_pending: usize,
}

pub(crate) enum Place {
    Folders(Folders),
    Table(Table),
}

/// Every method blocks.
pub struct KeyStore(pub(crate) Place);

macro_rules! in_either {
    ($store:expr, $keys:ident => $work:expr) => {
        match &$store.0 {
            Place::Folders($keys) => $work,
            Place::Table($keys) => $work,
        }
    };
}

impl KeyStore {
    /// For a command. With `rotate`, masters that share a database replace their publish keys if it ends an accepted key.
    pub fn open(settings: &MasterSettings, rotate: bool) -> Result<Self> {
        Ok(Self(match &settings.database {
            Some(database) => Place::Table(Table::new(Database::open(database)?, rotate)),
            None => Place::Folders(Folders::new(&settings.pki_dir)),
        }))
    }

    /// Sorted.
    pub fn list(&self, state: KeyState) -> Result<Vec<MinionId>> {
        in_either!(self, keys => keys.list(state))
    }

    /// Each id that `is_wanted` with its key, sorted.
    pub fn read_all(&self, state: KeyState, is_wanted: impl Fn(&MinionId) -> bool) -> Result<Vec<(MinionId, String)>> {
        let ids: Vec<_> = self.list(state)?.into_iter().filter(is_wanted).collect();
        in_either!(self, keys => keys.read_all(state, ids))
    }

    /// Moves a key, if it is still the one that the operator was `shown`.
    pub fn change(&self, id: &MinionId, shown: &str, from: KeyState, to: KeyState) -> Result<()> {
        in_either!(self, keys => keys.change(id, shown, from, to))
    }

    pub fn remove(&self, state: KeyState, id: &MinionId) -> Result<()> {
        in_either!(self, keys => keys.remove(state, id))
    }

    /// Makes the changes so far survive a power cut, so that a deleted key cannot come back.
    pub fn sync(&self) -> Result<()> {
        if let Place::Folders(folders) = &self.0 { folders.sync() } else { Ok(()) }
    }

    /// Accepts a key that no minion has offered, in place of any that the id has.
    pub(crate) fn install(&self, id: &MinionId, pem: &str) -> Result<()> {
        PublicKey::from_pem(pem)?;
        in_either!(self, keys => keys.install(id, pem))
    }

    /// Files the key that a minion signs in with. `None` if there is no room for another pending key.
    pub(crate) fn offer(&self, id: &MinionId, key: &PublicKey, policy: Policy) -> Result<Option<KeyState>> {
        in_either!(self, keys => keys.offer(id, key, policy))
    }
}

pub(crate) fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::file(path))
}
