//! What was at the paths that a command touched, and how they differ now.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use zester_trace::Reach;

use crate::Result;
use crate::files::Kind;
use crate::files::change::{Change, Extent, Files, Keeping};
use crate::files::name::Name;
use crate::files::node::{Depth, Node};
use crate::files::place::Place;
use crate::files::resolve::resolve_again;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Saved {
    pub path: Name,
    pub before: Option<Node>,
    /// With `Tree`, a path below that has no entry of its own was not there.
    pub reach: Reach,
}

#[derive(Default)]
pub(super) struct Ledger {
    entries: BTreeMap<PathBuf, Saved>,
    /// The directories that the entries were in, since after a gap those may have gone unseen.
    pub parents: HashMap<PathBuf, Node>,
}

/// `None` if its directory has gone, or has become a link.
pub(super) fn place_of(path: &Path) -> Result<Option<Place>> {
    match resolve_again(path) {
        Err(error) if error.is_not_found() || error.has_errno(Errno::LOOP) => Ok(None),
        place => place.map(Some),
    }
}

/// Calls `each` for an entry and, where it says so, for what a directory holds. An entry may go meanwhile.
pub(super) fn descend(place: &Place, each: &mut dyn FnMut(&Place) -> Result<bool>) -> Result<()> {
    let children = each(place).and_then(|goes_on| match goes_on && place.stat()?.is_some_and(|it| it.is_dir()) {
        true => place.open(Kind::Directory)?.children(),
        false => Ok(Vec::new()),
    });
    match children {
        Err(error) if error.is_not_found() => Ok(()),
        children => children?.iter().try_for_each(|child| descend(child, each)),
    }
}

impl Ledger {
    pub fn get(&self, path: &Path) -> Option<&Saved> {
        self.entries.get(path)
    }

    pub fn put(&mut self, saved: Saved) {
        self.entries.insert(saved.path.path().to_owned(), saved);
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries.keys().map(PathBuf::as_path)
    }

    fn is_in_tree(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|above| self.get(above).is_some_and(|saved| saved.reach == Reach::Tree))
    }

    /// How the host differs now, but for what `is_left_out` accepts and all below that.
    pub fn changes(&self, is_left_out: &dyn Fn(&Path) -> bool) -> Result<Vec<Change>> {
        let mut after = BTreeMap::new();
        for (path, saved) in self.entries.iter().filter(|(path, _)| !self.is_in_tree(path)) {
            let Some(top) = place_of(path)? else { continue };
            descend(&top, &mut |place| {
                let Some(entry) = (!is_left_out(&place.path)).then(|| place.open_if_present()).transpose()?.flatten()
                else {
                    return Ok(false);
                };
                let depth = if saved.reach == Reach::Attributes { Depth::Attributes } else { Depth::Digest };
                after.insert(place.path.clone(), Node::observe(&entry, depth)?);
                Ok(saved.reach == Reach::Tree)
            })?;
        }
        let found = self.entries.iter().filter(|(path, _)| !path.ancestors().any(is_left_out));
        let before = found.filter_map(|(path, saved)| Some((path.clone(), saved.before.clone()?)));
        let mut changes = Change::between(before.collect(), after);
        // The command had only the attributes in hand, so anything more is someone else's doing.
        let is_foreign = |change: &Change| {
            self.get(change.path.path()).is_some_and(|saved| saved.reach == Reach::Attributes)
                && change.attribute_sides(Extent::Entries).is_none()
        };
        changes.retain(|change| !change.is_nothing() && !is_foreign(change));
        self.add_lost_parents(&mut changes);
        link_names(&mut changes);
        Ok(changes)
    }

    fn add_lost_parents(&self, changes: &mut Vec<Change>) {
        let restored = || changes.iter().filter(|change| change.before.is_some()).map(|change| change.path.path());
        let above: HashSet<_> = restored().flat_map(|path| path.ancestors().skip(1)).collect();
        let lost = &above - &restored().collect();
        let lost = lost.into_iter().filter(|path| path.symlink_metadata().is_err());
        let change = |path: &Path| {
            Some(Change { path: Name::new(path), before: Some(self.parents.get(path)?.clone()), after: None })
        };
        changes.extend(lost.filter_map(change).collect::<Vec<_>>());
        changes.sort_by(|left, right| left.path.path().cmp(right.path.path()));
    }
}

/// Names of one file come back as that.
fn link_names(changes: &mut [Change]) {
    let mut first_names = HashMap::new();
    for Change { path, before, .. } in changes {
        let Some(node) = before.as_mut().filter(|node| !node.inode.is_alone()) else { continue };
        let Some(digest) = node.digest.as_ref().filter(|digest| digest.saved().is_some()) else { continue };
        let first = first_names.entry((node.inode.number, digest.sha256.clone())).or_insert_with(|| path.clone());
        node.linked_to = (first != path).then(|| first.clone());
    }
}

impl Files {
    pub(super) fn scattered(changes: Vec<Change>, keeping: Keeping) -> Self {
        let mut tops: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        tops.dedup_by(|later, earlier| later.path().starts_with(earlier.path()));
        Self { keeping, ..Self::new(tops, changes, Extent::Entries) }
    }
}
