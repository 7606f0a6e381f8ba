use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::content::Hashing;
use super::place::{Entry, INERT, NEVER_FOLLOW};
use super::resolve::resolve;
use super::trust::Access;
use super::{Content, Kind, Links, Stat, tree};
use crate::{Error, Host, IoContext, Result};

/// The most of one file that is held in memory.
pub const LARGEST_READ: u64 = 128 << 20;

/// A pipe could keep a reader waiting, and a device may never end. A link to `/dev/null` switches a file off.
fn check_readable(found: &Stat, path: &Path) -> Result<()> {
    match found.kind {
        Kind::File => Ok(()),
        Kind::CharacterDevice if found.represents == fs::makedev(1, 3) => Ok(()),
        Kind::Directory => Err(Errno::ISDIR).on("read", path),
        _ => Err(Error::Refused(format!("cannot read {}: it is not a regular file", path.display()))),
    }
}

fn stat_if_present(found: rustix::io::Result<fs::Stat>, path: &Path) -> Result<Option<Stat>> {
    match found {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        found => Ok(Some(found.on("inspect", path)?.into())),
    }
}

fn open_entry(path: &Path) -> Result<Entry> {
    resolve(path, Links::Follow, Access::Read)?.open_if_present()?.ok_or(Errno::NOENT).on("read", path)
}

impl Error {
    /// Whether a path, or a directory on the way to it, does not exist.
    pub fn is_not_found(&self) -> bool {
        self.has_errno(Errno::NOENT) || self.has_errno(Errno::NOTDIR)
    }

    pub(super) fn has_errno(&self, errno: Errno) -> bool {
        matches!(self, Self::Io { source, .. } if Errno::from_io_error(source) == Some(errno))
    }
}

impl Host {
    /// What a path leads to, or `None` if that is nothing.
    pub fn stat(&self, path: impl AsRef<Path>) -> Result<Option<Stat>> {
        match fs::stat(path.as_ref()) {
            Err(Errno::LOOP) => Ok(None),
            found => stat_if_present(found, path.as_ref()),
        }
    }

    /// Like [`Self::stat`], but a link is described itself.
    pub fn lstat(&self, path: impl AsRef<Path>) -> Result<Option<Stat>> {
        stat_if_present(fs::lstat(path.as_ref()), path.as_ref())
    }

    /// Whether something is mounted at this very path, as on a container's `/etc/hosts`.
    pub fn is_mount_point(&self, path: impl AsRef<Path>) -> Result<bool> {
        Ok(resolve(path.as_ref(), Links::NoFollow, Access::Read)?.is_mount_point())
    }

    /// Opens a regular file to read it. A user's link leads only to what that user could read.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<File> {
        Ok(self.open_with_size(path.as_ref())?.0)
    }

    fn open_with_size(&self, path: &Path) -> Result<(File, u64)> {
        // Merely opening a device can act on it, as it starts a watchdog.
        self.stat(path)?.iter().try_for_each(|found| check_readable(found, path))?;
        let file = self.open_anything(path)?;
        let opened = Stat::from(fs::fstat(&file).on("inspect", path)?);
        check_readable(&opened, path).map(|()| (file, opened.size))
    }

    pub(crate) fn open_anything(&self, path: &Path) -> Result<File> {
        let flags = OFlags::RDONLY | INERT | NEVER_FOLLOW;
        // Most paths hold no link, and the kernel can tell in one call.
        match fs::openat2(fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Err(Errno::LOOP | Errno::NOSYS | Errno::PERM) => {
                let place = resolve(path, Links::Follow, Access::Read)?;
                fs::openat(&place.dir, &place.name, flags, Mode::empty())
            }
            opened => opened,
        }
        .map(File::from)
        .on("read", path)
    }

    /// The whole of a regular file of at most [`LARGEST_READ`] bytes.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        self.read_up_to(path, LARGEST_READ)
    }

    pub fn read_up_to(&self, path: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>> {
        let (file, size) = self.open_with_size(path.as_ref())?;
        zester_value::file::read_open(file, size, limit).on("read", path).inspect(|bytes| self.recognise_secrets(bytes))
    }

    pub fn read_if_present(&self, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
        match self.read(path) {
            Err(error) if error.is_not_found() => Ok(None),
            read => read.map(Some),
        }
    }

    /// In hexadecimal.
    pub fn sha256(&self, path: impl AsRef<Path>) -> Result<String> {
        Ok(Hashing::new(self.open(&path)?).finish().on("read", path)?.1)
    }

    /// Whether a file holds exactly this, found without reading all of it into memory.
    pub fn holds(&self, path: impl AsRef<Path>, content: Content) -> Result<bool> {
        same_bytes(BufReader::new(self.open(&path)?), BufReader::new(content.open(self)?)).on("compare", path)
    }

    /// As [`Self::holds`], for a file that was just `found`. If its size is right, that spares the read at its end.
    pub fn found_holds(&self, path: &Path, found: &Stat, content: Content) -> Result<bool> {
        match content {
            // The files under /proc have a size of 0, whatever they hold.
            Content::Bytes(bytes) if found.size > 0 && found.size == bytes.len() as u64 => {
                same_bytes(BufReader::new(self.open_anything(path)?.take(found.size)), bytes).on("compare", path)
            }
            _ => self.holds(path, content),
        }
    }

    pub fn read_link(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        std::fs::read_link(&path).on("read the link", path)
    }

    /// The path with every link resolved. Its last part need not exist.
    pub fn real_path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        Ok(resolve(path.as_ref(), Links::Follow, Access::Inspect)?.path)
    }

    /// The names in a directory, sorted.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Vec<OsString>> {
        Ok(open_entry(path.as_ref())?.children()?.into_iter().map(|child| child.name).collect())
    }

    /// Everything below a directory, sorted, each directory before what it holds. Links below it are not followed.
    pub fn walk(&self, path: impl AsRef<Path>) -> Result<Vec<(PathBuf, Stat)>> {
        let (top, mut found) = (open_entry(path.as_ref())?, Vec::new());
        for child in top.children()? {
            tree::visit(&child, &mut |place, stat| {
                found.push((path.as_ref().join(place.path.strip_prefix(&top.path).unwrap_or(&place.path)), *stat));
                Ok(())
            })?;
        }
        Ok(found)
    }

    /// The extended attributes of a file or directory, sorted by name.
    pub fn xattrs(&self, path: impl AsRef<Path>) -> Result<Vec<(OsString, Vec<u8>)>> {
        let entry = open_entry(path.as_ref())?;
        if matches!(entry.stat.kind, Kind::File | Kind::Directory) {
            entry.reader()?;
        }
        Ok(entry.xattrs()?.into_iter().map(|(name, value)| (name.0, value.0.into_encoded_bytes())).collect())
    }
}

fn same_bytes(mut left: impl BufRead, mut right: impl BufRead) -> io::Result<bool> {
    loop {
        let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
