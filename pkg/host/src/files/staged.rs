//! Private temporary files and folders. They are no part of the host's state, and go when dropped.

use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir, TempPath};

use super::{Content, Room};
use crate::{Host, IoContext, Result};

/// A temporary file of mode 0600 that is open for writing.
pub struct Staged(NamedTempFile);

/// A temporary file that has been closed.
pub struct Temporary(TempPath);

pub struct TemporaryFolder(TempDir);

impl Host {
    /// Puts content into a new file whose name ends in `suffix`, in `folder` or the system's temporary one.
    pub fn stage(&self, content: Content, folder: Option<&Path>, suffix: &str) -> Result<Staged> {
        let mut staged = Staged::empty(&folder.map_or_else(std::env::temp_dir, Path::to_owned), suffix)?;
        io::copy(&mut content.open(self)?, &mut staged).on("write", staged.path())?;
        Ok(staged)
    }

    pub fn temporary_folder(&self) -> Result<TemporaryFolder> {
        let private = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("zester-").permissions(private).tempdir();
        folder.map(TemporaryFolder).on("create a folder in", std::env::temp_dir())
    }
}

impl Staged {
    pub(crate) fn empty(folder: &Path, suffix: &str) -> Result<Self> {
        let file = tempfile::Builder::new().prefix("zester-").suffix(suffix).tempfile_in(folder);
        file.map(Self).on("create a file in", folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn room(&self) -> io::Result<Room> {
        Room::of(self.0.as_file())
    }

    pub fn content(&self) -> Content<'_> {
        Content::File(self.path())
    }

    pub fn close(self) -> Temporary {
        Temporary(self.0.into_temp_path())
    }

    /// Makes it a program that only its owner can read and run: `uid`, or else we.
    pub fn into_program(self, uid: Option<u32>) -> Result<Temporary> {
        let file = self.0.as_file();
        let handed_over = file.set_permissions(PermissionsExt::from_mode(0o500)).and_then(|()| fchown(file, uid, None));
        handed_over.on("write", self.path()).map(|()| self.close())
    }

    pub(crate) fn persist(self, path: &Path) -> Result<()> {
        self.0.persist(path).map(drop).map_err(|failure| failure.error).on("write", path)
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Temporary {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Leaves it to someone else to remove the file.
    pub fn abandon(self) -> Result<PathBuf> {
        let path = self.path().to_owned();
        self.0.keep().map_err(|failure| failure.error).on("keep", path)
    }
}

impl TemporaryFolder {
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}
