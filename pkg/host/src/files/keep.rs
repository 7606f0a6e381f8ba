//! What a revert moves into the journal so as not to destroy it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::disks::{Disk, disks_of};
use super::name::Name;
use super::place::Place;
use super::publish::staging_name;
use super::resolve::{resolve, resolve_again};
use super::tree::{self, Copier};
use super::trust::Access;
use super::view::Found;
use super::{Kind, Links};
use crate::undo::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{IoContext, Result};

impl Reverting<'_> {
    /// Saves a later edit that `force` is about to overwrite, and returns where. A preview saves nothing.
    pub fn keep(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        if self.test {
            return Ok("the journal".into());
        }
        let place = self.keeping_place(Path::new(name))?;
        let written = File::create_new(&place.path).and_then(|mut file| file.write_all(content).and(file.sync_all()));
        written.on("write", &place.path)?;
        place.sync_directory().map(|()| place.path)
    }

    /// Copies a file, which stays until it is replaced in one step. Anything else is moved.
    pub(super) fn keep_entry(&self, from: &Place, kind: Kind) -> Result<PathBuf> {
        let (to, staging) = (self.keeping_place(&from.path)?, staging_name());
        let has_room = || Ok(self.run.ensure_room(tree::size(from)?)?);
        let mut copier = Copier::new(&staging, true);
        if kind == Kind::Directory {
            tree::check_removable(from, self.journal_path().as_deref())?;
            copier.relocate(from, &to, has_room)?;
            from.sync_directory()?;
        } else {
            has_room()?;
            copier.copy(from, &to)?;
            to.sync_tree()?;
        }
        Ok(to.path)
    }

    fn keeping_place(&self, original: &Path) -> Result<Place> {
        let path = self.run.new_keeping_place()?.join(original.file_name().unwrap_or("kept".as_ref()));
        resolve(&path, Links::NoFollow, Access::Inspect)
    }
}

/// A tree that a tool made, and that is expected to fill with other people's work.
#[derive(Serialize, Deserialize)]
pub(crate) struct CreatedTree {
    path: Name,
    /// The directories above it that were missing too, the deepest first.
    parents: Vec<Name>,
    /// False once the tool is seen not to have made it.
    made: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    disks: Option<Vec<Disk>>,
}

impl CreatedTree {
    /// The tree is `top` with `rest` below it, and none of that exists.
    pub(super) fn new(top: &Path, rest: &Path) -> Self {
        let path: PathBuf = top.components().chain(rest.components()).collect();
        let parents = path.ancestors().skip(1).take_while(|parent| parent.starts_with(top));
        let parents = parents.filter(|parent| parent.symlink_metadata().is_err()).map(Name::new).collect();
        Self { parents, disks: disks_of([&*path].into_iter()), path: Name::new(path), made: true }
    }

    pub(super) fn observe(&mut self, may_have_made: bool) {
        self.made = may_have_made && self.path.path().symlink_metadata().is_ok();
    }

    /// A parent that holds something else by now stays.
    fn remove_parents(&self, reverting: &Reverting) -> Result<bool> {
        let mut removed = false;
        for parent in self.parents.iter().map(Name::path) {
            if reverting.test {
                if reverting.children_of(parent).is_ok_and(|children| children.is_empty()) {
                    reverting.pretended.borrow_mut().replace(parent, None);
                }
                continue;
            }
            match resolve_again(parent).and_then(|place| place.unlink(Kind::Directory).and(place.sync_directory())) {
                Err(error) if error.is_not_found() => {}
                Err(error) if error.has_errno(Errno::NOTEMPTY) => break,
                gone => removed = gone.map(|()| true)?,
            }
        }
        Ok(removed)
    }
}

impl Undo for CreatedTree {
    const KIND: &'static str = "created_tree";

    fn subject(&self) -> String {
        self.path.0.to_string_lossy().into_owned()
    }

    fn touched(&self) -> Vec<Touched> {
        self.made.then(|| Sort::Path.whole(self.subject(), "created")).into_iter().collect()
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let (path, subject) = (self.path.path(), self.subject());
        if let Some(why) = self.disks.as_ref().and_then(|disks| reverting.misplaced([path].into_iter(), disks)) {
            return Ok(Reverted::Conflict(why));
        }
        let moved = match reverting.look(path, false)? {
            _ if !self.made => None,
            Found::Nothing | Found::NoDirectory => None,
            Found::BehindLink => return Ok(Reverted::Conflict(format!("a link has come into the path {subject}"))),
            Found::Entry(node) if node.kind != Kind::Directory && !reverting.force => {
                return Ok(Reverted::Conflict(format!("{subject} is no longer a directory")));
            }
            Found::Entry(_) if reverting.test => {
                reverting.pretended.borrow_mut().replace(path, None);
                Some("the journal".into())
            }
            Found::Entry(_) => Some(reverting.keep_entry(&resolve_again(path)?, Kind::Directory)?),
        };
        Ok(match (moved, self.remove_parents(reverting)?) {
            (Some(kept), _) => Reverted::restored(format!("Moved {subject} to {}", kept.display())),
            (None, true) => Reverted::restored(format!("Removed the directories made for {subject}")),
            (None, false) => Reverted::Already,
        })
    }
}
