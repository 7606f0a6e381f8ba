//! The journalled changes to whole trees, by us and by tools.

use std::path::{Path, PathBuf};

use super::change::{Change, Extent, Files, Keeping};
use super::describe::MOST_LISTED;
use super::keep::CreatedTree;
use super::name::Name;
use super::node::Depth;
use super::place::Place;
use super::resolve::{resolve, resolve_again};
use super::tree::{self, Copier, Nodes};
use super::trust::Access;
use super::{Kind, Links};
use crate::{Error, IoContext, Result, Writer};

impl Writer<'_> {
    /// Removes a file, a link or a whole tree, if it is there. A tree with a mount point in it is refused.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        let place = match resolve(path.as_ref(), Links::NoFollow, Access::Remove) {
            Err(error) if error.is_not_found() => return Ok(()),
            place => place?,
        };
        if place.stat()?.is_none() {
            return Ok(());
        }
        tree::check_removable(&place, self.journal_path().as_deref())?;
        let depth = self.depth_to_save(std::slice::from_ref(&place))?;
        // Saving may just have created the journal.
        tree::check_outside_journal(&place, self.journal_path().as_deref())?;
        let saved = tree::scan(&place, depth)?;
        let files =
            Files::new(vec![Name::new(&place.path)], Change::between(saved.clone(), Nodes::new()), Extent::Entries);
        self.journalled(files.placed(self)?, |_| tree::remove(&place, &|path| saved.contains_key(path)))
    }

    /// Moves an entry or a tree, across file systems too, in place of a file, a link or an empty directory.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        let from = resolve(from.as_ref(), Links::NoFollow, Access::Remove)?;
        let to = resolve(to.as_ref(), Links::NoFollow, Access::Remove)?;
        check_apart(&from, &to)?;
        tree::check_removable(&from, self.journal_path().as_deref())?;
        self.observed(vec![from.path.clone(), to.path.clone()], Extent::Entries, |staging| {
            Copier::new(staging, true).relocate(&from, &to, || Ok(()))
        })
    }

    /// Copies an entry or a tree with its modes; `preserve` adds owners, times, extended attributes and hard links.
    /// Links below the top are copied as links. A directory cannot replace anything.
    pub fn copy_tree(&self, from: impl AsRef<Path>, to: impl AsRef<Path>, preserve: bool) -> Result<()> {
        let from = resolve(from.as_ref(), Links::Follow, Access::Read)?;
        let to = resolve(to.as_ref(), Links::NoFollow, Access::Remove)?;
        check_apart(&from, &to)?;
        self.observed(vec![to.path.clone()], Extent::Entries, |staging| Copier::new(staging, preserve).copy(&from, &to))
    }

    /// Saves files or whole trees, or notes that they are missing, runs a tool that may create, rewrite or delete them,
    /// and records what it did. A path that is a link is saved as a link; see [`Host::real_path`](crate::Host::real_path).
    pub fn guarding<T>(&self, paths: &[impl AsRef<Path>], tool: impl FnOnce() -> Result<T>) -> Result<T> {
        let tops = paths.iter().map(|path| top_of(path.as_ref(), Links::NoFollow)).collect::<Result<_>>()?;
        self.observed(tops, Extent::Entries, |_| tool())
    }

    /// As [`Self::guarding`], for a command that may do anything: links are followed, and revert keeps what it created.
    pub(super) fn guarding_command<T>(&self, paths: &[PathBuf], command: impl FnOnce() -> Result<T>) -> Result<T> {
        let tops = paths.iter().flat_map(|path| [Links::NoFollow, Links::Follow].map(|links| top_of(path, links)));
        self.observed_keeping(tops.collect::<Result<_>>()?, Extent::Entries, Keeping::Created, |_| command())
    }

    /// Records who owns each entry of a tree while a tool rewrites that, as `usermod -u` does. Call it around the
    /// account's own record, so that the tree stays as it is if the account does.
    pub fn guarding_ownership<T>(&self, path: impl AsRef<Path>, tool: impl FnOnce() -> Result<T>) -> Result<T> {
        self.observed(vec![top_of(path.as_ref(), Links::Follow)?], Extent::Ownership, |_| tool())
    }

    /// Runs a tool that creates a tree, such as a home. Revert moves the tree into the journal, whatever it holds by
    /// then. A tree that exists already stays. Call it around the account's own record, so that the home stays if the
    /// account does.
    pub fn creating_tree<T>(&self, path: impl AsRef<Path>, tool: impl FnOnce() -> Result<T>) -> Result<T> {
        self.creating_tree_unless(path, |_| false, tool)
    }

    /// After an error that `is_blameless` accepts, the tool made nothing, and a tree that is there is someone else's.
    pub(crate) fn creating_tree_unless<T>(
        &self,
        path: impl AsRef<Path>,
        is_blameless: fn(&Error) -> bool,
        tool: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.lstat(&path)?.is_some() {
            return tool();
        }
        let path = path.as_ref();
        let (top, missing) = split_at_missing(path, Links::NoFollow)?;
        let created = CreatedTree::new(&top, &missing);
        self.journalled(created, |created| {
            let result = tool();
            created.observe(!result.as_ref().is_err_and(is_blameless));
            result
        })
    }

    /// Checks that the journal has room for these trees, unless nothing is being saved.
    pub(super) fn depth_to_save(&self, tops: &[Place]) -> Result<Depth<'_>> {
        if !self.is_recording() {
            return Ok(Depth::Attributes);
        }
        self.ensure_room(tops.iter().map(tree::size).sum::<Result<u64>>()?)?;
        Ok(Depth::Save(*self))
    }

    /// Journals a change whose result is known only by looking. `change` gets the staging name.
    fn observed<T>(&self, tops: Vec<PathBuf>, extent: Extent, change: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.observed_keeping(tops, extent, Keeping::Doubtful, change)
    }

    fn observed_keeping<T>(
        &self,
        mut tops: Vec<PathBuf>,
        extent: Extent,
        keeping: Keeping,
        change: impl FnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        tops.sort();
        tops.dedup_by(|later, earlier| later.starts_with(earlier));
        let mut files = Files { keeping, ..Files::new(tops.iter().map(Name::new).collect(), Vec::new(), extent) };
        if !self.is_recording() {
            return self.journalled(files, |files| change(&files.staging));
        }
        let places = files.places()?;
        let depth = if extent == Extent::Ownership { Depth::Attributes } else { self.depth_to_save(&places)? };
        if extent != Extent::Ownership {
            places.iter().try_for_each(|place| tree::check_outside_journal(place, self.journal_path().as_deref()))?;
        }
        (files.changes, files.unobserved) = (Change::between(scan_all(&places, depth)?, Nodes::new()), true);
        self.journalled(files.placed(self)?, |files| {
            let result = change(&files.staging);
            match files.observe() {
                Ok(changes) => (files.changes, files.unobserved) = (changes, false),
                Err(error) => tracing::warn!("what a tool left is missing from the journal: {error}"),
            }
            let most = if keeping == Keeping::Created { usize::MAX } else { MOST_LISTED };
            files.changes.iter_mut().take(most).for_each(|change| self.save_left(change));
            files.hides_diff = !self.shows_diffs();
            result
        })
    }

    pub(super) fn save_left(&self, Change { path, before, after }: &mut Change) {
        if let Some(left) = after.as_mut().and_then(|after| after.digest.as_mut())
            && let Ok(mut entry) = resolve_again(path.path()).and_then(|place| place.open(Kind::File))
        {
            *left = self.save_for_diff(path.path(), before.as_ref(), left.clone(), &mut entry.file);
        }
    }
}

