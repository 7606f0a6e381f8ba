//! Who is behind this process, and who else is running something.

use std::fs;
use std::os::unix::fs::MetadataExt;

use nix::unistd::{getegid, geteuid, getuid};

/// The accounts that run this process or started it.
pub struct Actors {
    pub uid: u32,
    /// All of them, `uid` included.
    pub uids: Vec<u32>,
    pub gid: u32,
    pub sudo_user: Option<String>,
}

pub fn is_root() -> bool {
    geteuid().is_root()
}

pub fn acting_accounts() -> Actors {
    let told = [fs::read_to_string("/proc/self/loginuid").ok(), std::env::var("SUDO_UID").ok()];
    let told = told.into_iter().flatten().filter_map(|uid| uid.trim().parse().ok());
    Actors {
        uids: told.chain([getuid().as_raw(), geteuid().as_raw()]).collect(),
        uid: geteuid().as_raw(),
        gid: getegid().as_raw(),
        sudo_user: std::env::var("SUDO_USER").ok(),
    }
}

/// A process of this user. One with another root, as in a container, has no root in common with us and does not count.
pub(super) fn process_of(uid: u32) -> Option<u32> {
    let inode = |path: &str| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let (root, uid) = (inode("/"), uid.to_string());
    let mut pids = fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.find(|pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let ids = status.lines().find_map(|line| line.strip_prefix("Uid:")).unwrap_or_default();
        ids.split_whitespace().any(|id| id == uid) && inode(&format!("/proc/{pid}/root")) == root
    })
}
