//! A name in an open directory, and an open entry. Nothing here follows a link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Seek;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use rustix::fs::{self, AtFlags, Dir, Gid, Mode, OFlags, StatxAttributes, StatxFlags, Uid, XattrFlags};
use rustix::io::Errno;

use super::name::Name;
use super::{Kind, Stat, Time};
use crate::{Error, IoContext, Result};

pub(super) const NEVER_FOLLOW: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// Opening a pipe or a terminal that was swapped in neither blocks nor adopts it.
pub(super) const INERT: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY);

/// Sorted by name.
pub(super) type Xattrs = Vec<(Name, Name)>;

#[derive(Clone)]
pub(super) struct Place {
    pub dir: Rc<OwnedFd>,
    pub name: OsString,
    /// Absolute, and free of links up to the name.
    pub path: PathBuf,
}

impl Place {
    pub(super) fn stat(&self) -> Result<Option<Stat>> {
        match fs::statat(&self.dir, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            found => Ok(Some(found.on("inspect", &self.path)?.into())),
        }
    }

    pub(super) fn sibling(&self, name: impl AsRef<OsStr>) -> Self {
        Self { dir: self.dir.clone(), name: name.as_ref().to_owned(), path: self.path.with_file_name(name) }
    }

    /// Opens the entry as the kind it was seen to be.
    pub(super) fn open(&self, kind: Kind) -> Result<Entry> {
        let open = |flags| fs::openat(&self.dir, &self.name, flags | NEVER_FOLLOW, Mode::empty());
        let readable = matches!(kind, Kind::File | Kind::Directory).then(|| open(OFlags::RDONLY | INERT));
        let (fd, readable) = match readable {
            None | Some(Err(Errno::ACCESS)) => (open(OFlags::PATH), false),
            Some(fd) => (fd, true),
        };
        let entry = Entry::new(fd.on("open", &self.path)?, self.path.clone(), readable)?;
        if entry.stat.kind != kind {
            return Err(Error::Refused(format!("{} was replaced while it was being opened", self.path.display())));
        }
        Ok(entry)
    }

    pub(super) fn open_if_present(&self) -> Result<Option<Entry>> {
        self.stat()?.map(|found| self.open(found.kind)).transpose()
    }

    pub(super) fn unlink(&self, kind: Kind) -> Result<()> {
        let flags = if kind == Kind::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        fs::unlinkat(&self.dir, &self.name, flags).on("remove", &self.path)
    }

    /// Kernels before 5.8 cannot say, and the answer is then no.
    pub(super) fn is_mount_point(&self) -> bool {
        fs::statx(&self.dir, &self.name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty())
            .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
    }

    pub(super) fn directory_stat(&self) -> Result<Stat> {
        Ok(fs::fstat(&self.dir).on("inspect the directory of", &self.path)?.into())
    }

    /// Makes the entry, and all below it, durable.
    pub(super) fn sync_tree(&self) -> Result<()> {
        match self.open_if_present()? {
            // One sync of the whole file system costs far less than one for each file.
            Some(entry) if entry.stat.is_dir() => fs::syncfs(entry.reader()?).on("sync", &self.path),
            Some(entry) => entry.sync().and_then(|()| self.sync_directory()),
            None => self.sync_directory(),
        }
    }

    /// Makes the name's coming or going durable.
    pub(super) fn sync_directory(&self) -> Result<()> {
        match fs::openat(&self.dir, ".", OFlags::RDONLY | NEVER_FOLLOW, Mode::empty()).and_then(fs::fsync) {
            // The directory may be closed to reading, or on a file system that has no such sync.
            Err(Errno::ACCESS | Errno::INVAL) => Ok(()),
            synced => synced.on("sync the directory of", &self.path),
        }
    }
}

pub(super) struct Entry {
    pub file: File,
    /// As it was when opened.
    pub stat: Stat,
    pub path: PathBuf,
    /// If not, the descriptor only names the entry, and changes go through `/proc`.
    readable: bool,
}

impl Entry {
    pub(super) fn new(fd: OwnedFd, path: PathBuf, readable: bool) -> Result<Self> {
        Ok(Self { stat: fs::fstat(&fd).on("inspect", &path)?.into(), file: fd.into(), path, readable })
    }

    pub(super) fn refresh(&mut self) -> Result<()> {
        self.stat = fs::fstat(&self.file).on("inspect", &self.path)?.into();
        Ok(())
    }

    pub(super) fn proc_path(&self) -> String {
        format!("/proc/self/fd/{}", self.file.as_raw_fd())
    }

