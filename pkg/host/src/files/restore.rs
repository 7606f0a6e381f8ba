//! Undoing a [`Files`] record: every entry is judged first, and only then is any touched.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::change::{Change, Extent, Files};
use super::node::{Depth, Node};
use super::place::Place;
use super::publish::{Finish, Publisher, UNSYNCED_SIZE};
use super::resolve::resolve_again;
use super::verdict::{Action, Verdict};
use super::view::Found;
use super::{Kind, describe, trust};
use crate::undo::{Reverted, Reverting};
use crate::{Error, Result};

pub(super) struct Restoration<'a> {
    pub files: &'a Files,
    pub reverting: &'a Reverting<'a>,
}

/// One entry, judged.
pub(super) struct Item<'a> {
    pub change: &'a Change,
    pub now: Option<Node>,
    pub verdict: Verdict,
    /// What is there may be someone's work, and is saved in the journal first.
    pub keep: bool,
}

impl Item<'_> {
    pub(super) fn path(&self) -> &Path {
        self.change.path.path()
    }

    pub(super) fn is_replaced(&self) -> bool {
        matches!(self.verdict.action, Action::Replace)
    }

    fn is_directory(node: Option<&Node>) -> bool {
        node.is_some_and(|node| node.kind == Kind::Directory)
    }

    /// Whether what is there has to go first, because a rename cannot put the old entry over it.
    fn is_cleared(&self) -> bool {
        let (before, now) = (self.change.before.as_ref(), self.now.as_ref());
        self.is_replaced()
            && now.is_some()
            && (before.is_none() || Self::is_directory(before) != Self::is_directory(now))
    }
}

