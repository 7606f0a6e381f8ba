//! Whole trees, walked through open directories. None of this is journalled.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{self, RenameFlags};
use rustix::io::Errno;

use super::name::Name;
use super::node::{Depth, Node};
use super::place::Place;
use super::publish::{Finish, Publisher};
use super::resolve::resolve_again;
use super::{Attributes, Kind, Stat};
use crate::{Error, IoContext, Result};

/// A directory sorts before what it holds.
pub(super) type Nodes = BTreeMap<PathBuf, Node>;

/// Calls `each` for what is at a place and everything below it, each directory before what it holds.
pub(super) fn visit(place: &Place, each: &mut dyn FnMut(&Place, &Stat) -> Result<()>) -> Result<()> {
    let Some(stat) = place.stat()? else { return Ok(()) };
    each(place, &stat)?;
    if stat.is_dir() {
        for child in place.open(Kind::Directory)?.children()? {
            visit(&child, each)?;
        }
    }
    Ok(())
}

/// The room that a copy takes.
pub(super) fn size(top: &Place) -> Result<u64> {
    let mut total = 0u64;
    visit(top, &mut |_, stat| {
        total = total.saturating_add(if stat.is_file() { stat.size.min(stat.allocated) } else { 0 });
        Ok(())
    })?;
    Ok(total)
}

pub(super) fn scan(top: &Place, depth: Depth) -> Result<Nodes> {
    let (mut nodes, mut first_links) = (Nodes::new(), HashMap::<_, PathBuf>::new());
    visit(top, &mut |place, stat| {
        let entry = match place.open(stat.kind) {
            Err(error) if error.is_not_found() => return Ok(()),
            entry => entry?,
        };
        let inode = (entry.stat.is_file() && entry.stat.links > 1).then_some((entry.stat.device, entry.stat.inode));
        let first = inode.map(|inode| first_links.entry(inode).or_insert_with(|| place.path.clone()));
        let node = match first.and_then(|first| nodes.get_key_value(first)) {
            Some((first, node)) => Node { linked_to: Some(Name::new(first)), ..node.clone() },
            None => Node::observe(&entry, depth)?,
        };
        nodes.insert(place.path.clone(), node);
        Ok(())
    })?;
    Ok(nodes)
}

/// Refuses a tree that cannot go as a whole.
pub(super) fn check_removable(top: &Place, journal: Option<&Path>) -> Result<()> {
    let refuse = |why: String| Err(Error::Refused(format!("refusing to remove {}: {why}", top.path.display())));
    if top.path.parent().is_none() {
        return refuse("it is the root directory".into());
    }
    check_outside_journal(top, journal)?;
    visit(top, &mut |place, _| {
        if place.is_mount_point() { refuse(format!("{} is a mount point", place.path.display())) } else { Ok(()) }
    })
}

pub(super) fn check_outside_journal(top: &Place, journal: Option<&Path>) -> Result<()> {
    match journal.filter(|journal| journal.starts_with(&top.path) || top.path.starts_with(journal)) {
        Some(journal) => {
            let (top, journal) = (top.path.display(), journal.display());
            Err(Error::Refused(format!("refusing to change all of {top}: the journal is in {journal}")))
        }
        None => Ok(()),
    }
}

/// Removes the entries that `may_go` accepts. One that it does not makes removing its directory fail.
pub(super) fn remove(place: &Place, may_go: &dyn Fn(&Path) -> bool) -> Result<()> {
    let Some(stat) = place.stat()?.filter(|_| may_go(&place.path)) else { return Ok(()) };
    if stat.is_dir() {
        place.open(Kind::Directory)?.children()?.iter().try_for_each(|child| remove(child, may_go))?;
    }
    place.unlink(stat.kind)
}

pub(super) struct Copier<'a> {
    staging: &'a str,
    /// Keep owners, times, extended attributes and hard links, as well as modes.
    preserve: bool,
    first_links: HashMap<(u64, u64), PathBuf>,
    /// Each source as it was when copied.
    copied: HashMap<PathBuf, Stat>,
}

