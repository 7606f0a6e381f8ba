//! Which file system a path was on, so that a revert does not take an empty mount point for it.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::{Deserialize, Serialize};

use crate::mounts::unescaped;
use crate::undo::Reverting;

pub(super) static BOOT: LazyLock<Option<String>> =
    LazyLock::new(|| Some(std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().to_owned()));

/// A mounted file system other than the root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Disk {
    point: PathBuf,
    fstype: String,
    source: String,
    /// The directory of it that is shown.
    root: PathBuf,
    /// What `statvfs` calls it.
    id: u64,
    /// For one in memory, which a reboot empties and gives a new id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    boot: Option<String>,
}

struct Table {
    /// The kernel flags it once the mounts have changed.
    file: File,
    disks: Vec<Disk>,
}

thread_local! {
    static TABLE: RefCell<Option<Table>> = const { RefCell::new(None) };
}

impl Table {
    fn read() -> Option<Self> {
        let (mut file, mut bytes) = (File::open("/proc/self/mountinfo").ok()?, Vec::new());
        file.read_to_end(&mut bytes).ok()?;
        let mut all: Vec<(String, Disk)> = Vec::new();
        for (own, shared) in String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.split_once(" - ")) {
            let (own, shared): (Vec<_>, Vec<_>) = (own.split(' ').collect(), shared.split(' ').collect());
            let ([_, _, device, root, point, ..], [fstype, source, ..]) = (&own[..], &shared[..]) else { continue };
            let (point, root) = (PathBuf::from(unescaped(point)), PathBuf::from(unescaped(root)));
            // A service's sandbox mounts directories on themselves.
            let under = all.iter().filter(|(_, disk)| point.starts_with(&disk.point)).max_by_key(|it| &it.1.point);
            let shows_same = |(other, disk): &(String, Disk)| {
                other == device && point.strip_prefix(&disk.point).is_ok_and(|rest| disk.root.join(rest) == root)
            };
            if !under.is_some_and(shows_same) {
                let boot = BOOT.clone().filter(|_| matches!(*fstype, "tmpfs" | "ramfs" | "devtmpfs"));
                let disk = Disk { point, root, fstype: (*fstype).to_owned(), source: unescaped(source), id: 0, boot };
                all.push(((*device).to_owned(), disk));
            }
        }
        Some(Self {
            file,
            disks: all.into_iter().map(|(_, disk)| disk).filter(|it| it.point.parent().is_some()).collect(),
        })
    }

    fn is_current(&self) -> bool {
        poll(&mut [PollFd::new(self.file.as_fd(), PollFlags::POLLPRI)], PollTimeout::ZERO) == Ok(0)
    }
}

/// The disks that these paths are on. `None` if the mounts cannot be read.
pub(super) fn disks_of<'a>(paths: impl Iterator<Item = &'a Path>) -> Option<Vec<Disk>> {
    TABLE.with_borrow_mut(|table| {
        *table = table.take().filter(Table::is_current).or_else(Table::read);
        let (all, mut found) = (&table.as_ref()?.disks, Vec::<Disk>::new());
        for path in paths {
            let nearest = all.iter().filter(|disk| path.starts_with(&disk.point)).max_by_key(|disk| &disk.point);
            if let Some(disk) = nearest.filter(|disk| found.iter().all(|known| known.point != disk.point)) {
                found.push(Disk { id: rustix::fs::statvfs(&disk.point).map_or(0, |it| it.f_fsid), ..disk.clone() });
            }
        }
        Some(found)
    })
}

impl Disk {
    /// A reboot may rename a device, and with most file systems changes the id too.
    fn is(&self, other: &Self) -> bool {
        let is_known_otherwise = match &*self.fstype {
            "ext2" | "ext3" | "ext4" | "btrfs" => false,
            _ => self.source == other.source && (self.boot.is_none() || self.boot != other.boot),
        };
        let (same_id, same_source) = (self.id == other.id, self.source == other.source);
        (&self.point, &self.fstype, &self.root) == (&other.point, &other.fstype, &other.root)
            && ((same_id && (self.id != 0 || same_source)) || is_known_otherwise)
    }
}

impl Reverting<'_> {
    /// Why these paths are not on the disks that they were on. `force` accepts another disk, but not a missing one.
    pub(super) fn misplaced<'a>(&self, paths: impl Iterator<Item = &'a Path>, then: &[Disk]) -> Option<String> {
        let remounted = &self.pretended.borrow().remounted;
        let paths: Vec<_> = paths.filter(|path| !remounted.iter().any(|point| path.starts_with(point))).collect();
        let now = disks_of(paths.iter().copied())?;
        let then = || then.iter().filter(|disk| paths.iter().any(|path| path.starts_with(&disk.point)));
        if let Some(missing) = then().find(|disk| !now.iter().any(|it| it.point.starts_with(&disk.point))) {
            let (point, source) = (missing.point.display(), &missing.source);
            return Some(format!("{point} is not mounted. Mount {source} there, then revert again"));
        }
        let other = now.iter().find(|disk| !self.force && !then().any(|was| was.is(disk)))?;
        Some(format!("another file system is mounted at {} than when the run changed it", other.point.display()))
    }
}
