//! Reverting the journals of earlier releases, in which a new directory's record stood in for those of the small files
//! that went straight into it. After a loss of power these are known by their times.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::change::Change;
use super::disks::BOOT;
use super::name::Name;
use super::publish::UNSYNCED_SIZE;
use super::view::Found;
use super::{Kind, Stat, Time};
use crate::Result;
use crate::undo::Reverting;

/// How long after the directory such a file can have been made.
const RECOGNISED_SECONDS: u64 = 2;

/// When a directory was made.
#[derive(Serialize, Deserialize)]
pub(super) struct Birth {
    boot: String,
    time: Time,
}

impl Birth {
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