impl Restoration<'_> {
    pub(super) fn run(&self) -> Result<Reverted> {
        let Self { files, reverting } = self;
        let swept = self.sweep()?;
        let observed = files.unobserved.then(|| files.observe()).transpose()?;
        let mut items = self.judge(observed.as_ref().unwrap_or(&files.changes))?;
        let is_impossible = |item: &Item| matches!(item.verdict.action, Action::Impossible);
        let blocks = |item: &&Item| item.verdict.drift.is_some() && (!reverting.force || is_impossible(item));
        let conflicts = describe::conflicts(items.iter().filter(blocks));
        items.retain(|item| matches!(item.verdict.action, Action::Replace | Action::Adjust(_)));
        match conflicts {
            Some(conflicts) if !reverting.force || !items.is_empty() => return Ok(Reverted::Conflict(conflicts)),
            Some(conflicts) => return Ok(Reverted::NotRevertible(conflicts)),
            None if items.is_empty() && swept => return Ok(Reverted::restored("Removed a half-written file")),
            None if items.is_empty() => return Ok(Reverted::Already),
            None => {}
        }
        let diff = describe::diff(reverting, &items);
        let kept = if reverting.test { self.pretend(&items) } else { self.carry_out(&items)? };
        Ok(Reverted::Restored { description: describe::restoration(&items, &kept), diff })
    }

    fn was_cut_short(&self) -> bool {
        !self.reverting.finished || self.reverting.resumed
    }

    /// Removes what a crash left under the staging name.
    fn sweep(&self) -> Result<bool> {
        if !self.was_cut_short() {
            return Ok(false);
        }
        let mut swept = false;
        let paths = self.files.tops.iter().chain(self.files.changes.iter().map(|change| &change.path));
        let staged: HashSet<_> = paths.map(|path| path.path().with_file_name(&self.files.staging)).collect();
        for path in &staged {
            if let Found::Entry(node) = self.reverting.look(path, false)? {
                swept = true;
                if self.reverting.test {
                    self.reverting.pretended.borrow_mut().replace(path, None);
                } else {
                    resolve_again(path)?.unlink(node.kind)?;
                }
            }
        }
        Ok(swept)
    }

    fn judge<'c>(&self, changes: &'c [Change]) -> Result<Vec<Item<'c>>> {
        let (mut items, mut new_directories) = (Vec::new(), HashSet::new());
        let mut cleared: HashSet<&Path> = HashSet::new();
        for change in changes {
            let path = change.path.path();
            let with_digest =
                change.attribute_sides(self.files.extent).is_none_or(|(before, _)| before.is_privileged());
            let found = match self.reverting.look(path, with_digest)? {
                Found::NoDirectory | Found::BehindLink
                    if path.parent().is_some_and(|up| new_directories.contains(up)) =>
                {
                    Found::Nothing
                }
                Found::BehindLink if path.ancestors().any(|above| cleared.contains(above)) => Found::NoDirectory,
                found => found,
            };
            let item = self.judge_one(change, found)?;
            if item.is_replaced() && Item::is_directory(change.before.as_ref()) {
                new_directories.insert(path);
            }
            cleared.extend(item.is_cleared().then_some(path));
            items.push(item);
        }
        self.judge_directories(&mut items, &cleared)?;
        Ok(items)
    }

    fn judge_one<'c>(&self, change: &'c Change, found: Found) -> Result<Item<'c>> {
        let (path, extent) = (change.path.path(), self.files.extent);
        let unreachable = match found {
            _ if extent == Extent::Ownership => None,
            Found::BehindLink => Some("has a link in its path now"),
            Found::NoDirectory if change.before.is_some() => Some("has lost its directory"),
            _ => None,
        };
        let now = if let Found::Entry(node) = found { Some(*node) } else { None };
        let mut verdict = match unreachable {
            Some(_) => Verdict { action: Action::Impossible, drift: unreachable },
            None => change.judge(now.as_ref(), extent, self.reverting.finished),
        };
        // Nobody saw what the tool left, so a later edit cannot be told from its work.
        let mut keep = verdict.drift.is_some() || (self.files.unobserved && matches!(verdict.action, Action::Replace));
        if let (Some(now), Action::Replace, Some(_)) = (&now, &verdict.action, verdict.drift) {
            if self.is_blank_from_power_loss(change, now)? {
                (verdict.drift, keep) = (None, false);
            } else if self.was_cut_short() && now.kind == Kind::File && resolve_again(path)?.is_mount_point() {
                // It is written in place, so a crash can leave any mix of the two contents.
                verdict.drift = None;
            }
        }
        Ok(Item { change, now, verdict, keep })
    }

    /// Whether a new file's name and times reached the disk but its content did not.
    fn is_blank_from_power_loss(&self, change: &Change, now: &Node) -> Result<bool> {
        let (None, Some(after), Some(digest)) = (&change.before, &change.after, &now.digest) else { return Ok(false) };
        let untouched = !self.reverting.finished || (now.modified == after.modified && now.has_attributes_of(after));
        if !untouched || after.kind != Kind::File || digest.size > UNSYNCED_SIZE {
            return Ok(false);
        }
        let mut content = Vec::new();
        let read = self.reverting.content_of(now, change.path.path())?.take(UNSYNCED_SIZE).read_to_end(&mut content);
        Ok(read.is_ok() && content.iter().all(|&byte| byte == 0))
    }

    fn judge_directories(&self, items: &mut [Item], cleared: &HashSet<&Path>) -> Result<()> {
        let has_work = items.iter().any(Item::is_replaced);
        for item in items.iter_mut().filter(|item| Item::is_directory(item.now.as_ref())) {
            if item.is_cleared() {
                let holds_more =
                    self.reverting.children_of(item.path())?.iter().any(|child| !cleared.contains(&**child));
                item.verdict.drift = item.verdict.drift.or(holds_more.then_some("is not empty"));
                item.keep = item.verdict.drift.is_some();
            } else if item.change.after.is_none() && has_work && !self.was_cut_short() {
                item.verdict.drift = Some("has been created");
            }
        }
        Ok(())
    }

    fn pretend(&self, items: &[Item]) -> Vec<PathBuf> {
        let mut pretended = self.reverting.pretended.borrow_mut();
        for item in items {
            match (&item.verdict.action, &item.change.before) {
                (Action::Adjust(wanted), _) => pretended.adjust(item.path(), Node::clone(wanted)),
                (_, Some(before)) if item.now.is_some() && !item.is_cleared() => {
                    pretended.adjust(item.path(), before.clone())
                }
                (_, before) => pretended.replace(item.path(), before.clone()),
            }
        }
        items.iter().any(|item| item.keep && item.now.is_some()).then(|| "the journal".into()).into_iter().collect()
    }

    /// Returns where things were kept.
    fn carry_out(&self, items: &[Item]) -> Result<Vec<PathBuf>> {
        let mut kept = Vec::new();
        let mut moved: Option<&Path> = None;
        for item in items.iter().filter(|item| item.keep) {
            let Some(now) = item.now.as_ref().filter(|now| now.kind != Kind::Directory || item.is_cleared()) else {
                continue;
            };
            if !moved.is_some_and(|moved| item.path().starts_with(moved)) {
                kept.push(self.reverting.keep_entry(&resolve_again(item.path())?, now.kind)?);
                moved = (now.kind == Kind::Directory).then_some(item.path());
            }
        }
        for (item, now) in
            items.iter().rev().filter(|item| item.is_cleared()).filter_map(|item| Some((item, item.now.as_ref()?)))
        {
            match resolve_again(item.path()).and_then(|place| place.unlink(now.kind)) {
                Err(error) if error.is_not_found() => {}
                removed => removed?,
            }
        }
        items.iter().try_for_each(|item| self.put_back(item))?;
        self.settle(items).map(|()| kept)
    }

    fn put_back(&self, item: &Item) -> Result<()> {
        let wanted = match (&item.verdict.action, &item.change.before) {
            (Action::Adjust(wanted), _) => wanted,
            (_, Some(before)) => before,
            (_, None) => return Ok(()),
        };
        let place = resolve_again(item.path())?;
        let replacing = item.now.is_some() && !item.is_cleared();
        if !item.is_replaced() || (replacing && wanted.kind == Kind::Directory) {
            return self.adjust(&place, wanted);
        }
        let publisher = Publisher { place: &place, staging: &self.files.staging, replacing };
        if let Some(original) = self.original_of(wanted)? {
            return publisher.hard_link(&original);
        }
        let mut content = match &wanted.digest {
            Some(digest) if digest.offset.is_some() => self.reverting.content_of(wanted, item.path())?,
            _ if wanted.kind == Kind::File => {
                return Err(Error::Refused(format!("the content of {} was not saved", place.path.display())));
            }
            _ => Box::new(io::empty()),
        };
        publisher.publish(wanted, &mut content, Finish::Restored(wanted)).map(drop)
    }

    fn adjust(&self, place: &Place, wanted: &Node) -> Result<()> {
        let mut entry = place.open(wanted.kind)?;
        trust::check_hard_links(place, &entry.stat)?;
        // It was judged through another descriptor, and its directory's owner may have swapped it since.
        if wanted.is_privileged() && !Node::observe(&entry, Depth::Digest)?.has_body_of(wanted) {
            return Err(Error::Refused(format!("{} changed while it was being restored", place.path.display())));
        }
        if self.files.extent == Extent::Times { wanted.impose_times_on(&entry) } else { wanted.impose_on(&mut entry) }?;
        entry.sync()
    }

    /// The file that this one was a hard link to, if that is as it was.
    fn original_of(&self, node: &Node) -> Result<Option<Place>> {
        let Some(path) = &node.linked_to else { return Ok(None) };
        let intact =
            matches!(self.reverting.look(path.path(), true)?, Found::Entry(original) if original.is_like(node));
        intact.then(|| resolve_again(path.path())).transpose()
    }

    /// Gives directories their times back now that they are filled, and makes it all durable.
    fn settle(&self, items: &[Item]) -> Result<()> {
        let mut synced = HashSet::new();
        for item in items.iter().rev().filter(|item| item.is_replaced()) {
            let place = match resolve_again(item.path()) {
                Err(_) if item.change.before.is_none() => continue,
                place => place?,
            };
            if let Some(before) = item.change.before.as_ref().filter(|before| before.kind == Kind::Directory) {
                before.impose_times_on(&place.open(Kind::Directory)?)?;
            }
            if synced.insert(item.path().parent()) {
                place.sync_directory()?;
            }
        }
        Ok(())
    }
}