impl Files {
    /// The tops whose directories exist.
    fn places(&self) -> Result<Vec<Place>> {
        let places = self.tops.iter().map(|top| resolve_again(top.path()));
        places.filter(|place| !place.as_ref().is_err_and(Error::is_not_found)).collect()
    }

    /// The differences between what was recorded as being there before, and the host.
    pub(super) fn observe(&self) -> Result<Vec<Change>> {
        let depth = if self.extent == Extent::Ownership { Depth::Attributes } else { Depth::Digest };
        let mut changes = Change::between(self.before(), scan_all(&self.places()?, depth)?);
        if self.extent == Extent::Ownership {
            changes.retain(|change| change.before.is_some() && change.after.is_some());
        }
        changes.retain(|change| !change.is_nothing());
        Ok(changes)
    }
}

fn scan_all(tops: &[Place], depth: Depth) -> Result<Nodes> {
    tops.iter().try_fold(Nodes::new(), |mut nodes, top| {
        nodes.append(&mut tree::scan(top, depth)?);
        Ok(nodes)
    })
}

/// The resolved path, or the first missing directory on the way to it, since a tool would create that too.
fn top_of(path: &Path, links: Links) -> Result<PathBuf> {
    Ok(split_at_missing(path, links)?.0)
}

/// The longest start of a path whose directory exists, resolved, and the rest.
fn split_at_missing(path: &Path, links: Links) -> Result<(PathBuf, PathBuf)> {
    let path = std::path::absolute(path).on("resolve", path)?;
    let mut start = path.as_path();
    loop {
        match (resolve(start, if start == path { links } else { Links::Follow }, Access::Write), start.parent()) {
            (Err(error), Some(parent)) if error.is_not_found() => start = parent,
            (place, _) => return Ok((place?.path, path.components().skip(start.components().count()).collect())),
        }
    }
}

fn check_apart(from: &Place, to: &Place) -> Result<()> {
    if to.path.starts_with(&from.path) || from.path.starts_with(&to.path) {
        return Err(Error::Refused(format!("{} and {} overlap", from.path.display(), to.path.display())));
    }
    Ok(())
}
