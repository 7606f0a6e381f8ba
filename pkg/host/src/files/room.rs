//! The free room of a file system, so that work is refused before it fills the disk.

use std::io;
use std::os::fd::AsFd;

use rustix::fs::{self, StatVfs};

use super::place::Place;
use crate::{IoContext, Result};

/// Less than this may use the reserve, since it may be what cleans up.
const SMALL: u64 = 1 << 20;
const MOST_RESERVED: u64 = 256 << 20;

pub(crate) struct Room(StatVfs);

fn shortage(needed: String, free: String) -> io::Error {
    io::Error::new(io::ErrorKind::StorageFull, format!("No space left for {needed}: {free} can be used"))
}

fn amount(bytes: u64) -> String {
    if bytes < 10 << 20 { format!("{} KiB", bytes.div_ceil(1 << 10)) } else { format!("{} MiB", bytes >> 20) }
}

impl Place {
    /// Refuses a large copy that cannot fit, before it fills the disk.
    pub(super) fn check_room(&self, bytes: u64) -> Result<()> {
        if bytes < SMALL {
            return Ok(());
        }
        Room::of(&self.dir).and_then(|room| room.check(bytes)).on("write", &self.path)
    }
}

impl Room {
    pub(crate) fn of(entry: impl AsFd) -> io::Result<Self> {
        Ok(Self(fs::fstatvfs(entry)?))
    }

    /// What a file of this size takes.
    pub(crate) fn taken_by(&self, size: u64) -> u64 {
        // A network file system gives its transfer size as the block.
        size.checked_next_multiple_of(self.0.f_frsize.min(4096)).unwrap_or(size)
    }

    /// Whether this much fits at all.
    fn check(&self, bytes: u64) -> io::Result<()> {
        let blocks = if rustix::process::geteuid().is_root() { self.0.f_bfree } else { self.0.f_bavail };
        self.compare(bytes, blocks.saturating_mul(self.0.f_frsize))
    }

    /// Whether `bytes` more of a download or an archive fit, and leave the host a reserve. `whole` is its size so far.
    pub(crate) fn check_with_reserve(&self, bytes: u64, whole: u64) -> io::Result<()> {
        if whole < SMALL {
            return self.check(bytes);
        }
        let [size, free] = [self.0.f_blocks, self.0.f_bavail].map(|blocks| blocks.saturating_mul(self.0.f_frsize));
        self.compare(bytes, free.saturating_sub(MOST_RESERVED.min(size / 20)))
    }

    pub(crate) fn check_entries(&self, count: u64) -> io::Result<()> {
        match self.0.f_files > 0 && count > self.0.f_ffree {
            true => Err(shortage(format!("{count} more files"), format!("{} inodes", self.0.f_ffree))),
            false => Ok(()),
        }
    }

    /// A file system with no limit reports a size of zero.
    fn compare(&self, bytes: u64, usable: u64) -> io::Result<()> {
        if self.0.f_blocks == 0 || bytes <= usable {
            return Ok(());
        }
        Err(shortage(format!("{} more", amount(bytes)), amount(usable)))
    }
}
