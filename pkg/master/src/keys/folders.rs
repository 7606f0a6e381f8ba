//! A folder for each state and a file for each id, as Salt keeps keys.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use zester_wire::MinionId;
use zester_wire::crypto::{self, PublicKey};

use super::{KeyState, Policy, create_private_folder};
use crate::{Error, Result};

pub struct Folders {
    root: PathBuf,
}

impl Folders {
    pub fn new(pki_dir: &Path) -> Self {
        Self { root: pki_dir.into() }
    }

    pub fn folder(&self, state: KeyState) -> PathBuf {
        self.root.join(state.folder())
    }

    pub fn path(&self, state: KeyState, id: &MinionId) -> PathBuf {
        self.folder(state).join(id.as_str())
    }

    pub fn create_folders(&self) -> Result<()> {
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

    pub fn read_all(&self, state: KeyState, ids: Vec<MinionId>) -> Result<Vec<(MinionId, String)>> {
        ids.into_iter().filter_map(|id| Some(self.read(state, &id).transpose()?.map(|pem| (id, pem)))).collect()
    }

    pub fn install(&self, id: &MinionId, pem: &str) -> Result<()> {
        crypto::write_atomically(&self.path(KeyState::Accepted, id), pem.as_bytes(), 0o644)?;
        [KeyState::Pending, KeyState::Rejected].into_iter().try_for_each(|state| self.remove(state, id))
    }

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

    pub fn sync(&self) -> Result<()> {
        let mut folders = KeyState::ALL.into_iter().map(|state| self.folder(state)).filter(|folder| folder.is_dir());
        folders
            .try_for_each(|folder| File::open(&folder).and_then(|open| open.sync_all()).map_err(Error::file(&folder)))
    }

    /// Keeps a sign-in from looking for a key while it moves between folders.
    fn lock(&self, take: fn(&File) -> std::io::Result<()>) -> Result<File> {
        File::open(&self.root).and_then(|folder| take(&folder).map(|()| folder)).map_err(Error::file(&self.root))
    }

    pub fn offer(&self, id: &MinionId, key: &PublicKey, policy: Policy) -> Result<Option<KeyState>> {
        let (_lock, pem) = (self.lock(File::lock_shared)?, key.to_pem()?);
        let is_filed = |state| self.path(state, id).exists();
        let earlier = KeyState::JUDGED.into_iter().find(|it| is_filed(*it));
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
