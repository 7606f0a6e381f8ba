//! The minions' public keys: a folder for each state and a file for each id, as Salt keeps them.

use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use zester_wire::MinionId;
use zester_wire::crypto::{self, PublicKey};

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

pub struct KeyStore {
    root: PathBuf,
}

impl KeyStore {
    pub fn new(pki_dir: &Path) -> Self {
        Self { root: pki_dir.into() }
    }

    pub(crate) fn folder(&self, state: KeyState) -> PathBuf {
        self.root.join(state.folder())
    }

    pub(crate) fn path(&self, state: KeyState, id: &MinionId) -> PathBuf {
        self.folder(state).join(id.as_str())
    }

    pub(crate) fn create_folders(&self) -> Result<()> {
        KeyState::ALL.into_iter().try_for_each(|state| create_private_folder(&self.folder(state)))
    }

    /// Sorted.
    pub fn list(&self, state: KeyState) -> Result<Vec<MinionId>> {
        let folder = self.folder(state);
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(Error::file(&folder))?,
        };
        let files = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir()));
        let mut ids: Vec<MinionId> = files.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        ids.sort();
        Ok(ids)
    }

    pub fn read(&self, state: KeyState, id: &MinionId) -> Result<Option<String>> {
        Ok(crypto::read_pem(&self.path(state, id))?)
    }

    /// Moves a key, if it is still the one that the operator was `shown`.
    pub fn change(&self, id: &MinionId, shown: &str, from: KeyState, to: KeyState) -> Result<()> {
        let (_lock, path) = (self.lock(File::lock)?, self.path(from, id));
        if self.read(from, id)?.as_deref() != Some(shown) {
            return Err(Error::file(&path)("the key has changed since it was listed"));
        }
        if to == KeyState::Accepted {
            PublicKey::from_pem(shown).map_err(Error::file(&path))?;
        }
        create_private_folder(&self.folder(to))?;
        fs::rename(&path, self.path(to, id)).map_err(Error::file(&path))?;
        if to == KeyState::Accepted && from == KeyState::Denied {
            // It replaces the id's first key, wherever that is.
            self.remove(KeyState::Pending, id)?;
            self.remove(KeyState::Rejected, id)?;
        }
        Ok(())
    }

    pub fn remove(&self, state: KeyState, id: &MinionId) -> Result<()> {
        let path = self.path(state, id);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::file(&path)(error)),
            _ => Ok(()),
        }
    }

    /// Makes the changes so far survive a power cut, so that a deleted key cannot come back.
    pub fn sync(&self) -> Result<()> {
        let mut folders = KeyState::ALL.into_iter().map(|state| self.folder(state)).filter(|folder| folder.is_dir());
        folders
            .try_for_each(|folder| File::open(&folder).and_then(|open| open.sync_all()).map_err(Error::file(&folder)))
    }

    /// Keeps a sign-in from looking for a key while it moves between folders.
    fn lock(&self, take: fn(&File) -> std::io::Result<()>) -> Result<File> {
        File::open(&self.root).and_then(|folder| take(&folder).map(|()| folder)).map_err(Error::file(&self.root))
    }

    /// Files the key that a minion signs in with. `None` if there is no room for another pending key.
    pub(crate) fn offer(&self, id: &MinionId, key: &PublicKey, policy: Policy) -> Result<Option<KeyState>> {
        let (_lock, pem) = (self.lock(File::lock_shared)?, key.to_pem()?);
        let is_filed = |state| self.path(state, id).exists();
        let earlier = [KeyState::Rejected, KeyState::Accepted, KeyState::Pending].into_iter().find(|it| is_filed(*it));
        let state = match earlier {
            Some(KeyState::Rejected) => return Ok(Some(KeyState::Rejected)),
            Some(state) => state,
            None => {
                let state = (policy.judge)();
                if state != KeyState::Accepted && self.list(state)?.len() >= policy.max_pending {
                    return Ok(Some(state).filter(|state| *state == KeyState::Rejected));
                }
                crypto::write_unless_present(&self.path(state, id), pem.as_bytes(), 0o644)?;
                state
            }
        };
        let filed = self.read(state, id)?.and_then(|pem| PublicKey::from_pem(&pem).ok());
        if filed.as_ref() != Some(key) {
            if self.read(KeyState::Denied, id)?.as_ref() != Some(&pem) {
                crypto::write_atomically(&self.path(KeyState::Denied, id), pem.as_bytes(), 0o644)?;
            }
            return Ok(Some(KeyState::Denied));
        }
        let judged = if earlier == Some(KeyState::Pending) { (policy.judge)() } else { state };
        if judged != state {
            let path = self.path(state, id);
            fs::rename(&path, self.path(judged, id)).map_err(Error::file(&path))?;
        }
        Ok(Some(judged))
    }
}

pub(crate) fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::file(path))
}
