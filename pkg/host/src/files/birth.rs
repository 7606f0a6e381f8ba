//! Small files that go straight into a directory that the run has just made.
//!
//! The directory's synced record says that nothing was there, so theirs wait for the next sync. Only a loss of power
//! can lose those records, and revert then knows the files by their times.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::change::Change;
use super::name::Name;
use super::publish::UNSYNCED_SIZE;
use super::view::Found;
use super::{Kind, Stat, Time};
use crate::Result;
use crate::undo::Reverting;

/// How long after a directory's record it covers new files.
const COVER: Duration = Duration::from_secs(1);
/// As [`COVER`], with room for a slow write and for the coarse clock of file times.
const RECOGNISED_SECONDS: u64 = 2;

pub(super) static BOOT: LazyLock<Option<String>> =
    LazyLock::new(|| Some(std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().to_owned()));

/// The directory that the run's latest synced record made.
pub(crate) struct Fresh {
    pub(super) path: PathBuf,
    pub(super) since: Instant,
}

impl Fresh {
    pub(super) fn covers(&self, change: &Change) -> bool {
        let digest = change.after.as_ref().and_then(|node| node.digest.as_ref());
        change.before.is_none()
            && digest.is_some_and(|digest| digest.size <= UNSYNCED_SIZE)
            && change.path.path().parent() == Some(&self.path)
            && self.since.elapsed() < COVER
    }
}

/// When a directory was made.
#[derive(Serialize, Deserialize)]
pub(super) struct Birth {
    boot: String,
    time: Time,
}

impl Birth {
    /// `None` where a reboot could not be told afterwards.
    pub(super) fn now() -> Option<Self> {
        Some(Self { boot: BOOT.clone()?, time: Time::now() })
    }

    /// The files in the directory whose records a loss of power may have taken.
    pub(super) fn unrecorded_in(&self, directory: &Path, reverting: &Reverting) -> Result<Vec<Change>> {
        let may_have_lost_records = reverting.is_last_synced && BOOT.as_ref() != Some(&self.boot);
        let is_directory = |found| matches!(found, Found::Entry(node) if node.kind == Kind::Directory);
        let mut changes = Vec::new();
        if !may_have_lost_records || !is_directory(reverting.look(directory, false)?) {
            return Ok(changes);
        }
        for path in reverting.children_of(directory)? {
            if reverting.lstat(&path)?.is_some_and(|stat| self.could_cover(&stat))
                && let Found::Entry(node) = reverting.look(&path, true)?
            {
                changes.push(Change { path: Name::new(path), before: None, after: Some(*node) });
            }
        }
        Ok(changes)
    }

    /// Any later edit, move or change of owner would show in the time of the last change, which nobody can set.
    fn could_cover(&self, stat: &Stat) -> bool {
        stat.is_file() && stat.size <= UNSYNCED_SIZE && stat.changed.0.abs_diff(self.time.0) <= RECOGNISED_SECONDS
    }
}
