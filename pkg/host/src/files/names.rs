//! Files with several names. Putting one name back makes a new file, and attributes belong to the file.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::restore::{Item, Restoration};
use super::verdict::Action;
use super::view::Found;
use crate::Result;

/// The search for another name reads a whole directory, so it is not made for each entry of a tree.
const MOST_SEARCHED: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Inode {
    pub number: u64,
    pub names: u64,
}

impl Inode {
    pub(super) fn is_alone(&self) -> bool {
        self.names < 2
    }
}

impl Restoration<'_> {
    /// Finds the files that the items can be linked to again, and gives what stays for the others.
    pub(super) fn reunite(&self, items: &mut [Item]) -> Result<Vec<String>> {
        let mut in_record = HashMap::<u64, u64>::new();
        for before in self.files.changes.iter().filter_map(|change| change.before.as_ref()) {
            *in_record.entry(before.inode.number).or_default() += 1;
        }
        let (mut stays, mut searches) = (Vec::new(), 0..MOST_SEARCHED);
        for item in items {
            let Some(before) = item.change.before.as_ref().filter(|before| before.linked_to.is_none()) else {
                continue;
            };
            if before.inode.names <= in_record.get(&before.inode.number).copied().unwrap_or(1) {
                continue;
            }
            let path = item.change.path.path().display();
            if matches!(item.verdict.action, Action::Adjust(_)) {
                let is_apart = item.now.as_ref().is_some_and(|now| now.inode.number != before.inode.number);
                stays.extend(is_apart.then(|| format!("the new attributes of the other names that {path} had")));
                continue;
            }
            item.original = searches.next().map(|_| self.other_name(item)).transpose()?.flatten();
            stays.extend(item.original.is_none().then(|| format!("the hard link from {path} to its other names")));
        }
        Ok(stays)
    }

    /// The same file in the same directory, still as it was.
    fn other_name(&self, item: &Item) -> Result<Option<PathBuf>> {
        let (Some(before), Some(directory)) = (&item.change.before, item.path().parent()) else { return Ok(None) };
        let changed: HashSet<_> = self.files.changes.iter().map(|change| change.path.path()).collect();
        let beside = self.reverting.children_of(directory).unwrap_or_default();
        for path in beside.into_iter().filter(|path| !changed.contains(&**path)) {
            let is_it = |with_digest| {
                Ok::<_, crate::Error>(matches!(self.reverting.look(&path, with_digest)?, Found::Entry(node)
                    if node.inode.number == before.inode.number && node.is_like(before)))
            };
            if is_it(false)? && is_it(true)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}
