//! Scattered entries that a tool may overwrite or remove, and that the tool's own undo would not bring back.
//!
//! A revert first [plans](Watched::plan), then has the tool undo its work, then [restores](Watched::restore).

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::change::{Change, Extent, Files, alike};
use super::name::Name;
use super::node::{Depth, Node};
use super::owners::Owners;
use super::place::Place;
use super::resolve::{resolve, resolve_again};
use super::restore::Restoration;
use super::trust::Access;
use super::view::Found;
use super::{Kind, Links};
use crate::undo::{Reverted, Reverting};
use crate::{Error, Result, Writer};

/// How much of an entry is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Care {
    Attributes,
    /// Its content too, or that it is missing.
    Content,
    /// Also the copies that the tool may leave beside it, which have these endings.
    Configuration(&'static [&'static str]),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Watched {
    /// Each directory before what it holds.
    entries: Vec<Entry>,
    owners: Owners,
    /// What the tool left has been noted.
    observed: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// What the caller knows it by.
    tag: String,
    with_content: bool,
    /// The entry, then the copies beside it.
    changes: Vec<Change>,
}

/// The entries that are to be as they were once the tool's undo has run.
pub(crate) struct Plan<'a> {
    entries: Vec<(&'a Entry, &'a Change)>,
    kept: Vec<PathBuf>,
}

impl Writer<'_> {
    /// Takes each path with its tag. One whose directory is missing is left out.
    pub(crate) fn watch(&self, paths: Vec<(PathBuf, String, Care)>) -> Result<Watched> {
        let mut resolved = BTreeMap::<PathBuf, (Care, String)>::new();
        for (path, tag, care) in paths {
            let Ok(place) = resolve(&path, Links::NoFollow, Access::Inspect) else { continue };
            let known = resolved.entry(place.path).or_insert((care, tag));
            known.0 = known.0.max(care);
        }
        let mut entries = Vec::new();
        for (path, (care, tag)) in resolved.into_iter().filter(|(path, _)| path.parent().is_some()) {
            let (place, with_content) = (resolve_again(&path)?, care != Care::Attributes);
            let endings = if let Care::Configuration(endings) = care { endings } else { &[] };
            let beside =
                endings.iter().filter_map(|ending| Some(place.sibling(path.with_added_extension(ending).file_name()?)));
            let changes = [place.clone()].into_iter().chain(beside).map(|place| self.found_at(&place, with_content));
            entries.push(Entry { tag, with_content, changes: changes.collect::<Result<_>>()? });
        }
        let found = entries.iter().flat_map(|entry| &entry.changes).filter_map(|change| change.before.as_ref());
        Ok(Watched { owners: self.owners_of(found)?, entries, observed: false })
    }

    fn found_at(&self, place: &Place, with_content: bool) -> Result<Change> {
        let observe = |entry: super::place::Entry| {
            if !with_content || !entry.stat.is_file() {
                return Node::observe(&entry, Depth::Attributes);
            }
            self.ensure_room(entry.stat.size)?;
            Node::observe(&entry, Depth::Save(*self))
        };
        Ok(Change {
            path: Name::new(&place.path),
            before: place.open_if_present()?.map(observe).transpose()?,
            after: None,
        })
    }
}

impl Watched {
    /// Notes what the tool left. If that fails, the record stays as it would be after a crash.
    pub(crate) fn observe(&mut self) {
        self.observed = self.entries.iter_mut().all(|Entry { with_content, changes, .. }| {
            let depth = if *with_content { Depth::Digest } else { Depth::Attributes };
            changes.iter_mut().all(|change| {
                let found = match resolve_again(change.path.path()).and_then(|place| place.open_if_present()) {
                    Err(error) if error.is_not_found() || error.has_errno(rustix::io::Errno::LOOP) => Ok(None),
                    found => found.and_then(|entry| entry.map(|entry| Node::observe(&entry, depth)).transpose()),
                };
                found.map(|after| change.after = after).is_ok()
            })
        });
    }

