//! Undoing a [`Files`] record: every entry is judged first, and only then is any touched.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::change::{Change, Extent, Files};
use super::node::Node;
use super::publish::UNSYNCED_SIZE;
use super::resolve::resolve_again;
use super::verdict::{Action, Verdict};
use super::view::Found;
use super::{Kind, describe};
use crate::Result;
use crate::undo::{Reverted, Reverting};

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
    /// Another name of the file that was there.
    pub original: Option<PathBuf>,
}

impl Item<'_> {
    pub(super) fn path(&self) -> &Path {
        self.change.path.path()
    }

    pub(super) fn is_replaced(&self) -> bool {
        matches!(self.verdict.action, Action::Replace)
    }

    /// What is to be there.
    pub(super) fn wanted(&self) -> Option<&Node> {
        if let Action::Adjust(wanted) = &self.verdict.action { Some(wanted) } else { self.change.before.as_ref() }
    }

    fn is_directory(node: Option<&Node>) -> bool {
        node.is_some_and(|node| node.kind == Kind::Directory)
    }

    /// Whether what is there has to go first, because a rename cannot put the old entry over it.
    pub(super) fn is_cleared(&self) -> bool {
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
        let unrecorded = self.unrecorded()?;
        let recorded = observed.as_ref().unwrap_or(&files.changes);
        let mut items = self.judge(recorded.iter().chain(&unrecorded))?;
        // Nothing proves that these are the run's.
        items.iter_mut().skip(recorded.len()).for_each(|item| item.keep = true);
        items.iter_mut().for_each(|item| item.keep |= item.is_replaced() && files.keeping.covers(item.change));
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
        for item in &items {
            let objection = item.wanted().map(|wanted| files.owners.objection(reverting, wanted, item.now.as_ref()));
            if let Some(why) = objection.transpose()?.flatten() {
                return Ok(Reverted::Conflict(format!("{} {why}", item.path().display())));
            }
        }
        let (stays, diff) = (
            describe::listed(self.reunite(&mut items)?.into_iter()),
            describe::diff(reverting, &items).filter(|_| !files.hides_diff),
        );
        let kept = if reverting.test { self.pretend(&items) } else { self.carry_out(&items)? };
        Ok(Reverted::Restored { description: describe::restoration(&items, &kept), diff, stays })
    }

    fn unrecorded(&self) -> Result<Vec<Change>> {
        let made = self.files.birth.as_ref().zip(self.files.tops.first());
        made.map_or(Ok(Vec::new()), |(birth, directory)| birth.unrecorded_in(directory.path(), self.reverting))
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
            if let Found::Entry(_) = self.reverting.look(path, false)? {
                swept = true;
                if self.reverting.test {
                    self.reverting.pretended.borrow_mut().replace(path, None);
                } else {
                    super::tree::remove(&resolve_again(path)?, &|_| true)?;
                }
            }
        }
        Ok(swept)
    }

    fn judge<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Result<Vec<Item<'c>>> {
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
        // A revert that was cut short may have cleared the way and got no further.
        if now.is_none() && self.reverting.resumed && matches!(verdict.action, Action::Replace) {
            verdict.drift = None;
        }
        if let (Some(now), Action::Replace, Some(_)) = (&now, &verdict.action, verdict.drift) {
            if self.is_blank_from_power_loss(change, now)? {
                (verdict.drift, keep) = (None, false);
            } else if self.was_cut_short() && now.kind == Kind::File && resolve_again(path)?.is_mount_point() {
                // It is written in place, so a crash can leave any mix of the two contents.
                verdict.drift = None;
            }
        }
        Ok(Item { change, now, verdict, keep, original: None })
    }

    /// Whether a new file's name and times reached the disk but its content did not.
    fn is_blank_from_power_loss(&self, change: &Change, now: &Node) -> Result<bool> {
        let is_ours = match (&change.before, &change.after) {
            (None, Some(made)) if made.kind == Kind::File => {
                !self.reverting.finished || (now.modified == made.modified && now.has_attributes_of(made))
            }
            (Some(restored), _) => self.reverting.resumed && now.modified == restored.modified,
            _ => false,
        };
        if !is_ours || now.digest.as_ref().is_none_or(|digest| digest.size > UNSYNCED_SIZE) {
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
}
