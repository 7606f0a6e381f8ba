//! Group commit: one synced record names the files and directories that are about to be made, so that theirs need no
//! sync of their own. Should a loss of power take those, the names say where to look.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::change::{Change, Extent, Files, Keeping};
use super::disks::{BOOT, disks_of};
use super::name::Name;
use super::node::{Depth, Node};
use super::resolve::resolve_again;
use super::{Kind, publish};
use crate::Writer;
use crate::undo::Label;

/// How many expected paths one record names at most.
const LARGEST_GROUP: usize = 64;

/// Paths at which nothing was when this was recorded, in the order in which they are to be made.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Announcement {
    boot: String,
    /// The temporary name that each is made under.
    staging: String,
    paths: Vec<(Name, Label)>,
}

/// What the run is about to make, and how much of that the latest synced record names.
#[derive(Default)]
pub(crate) struct Group {
    expected: Vec<(PathBuf, Label)>,
    announced: HashSet<PathBuf>,
    staging: String,
}

/// How the record of a change reaches the disk.
pub(crate) enum Commit {
    /// Before the change starts.
    Synced(Option<Announcement>),
    /// With a later record. An earlier one has announced the change.
    Covered,
}

impl Writer<'_> {
    /// Names the paths that the next changes are likely to create, each with its step if that is not the current one.
    /// A wrong guess costs only a sync.
    pub fn expect_new(&self, upcoming: impl Iterator<Item = (PathBuf, Option<Label>)>) {
        let (mut upcoming, own) = (upcoming.peekable(), self.current_label());
        if upcoming.peek().is_some_and(|(next, _)| self.group().announced.contains(next)) {
            return;
        }
        let labelled = upcoming.take(LARGEST_GROUP).map(|(path, label)| (path, label.unwrap_or_else(|| own.clone())));
        let expected = labelled.take_while(|(_, label)| !label.unrecorded).collect();
        self.group().expected = expected;
    }

    /// For the record of a change that makes an entry where none is.
    pub(super) fn commit_of_new(&self, path: &Path, files: &mut Files) -> Commit {
        let mut group = self.group();
        if group.announced.remove(path) {
            files.staging.clone_from(&group.staging);
            return Commit::Covered;
        }
        let expected = std::mem::take(&mut group.expected);
        Commit::Synced(Announcement::of(expected, path))
    }
}

impl Group {
    /// A record has been synced, so only what that one announces is covered.
    pub(crate) fn synced(&mut self, announcement: Option<Announcement>) {
        self.announced.clear();
        if let Some(Announcement { staging, paths, .. }) = announcement {
            self.staging = staging;
            self.announced.extend(paths.into_iter().map(|(path, _)| PathBuf::from(path.0)));
        }
    }
}

impl Announcement {
    /// Those of `expected` that are missing, with the missing directories above them. The record itself is about `own`.
    fn of(expected: Vec<(PathBuf, Label)>, own: &Path) -> Option<Self> {
        let (mut paths, mut seen) = (Vec::new(), HashSet::from([own.to_owned()]));
        for (path, label) in expected {
            let is_missing = |path: &Path| path.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound);
            let missing: Vec<_> = path.ancestors().take_while(|it| seen.insert(it.into()) && is_missing(it)).collect();
            paths.extend(missing.into_iter().rev().map(|path| (Name::new(path), label.clone().masked())));
        }
        let boot = BOOT.clone().filter(|_| !paths.is_empty())?;
        Some(Self { boot, staging: publish::staging_name(), paths })
    }

    /// The changes whose records a loss of power may have taken, as the host shows them. `recorded` are those it left.
    pub(crate) fn unrecorded(&self, recorded: &[Files]) -> Vec<(Label, Files)> {
        // Without a reboot the log has all that was ever written to it.
        if BOOT.as_ref().is_none_or(|boot| *boot == self.boot) {
            return Vec::new();
        }
        let recorded: HashSet<_> = recorded.iter().flat_map(|files| &files.tops).map(Name::path).collect();
        let lost = self.paths.iter().filter(|(path, _)| !recorded.contains(path.path()));
        lost.filter_map(|(path, label)| Some((label.clone(), self.observe(path)?))).collect()
    }

    fn observe(&self, path: &Name) -> Option<Files> {
        let place = resolve_again(path.path()).ok()?;
        let made = place.open_if_present().ok()?.and_then(|entry| Node::observe(&entry, Depth::Digest).ok());
        if made.is_none() {
            place.sibling(&self.staging).stat().ok()??;
        }
        // Nothing proves that a file is the run's, so revert does not destroy it.
        let is_file = made.as_ref().is_some_and(|made| made.kind != Kind::Directory);
        let keeping = if is_file { Keeping::All } else { Keeping::Doubtful };
        let change = made.map(|made| Change { path: path.clone(), before: None, after: Some(made) });
        let files = Files::new(vec![path.clone()], change.into_iter().collect(), Extent::Entries);
        Some(Files { staging: self.staging.clone(), keeping, disks: disks_of([path.path()].into_iter()), ..files })
    }
}
