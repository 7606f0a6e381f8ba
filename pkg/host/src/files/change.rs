//! The undo record of every change to files.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::birth::Birth;
use super::disks::{Disk, disks_of};
use super::name::Name;
use super::node::Node;
use super::owners::Owners;
use super::publish::staging_name;
use super::restore::Restoration;
use super::tree::Nodes;
use crate::undo::{Reverted, Reverting, Run, Touched, Undo};
use crate::{Result, Writer};

/// Entries that change together, and are undone together or not at all.
#[derive(Serialize, Deserialize)]
pub(crate) struct Files {
    /// The tops of the trees that the changes are in.
    pub(super) tops: Vec<Name>,
    /// Each directory before what it holds.
    pub(super) changes: Vec<Change>,
    pub(super) extent: Extent,
    /// A tool is at work, so only what was there before is known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) unobserved: bool,
    pub(super) staging: String,
    /// Only in the journals of earlier releases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) birth: Option<Birth>,
    /// What the tops were on. `None` if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) disks: Option<Vec<Disk>>,
    #[serde(default, skip_serializing_if = "Owners::is_empty")]
    pub(super) owners: Owners,
    #[serde(default, skip_serializing_if = "Keeping::is_usual")]
    pub(super) keeping: Keeping,
    /// What the tool wrote turned out to hold a secret.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) hides_diff: bool,
}

/// What a revert moves into the journal, and does not destroy.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Keeping {
    /// Only what may be someone else's work.
    #[default]
    Doubtful,
    /// Also what the change created: a command may have made a key or a backup.
    Created,
    All,
}

impl Keeping {
    fn is_usual(&self) -> bool {
        *self == Self::Doubtful
    }

    pub(super) fn covers(self, change: &Change) -> bool {
        self == Self::All || (self == Self::Created && change.before.is_none())
    }
}

/// What a record answers for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Extent {
    /// All but the times, which come back only with content.
    Entries,
    /// As `Entries`, but the entry is replaced even if it looks the same: it is a hard link that was not there.
    Replacement,
    Times,
    /// The attributes of whichever entries still exist.
    Ownership,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    pub path: Name,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

impl Change {
    /// One change for each path on either side.
    pub(super) fn between(mut before: Nodes, mut after: Nodes) -> Vec<Self> {
        let paths: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
        let change = |path| Self { before: before.remove(&path), after: after.remove(&path), path: Name::new(path) };
        paths.into_iter().map(change).collect()
    }

    pub(super) fn is_nothing(&self) -> bool {
        alike(self.before.as_ref(), self.after.as_ref())
    }
}

pub(super) fn alike(left: Option<&Node>, right: Option<&Node>) -> bool {
    left.zip(right).map_or(left.is_none() && right.is_none(), |(left, right)| left.is_like(right))
}

impl Files {
    pub(super) fn new(tops: Vec<Name>, changes: Vec<Change>, extent: Extent) -> Self {
        let (unobserved, birth, disks, owners, keeping, hides_diff) = Default::default();
        Self { tops, changes, extent, unobserved, staging: staging_name(), birth, disks, owners, keeping, hides_diff }
    }

    /// Notes what the paths and the owners' ids stand for, while they still do.
    pub(super) fn placed(self, writer: &Writer) -> Result<Self> {
        if !writer.is_recording() {
            return Ok(self);
        }
        let owners = writer.owners_of(self.changes.iter().filter_map(|change| change.before.as_ref()))?;
        Ok(Self { disks: disks_of(self.tops.iter().map(Name::path)), owners, ..self })
    }

    pub(super) fn before(&self) -> Nodes {
        self.changes.iter().filter_map(|change| Some((change.path.path().to_owned(), change.before.clone()?))).collect()
    }
}

impl Undo for Files {
    const KIND: &'static str = "files";

    fn subject(&self) -> String {
        self.tops.iter().map(|top| top.0.to_string_lossy()).collect::<Vec<_>>().join(", ")
    }

    fn touched(&self) -> Vec<Touched> {
        self.things()
    }

    fn forward_diff(&self, run: &Run) -> Option<String> {
        self.diff(run).filter(|_| !self.hides_diff)
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let disks = self.disks.as_ref().filter(|_| self.unobserved || !self.changes.is_empty());
        if let Some(why) = disks.and_then(|disks| reverting.misplaced(self.tops.iter().map(Name::path), disks)) {
            return Ok(Reverted::Conflict(why));
        }
        Restoration { files: self, reverting }.run()
    }
}
