//! The hold: while its file exists, a host applies no states unasked.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::error::IoContext;
use crate::run::sync_folder;
use crate::store::remove_if_present;
use crate::{Journal, Lock, Result};

const HEADER: &str = "zester hold 1\n";

impl Journal {
    fn hold_path(&self) -> PathBuf {
        self.folder().join("hold")
    }

    /// The reason that was given for the hold, if there is one. The reason may be empty.
    pub fn hold(&self) -> Result<Option<String>> {
        let bytes = match fs::read(self.hold_path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.on("read", &self.hold_path())?,
        };
        Ok(Some(String::from_utf8_lossy(&bytes).strip_prefix(HEADER).unwrap_or_default().trim_end().to_owned()))
    }

    pub fn set_hold(&self, reason: &str, _lock: &Lock) -> Result<()> {
        let path = self.hold_path();
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
        let mut file = file.on("create", &path)?;
        // On a full disk the empty file still holds.
        _ = writeln!(file, "{HEADER}{reason}").and_then(|()| file.sync_all());
        sync_folder(self.folder())
    }

    pub fn release(&self, _lock: &Lock) -> Result<()> {
        remove_if_present(&self.hold_path())?;
        sync_folder(self.folder())
    }
}