    /// The files that the tool overwrote or removed, and whose content was saved.
    pub(crate) fn replaced(&self) -> impl Iterator<Item = &Path> {
        let saved = self.entries.iter().filter(|entry| entry.with_content && self.observed);
        let is_replaced =
            |it: &&Change| it.before.as_ref().is_some_and(|it| it.kind != Kind::Directory) && !it.is_nothing();
        saved.filter_map(|entry| entry.changes.first()).filter(is_replaced).map(|change| change.path.path())
    }

    /// Refuses if someone has written over what the tool replaced. Other later edits are left alone.
    pub(crate) fn plan(&self, reverting: &Reverting) -> Result<Plan<'_>> {
        let (mut entries, mut doubtful) = (Vec::new(), Vec::new());
        let is_certain = self.observed && !reverting.resumed;
        for entry in &self.entries {
            for (position, change) in entry.changes.iter().enumerate() {
                let (path, now) = (change.path.path(), look(reverting, change, entry.with_content)?);
                let is_known = [&change.before, &change.after].iter().any(|it| alike(now.as_ref(), it.as_ref()));
                let has_content = entry.with_content && now.as_ref().is_some_and(|now| now.kind != Kind::Directory);
                let is_at_stake = entry.with_content && change.before.is_some() && !change.is_nothing();
                if is_known || !is_certain || (is_at_stake && reverting.force) {
                    doubtful.extend(now.filter(|_| !is_known && has_content).map(|now| (path, now.kind)));
                    entries.push((entry, change));
                } else if is_at_stake && has_content {
                    return Err(Error::Refused(format!("{} has been written since", path.display())));
                } else if position == 0 {
                    // The tool's undo may move that edit into one of the copies.
                    break;
                }
            }
        }
        let keep = |(path, kind)| {
            if reverting.test { Ok("the journal".into()) } else { reverting.keep_entry(&resolve_again(path)?, kind) }
        };
        Ok(Plan { entries, kept: doubtful.into_iter().map(keep).collect::<Result<_>>()? })
    }

    /// Restores the planned entries, but for those whose tag `is_spared`.
    pub(crate) fn restore(
        &self,
        plan: Plan,
        reverting: &Reverting,
        is_spared: impl Fn(&str) -> bool,
    ) -> Result<Reverted> {
        let mut changes = Vec::new();
        for (entry, change) in plan.entries.into_iter().filter(|(entry, _)| !is_spared(&entry.tag)) {
            let before = change.before.clone().map(|node| self.owners.renumbered(reverting, node)).transpose()?;
            let now = look(reverting, change, entry.with_content)?;
            let is_possible = match (&before, &now) {
                (Some(before), None) => entry.with_content || before.kind == Kind::Directory,
                (Some(before), Some(now)) if !entry.with_content => before.has_body_of(now),
                (_, now) => [&before, now].iter().all(|it| it.as_ref().map(|it| it.kind) != Some(Kind::Directory)),
            };
            let change = Change { path: change.path.clone(), before, after: now };
            changes.extend((is_possible && !change.is_nothing()).then_some(change));
        }
        let tops = changes.iter().map(|change| change.path.clone()).collect();
        let files = Files { owners: self.owners.clone(), ..Files::new(tops, changes, Extent::Entries) };
        let mut outcome = Restoration { files: &files, reverting }.run()?;
        if let Reverted::Restored { description, .. } = &mut outcome {
            description.extend(plan.kept.iter().map(|kept| format!("\nWhat was there is saved in {}", kept.display())));
        }
        Ok(outcome)
    }
}

impl Plan<'_> {
    /// Whether the content at this path comes back whatever the tool does to it.
    pub(crate) fn restores(&self, path: &Path) -> bool {
        self.entries.iter().any(|(entry, it)| entry.with_content && it.before.is_some() && it.path.path() == path)
    }
}

fn look(reverting: &Reverting, change: &Change, with_content: bool) -> Result<Option<Node>> {
    Ok(if let Found::Entry(node) = reverting.look(change.path.path(), with_content)? { Some(*node) } else { None })
}