    /// The open file, at its start.
    pub(super) fn reader(&self) -> Result<&File> {
        if !self.readable {
            return Err(Errno::ACCESS).on("read", &self.path);
        }
        (&self.file).rewind().on("read", &self.path)?;
        Ok(&self.file)
    }

    pub(super) fn link_target(&self) -> Result<Name> {
        let target = fs::readlinkat(&self.file, "", Vec::new()).on("read the link", &self.path)?;
        Ok(Name::from_bytes(target.as_bytes()))
    }

    /// What a directory holds, by name.
    pub(super) fn children(&self) -> Result<Vec<Place>> {
        let dir = Rc::new(OwnedFd::from(self.reader()?.try_clone().on("list", &self.path)?));
        let mut children = Vec::new();
        for child in Dir::read_from(&dir).on("list", &self.path)? {
            let name = OsStr::from_bytes(child.on("list", &self.path)?.file_name().to_bytes()).to_owned();
            if name != "." && name != ".." {
                children.push(Place { dir: dir.clone(), path: self.path.join(&name), name });
            }
        }
        children.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(children)
    }

    /// The place of a name in this directory.
    pub(super) fn child(&self, name: &OsStr) -> Result<Place> {
        let dir = Rc::new(self.file.try_clone().on("open", &self.path)?.into());
        Ok(Place { dir, name: name.to_owned(), path: self.path.join(name) })
    }

    /// Only files and directories are taken to have any.
    pub(super) fn xattrs(&self) -> Result<Xattrs> {
        let names = match self.readable.then(|| sized(|buffer| fs::flistxattr(&self.file, buffer))) {
            None | Some(Err(Errno::NOTSUP)) => return Ok(Vec::new()),
            Some(names) => names.on("read the extended attributes of", &self.path)?,
        };
        let mut xattrs = Vec::new();
        for name in names.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let value = sized(|buffer| fs::fgetxattr(&self.file, name, buffer));
            let value = value.on("read the extended attributes of", &self.path)?;
            xattrs.push((Name::from_bytes(name), Name::from_bytes(&value)));
        }
        xattrs.sort();
        Ok(xattrs)
    }

    pub(super) fn set_xattr(&self, name: &Name, value: Option<&Name>) -> Result<()> {
        match value {
            Some(value) => fs::fsetxattr(&self.file, name.bytes(), value.bytes(), XattrFlags::empty()),
            None => fs::fremovexattr(&self.file, name.bytes()),
        }
        .on("set an extended attribute of", &self.path)
    }

    pub(super) fn chown(&self, uid: u32, gid: u32) -> Result<()> {
        // To the system call, the highest id means "leave it".
        let done = if uid == u32::MAX || gid == u32::MAX {
            Err(Errno::INVAL)
        } else {
            fs::chownat(&self.file, "", Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)), AtFlags::EMPTY_PATH)
        };
        done.on("change the owner of", &self.path)
    }

    pub(super) fn chmod(&self, mode: u32) -> Result<()> {
        let mode = Mode::from_raw_mode(mode);
        if self.readable { fs::fchmod(&self.file, mode) } else { fs::chmod(self.proc_path(), mode) }
            .on("change the mode of", &self.path)
    }

    pub(super) fn set_times(&self, accessed: Time, modified: Time) -> Result<()> {
        let exact = |Time(seconds, nanoseconds)| fs::Timespec { tv_sec: seconds, tv_nsec: nanoseconds.into() };
        let times = fs::Timestamps { last_access: exact(accessed), last_modification: exact(modified) };
        if self.readable {
            fs::futimens(&self.file, &times)
        } else {
            fs::utimensat(fs::CWD, self.proc_path(), &times, AtFlags::empty())
        }
        .on("set the times of", &self.path)
    }

    pub(super) fn sync(&self) -> Result<()> {
        match self.readable.then(|| fs::fsync(&self.file)) {
            None | Some(Err(Errno::INVAL)) => Ok(()),
            Some(synced) => synced.on("sync", &self.path),
        }
    }
}

/// Calls a function that fills a buffer: with a small one, then with the largest that the kernel can need.
pub(super) fn sized(fill: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> rustix::io::Result<Vec<u8>> {
    let attempt = |size| {
        let mut buffer = vec![0; size];
        let length = fill(&mut buffer)?;
        buffer.truncate(length);
        Ok(buffer)
    };
    attempt(256).or_else(|error| if error == Errno::RANGE { attempt(1 << 16) } else { Err(error) })
}
