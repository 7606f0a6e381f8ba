//! What work that stopped half-way has changed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zester_host::Host;
use zester_state::prelude::*;

use super::work::Action;

impl Action {
    /// The path that it changes, and how. A backup is no change to the host.
    fn summary(&self) -> Option<(&Path, Dict)> {
        Some(match self {
            Self::MakeDirectories(path, _) => (path, dict! { "directory" => "new" }),
            Self::Write { path, .. } | Self::Append { path, .. } => (path, dict! { "content" => "written" }),
            Self::SetAttributes(path, ..) | Self::SetTimes { path, .. } => (path, dict! { "attributes" => "set" }),
            Self::Symlink { path, target, .. } => (path, dict! { "target" => target }),
            Self::HardLink { path, original } => (path, dict! { "target" => original }),
            Self::Copy { from, to, .. } => (to, dict! { "copied from" => from }),
            Self::Rename { from, to } => (to, dict! { "moved from" => from }),
            Self::Remove(_) | Self::Backup { .. } => return None,
        })
    }

    /// After its failure: a move between file systems may have made its copy, and not removed all of the source.
    pub(super) fn may_have_begun(&self, host: &Host) -> bool {
        matches!(self, Self::Rename { to, .. } if matches!(host.lstat(to), Ok(Some(_))))
    }

    /// The entries that it takes away one by one, and so could take only some of.
    pub(super) fn at_stake(&self, host: &Host) -> Vec<PathBuf> {
        match self {
            Self::Remove(top) if host.lstat(top).ok().flatten().is_some_and(|found| found.is_dir()) => {
                host.walk(top).unwrap_or_default().into_iter().map(|(path, _)| path).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// A path that is finished is reported as `planned` has it. `at_stake` is that of the action that failed.
pub(super) fn changes(
    host: &Host,
    (done, left): (&[Action], &[Action]),
    planned: &Dict,
    at_stake: Vec<PathBuf>,
) -> Dict {
    let unfinished: HashSet<_> = left.iter().filter_map(Action::summary).map(|(path, _)| path).collect();
    let changes = Dict::new();
    for (path, summary) in done.iter().filter_map(Action::summary) {
        let finished = planned.lookup(&path.into()).filter(|_| !unfinished.contains(path));
        if changes.lookup(&path.into()).is_none() {
            changes.insert(path, finished.unwrap_or(summary.into()));
        }
    }
    let wholly = done.iter().filter_map(|action| if let Action::Remove(path) = action { Some(path) } else { None });
    let mut removed: Vec<_> = wholly.cloned().collect();
    for path in at_stake.into_iter().filter(|path| matches!(host.lstat(path), Ok(None))) {
        if !removed.last().is_some_and(|above| path.starts_with(above)) {
            removed.push(path);
        }
    }
    changes.extend((!removed.is_empty()).then(|| ("removed".into(), removed.into())));
    changes
}
