//! Saving what a traced command is about to touch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use zester_trace::{Reach, Touch};

use super::ahead::{self, Ahead};
use super::gaps::{self, Databases, MOST_BYTES, Unsaved};
use super::ledger::{Ledger, Saved, descend, place_of};
use super::record::Part;
use crate::files::name::Name;
use crate::files::node::{Depth, Node};
use crate::files::place::Place;
use crate::{Result, Writer};

#[derive(Default)]
pub(super) struct Saver {
    pub ledger: Ledger,
    /// Paths that are not the command's to answer for, with all below them.
    pub ignored: HashSet<PathBuf>,
    pub unsaved: BTreeMap<PathBuf, Unsaved>,
    /// The files with several names, since a write under one shows under all.
    linked: HashMap<(u64, u64), Node>,
    ahead: Ahead,
    databases: Databases,
    bytes: u64,
    /// What the journal has yet to be told.
    pub news: Vec<Part>,
}

impl Saver {
    pub fn is_left_out(&self, path: &Path) -> bool {
        self.ignored.contains(path) || self.unsaved.contains_key(path)
    }

    /// Gives the reach up to which the path needs no more saving.
    pub fn save(&mut self, writer: Writer, touch: &Touch) -> Result<Option<Reach>> {
        let path = Path::new(&touch.path);
        if path.ancestors().any(|above| self.is_left_out(above)) {
            return Ok(Some(Reach::Tree));
        }
        let Some(place) = place_of(path)? else { return Ok(None) };
        if self.leaves_database(path) {
            return Ok(Some(Reach::Tree));
        }
        self.save_parents(path)?;
        let may_be_one_of_many = touch.is_removal || touch.reach == Reach::Attributes;
        let stat = place.stat()?.filter(|_| may_be_one_of_many && self.ledger.get(path).is_none());
        let is_intact = |stat: &_| !self.linked.contains_key(&inode(stat));
        let guessed = stat.filter(is_intact).and_then(|stat| self.ahead.take(path, touch.reach, &stat));
        if let Some(saved) = guessed {
            self.news.push(Part::Used(saved.path.clone()));
            self.ledger.put(saved);
        } else {
            descend(&place, &mut |place| self.save_one(writer, place, touch.reach))?;
            stat.map(|_| self.save_ahead(writer, &place, touch.reach)).transpose()?;
        }
        Ok(self.ledger.get(path).map(|saved| saved.reach))
    }

    fn save_parents(&mut self, path: &Path) -> Result<()> {
        for above in path.ancestors().skip(1) {
            if self.ledger.parents.contains_key(above) {
                break;
            }
            let Some(directory) = place_of(above)?.map(|place| place.open_if_present()).transpose()?.flatten() else {
                break;
            };
            let node = Node::observe(&directory, Depth::Attributes)?;
            self.news.push(Part::Parent(Name::new(above), node.clone()));
            self.ledger.parents.insert(above.to_owned(), node);
        }
        Ok(())
    }

    fn leaves_database(&mut self, path: &Path) -> bool {
        let folder = self.databases.folder_of(path);
        folder.inspect(|folder| self.leave(folder, Unsaved { why: "is a database's folder", was: None })).is_some()
    }

    fn leave(&mut self, path: &Path, unsaved: Unsaved) {
        self.news.push(Part::Unsaved(Name::new(path), unsaved.why.to_owned()));
        self.unsaved.insert(path.to_owned(), unsaved);
    }

    /// Says whether what is below the entry has to be saved too.
    fn save_one(&mut self, writer: Writer, place: &Place, reach: Reach) -> Result<bool> {
        let known = self.ledger.get(&place.path).cloned();
        if self.is_left_out(&place.path) || known.as_ref().is_some_and(|known| known.reach >= reach) {
            return Ok(false);
        }
        let entry = place.open_if_present()?;
        let is_directory = entry.as_ref().is_some_and(|entry| entry.stat.is_dir());
        if is_directory && reach == Reach::Tree && self.leaves_database(&place.path) {
            return Ok(false);
        }
        let now = match entry {
            Some(entry) if entry.stat.is_file() => {
                let earlier = self.linked.get(&inode(&entry.stat)).cloned();
                let is_saved = |node: &Node| node.digest.as_ref().is_some_and(|digest| digest.saved().is_some());
                let mut node = match earlier.clone().filter(|node| reach == Reach::Attributes || is_saved(node)) {
                    Some(node) => node,
                    None if reach == Reach::Attributes => Node::observe(&entry, Depth::Attributes)?,
                    None => match gaps::objection(&entry, MOST_BYTES.saturating_sub(self.bytes)) {
                        Some(why) => {
                            self.leave(&place.path, Unsaved { why, was: Some(entry.stat) });
                            return Ok(false);
                        }
                        None => {
                            self.bytes += entry.stat.size;
                            writer.ensure_room(entry.stat.size)?;
                            Node::observe(&entry, Depth::Save(writer))?
                        }
                    },
                };
                // Its attributes may have changed since they were saved.
                if let Some(first) = earlier.or_else(|| known.as_ref()?.before.clone()) {
                    node = Node { digest: node.digest, ..first };
                }
                if !node.inode.is_alone() {
                    self.linked.insert(inode(&entry.stat), node.clone());
                }
                Some(node)
            }
            _ if known.is_some() => known.and_then(|known| known.before),
            entry => entry.map(|entry| Node::observe(&entry, Depth::Attributes)).transpose()?,
        };
        let is_all = !is_directory && (reach > Reach::Attributes || now.is_none());
        let saved =
            Saved { path: Name::new(&place.path), before: now, reach: if is_all { Reach::Tree } else { reach } };
        self.news.push(Part::Saved(saved.clone()));
        self.ledger.put(saved);
        Ok(reach == Reach::Tree)
    }

    fn save_ahead(&mut self, writer: Writer, beside: &Place, reach: Reach) -> Result<()> {
        for place in self.ahead.guesses(&beside.path, reach).into_iter().map(|name| beside.sibling(name)) {
            let is_new = self.ledger.get(&place.path).is_none() && !self.is_left_out(&place.path);
            // A guess that cannot be read is no loss.
            let Some(entry) = is_new.then(|| place.open_if_present().ok()).flatten().flatten() else { continue };
            let size = if reach == Reach::Attributes { 0 } else { entry.stat.size };
            let room = ahead::LARGEST.min((MOST_BYTES / 2).saturating_sub(self.bytes));
            if entry.stat.is_dir() || entry.stat.links > 1 {
                continue;
            }
            let (depth, reach) = match reach {
                Reach::Attributes => (Depth::Attributes, reach),
                _ if gaps::objection(&entry, room).is_some() || writer.ensure_room(size).is_err() => continue,
                _ => (Depth::Save(writer), Reach::Tree),
            };
            self.bytes += size;
            let saved = Saved { path: Name::new(&place.path), before: Some(Node::observe(&entry, depth)?), reach };
            self.ahead.put(saved.clone(), entry.stat);
            self.news.push(Part::Ahead(saved));
        }
        Ok(())
    }
}

fn inode(stat: &crate::files::Stat) -> (u64, u64) {
    (stat.device, stat.inode)
}
