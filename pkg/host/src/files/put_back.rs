//! Acting on the verdicts of a [`Restoration`], in earnest or in a preview.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::change::Extent;
use super::node::{Depth, Node};
use super::place::Place;
use super::publish::{Finish, Publisher};
use super::resolve::resolve_again;
use super::restore::{Item, Restoration};
use super::verdict::Action;
use super::view::Found;
use super::{Kind, trust};
use crate::{Error, Result};

const MOST_SYNCED_SINGLY: usize = 16;

impl Restoration<'_> {
    pub(super) fn pretend(&self, items: &[Item]) -> Vec<PathBuf> {
        let mut pretended = self.reverting.pretended.borrow_mut();
        for item in items {
            // A file that is put back on its own is a new one.
            let apart = |before: Node| {
                if item.original.is_some() { before } else { Node { inode: Default::default(), ..before } }
            };
            item.change.before.iter().for_each(|before| pretended.note_content(before, self.reverting.run));
            match (&item.verdict.action, item.change.before.clone().map(apart)) {
                (Action::Adjust(wanted), _) => pretended.adjust(item.path(), Node::clone(wanted)),
                (_, Some(before)) if item.now.is_some() && !item.is_cleared() => pretended.adjust(item.path(), before),
                (_, before) => pretended.replace(item.path(), before),
            }
        }
        items.iter().any(|item| item.keep && item.now.is_some()).then(|| "the journal".into()).into_iter().collect()
    }

    /// Returns where things were kept.
    pub(super) fn carry_out(&self, items: &[Item]) -> Result<Vec<PathBuf>> {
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
        restore_directory_times(items)?;
        make_durable(items).map(|()| kept)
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
        if let Some(original) = self.original_of(wanted, item.original.as_deref())? {
            return publisher.hard_link(&original);
        }
        let mut content = match &wanted.digest {
            Some(digest) if digest.saved().is_some() => self.reverting.content_of(wanted, item.path())?,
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
        if self.files.extent == Extent::Times { wanted.impose_times_on(&entry) } else { wanted.impose_on(&mut entry) }
    }

    /// The file that this one was a hard link to, if that is as it was.
    fn original_of(&self, node: &Node, found: Option<&Path>) -> Result<Option<Place>> {
        let Some(path) = found.or(node.linked_to.as_ref().map(|path| path.path())) else { return Ok(None) };
        let intact = matches!(self.reverting.look(path, true)?, Found::Entry(original) if original.is_like(node));
        intact.then(|| resolve_again(path)).transpose()
    }
}

/// Gives directories their times back, now that they are filled.
fn restore_directory_times(items: &[Item]) -> Result<()> {
    for item in items.iter().filter(|item| item.is_replaced()) {
        if let Some(before) = item.change.before.as_ref().filter(|before| before.kind == Kind::Directory) {
            before.impose_times_on(&resolve_again(item.path())?.open(Kind::Directory)?)?;
        }
    }
    Ok(())
}

/// Syncs a few entries one by one, and many with their whole file system.
fn make_durable(items: &[Item]) -> Result<()> {
    let mut synced_devices = HashSet::new();
    for item in items {
        let place = match resolve_again(item.path()) {
            Err(_) if item.change.before.is_none() => continue,
            place => place?,
        };
        if items.len() <= MOST_SYNCED_SINGLY {
            place.open_if_present()?.map(|entry| entry.sync()).transpose()?;
            place.sync_directory()?;
        } else if synced_devices.insert(place.directory_stat()?.device) {
            Place { name: ".".into(), ..place }.sync_tree()?;
        }
    }
    Ok(())
}
