//! The operator's cache. All that is in it can be made again.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;

use openssl::sha::Sha256;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use zester_wire::crypto::hex;

use crate::{Result, at};

/// In each name, so that no release reads what another has written in its own way.
const FORMAT: u32 = 1;

pub struct Cache(pub PathBuf);

impl Cache {
    fn name(kind: &str, key: &str) -> String {
        let mut hasher = Sha256::new();
        hasher.update(key.as_bytes());
        format!("{kind}.{FORMAT}.{}", hex(&hasher.finish()[..16]))
    }

    pub fn recall<T: DeserializeOwned>(&self, kind: &str, key: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.join(Self::name(kind, key))).ok()?).ok()
    }

    /// Without it the next call is only slower.
    pub fn remember(&self, kind: &str, key: &str, value: &impl Serialize) {
        if let Ok(Err(error)) = serde_json::to_vec(value).map(|text| self.store(&Self::name(kind, key), &text, 0o600)) {
            tracing::info!("{error}");
        }
    }

    pub fn store(&self, name: &str, content: &[u8], mode: u32) -> Result<PathBuf> {
        let path = self.0.join(name);
        if fs::read(&path).is_ok_and(|present| present == content) {
            return Ok(path);
        }
        let write = || -> io::Result<()> {
            self.0.parent().map(fs::create_dir_all).transpose()?;
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut draft = NamedTempFile::new_in(&self.0)?;
            draft.write_all(content)?;
            draft.as_file().set_permissions(Permissions::from_mode(mode))?;
            Ok(draft.into_temp_path().persist(&path)?)
        };
        write().map_err(at(&path))?;
        Ok(path)
    }
}
