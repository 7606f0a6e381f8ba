//! The undo record of every change to files.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::fresh::Birth;
use super::name::Name;
use super::node::Node;
use super::publish::staging_name;
use super::restore::Restoration;
use super::tree::Nodes;
use crate::Result;
use crate::undo::{Reverted, Reverting, Undo};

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
    /// The one change makes a directory, which then covers new files in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) birth: Option<Birth>,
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
        Self { tops, changes, extent, unobserved: false, staging: staging_name(), birth: None }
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

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        Restoration { files: self, reverting }.run()
    }
}