impl<'a> Copier<'a> {
    pub(super) fn new(staging: &'a str, preserve: bool) -> Self {
        Self { staging, preserve, first_links: HashMap::new(), copied: HashMap::new() }
    }

    /// The copy appears whole or not at all. A directory cannot replace anything.
    pub(super) fn copy(&mut self, from: &Place, to: &Place) -> Result<()> {
        if from.stat()?.is_some_and(|found| found.is_dir()) && to.stat()?.is_some() {
            return Err(Errno::EXIST).on("create", &to.path);
        }
        self.copy_over(from, to)
    }

    /// A directory can replace an empty one.
    fn copy_over(&mut self, from: &Place, to: &Place) -> Result<()> {
        to.check_room(size(from)?)?;
        if !from.stat()?.is_some_and(|found| found.is_dir()) {
            return self.copy_entry(from, to);
        }
        let staged = to.sibling(self.staging);
        let publish = |()| fs::renameat(&staged.dir, &staged.name, &to.dir, &to.name).on("create", &to.path);
        // The error to report is the first, whether or not the staged tree goes.
        self.copy_entry(from, &staged).and_then(publish).inspect_err(|_| drop(remove(&staged, &|_| true)))
    }

    fn copy_entry(&mut self, from: &Place, to: &Place) -> Result<()> {
        let source = from.open_if_present()?.ok_or(Errno::NOENT).on("copy", &from.path)?;
        let stat = source.stat;
        self.copied.insert(from.path.clone(), stat);
        let publisher =
            Publisher { place: to, staging: self.staging, replacing: !stat.is_dir() && to.stat()?.is_some() };
        if self.preserve && stat.is_file() && stat.links > 1 {
            let first = self.first_links.entry((stat.device, stat.inode)).or_insert_with(|| to.path.clone());
            if *first != to.path {
                return publisher.hard_link(&resolve_again(first)?);
            }
        }
        let node = Node::observe(&source, Depth::Attributes)?;
        // A copy that changes hands must not keep a set-id bit.
        let mode = Attributes { mode: Some(node.mode & 0o1777), ..Attributes::default() };
        let finish = if self.preserve { Finish::Restored(&node) } else { Finish::New(mode) };
        if !stat.is_dir() {
            let mut content: Box<dyn io::Read> =
                if stat.is_file() { Box::new(source.reader()?) } else { Box::new(io::empty()) };
            return publisher.publish(&node, &mut content, finish).map(drop);
        }
        publisher.publish(&node, &mut io::empty(), Finish::New(Attributes { mode: Some(0o700), ..mode }))?;
        let mut made = to.open(Kind::Directory)?;
        for child in source.children()? {
            self.copy_entry(&child, &made.child(&child.name)?)?;
        }
        finish.apply(&mut made, None).map(drop)
    }

    /// Renames, or where that cannot be done (another file system, or a directory in an overlay's lower layer) copies
    /// and then removes. `before_copy` may refuse the copy.
    pub(super) fn relocate(mut self, from: &Place, to: &Place, before_copy: impl Fn() -> Result<()>) -> Result<()> {
        match fs::renameat_with(&from.dir, &from.name, &to.dir, &to.name, RenameFlags::empty()) {
            Err(Errno::XDEV) => before_copy()?,
            renamed => return renamed.on("move", &from.path).and_then(|()| to.sync_directory()),
        }
        self.copy_over(from, to)?;
        to.sync_tree()?;
        // What was written meanwhile is not in the copy, and stays.
        remove(from, &|path| {
            let unchanged = |was: &Stat| {
                let now = resolve_again(path).and_then(|place| place.stat()).ok().flatten();
                was.is_dir() || now.is_some_and(|now| (now.size, now.modified) == (was.size, was.modified))
            };
            self.copied.get(path).is_some_and(unchanged)
        })?;
        if from.stat()?.is_some() { Err(Errno::BUSY).on("move", &from.path) } else { Ok(()) }
    }
}
