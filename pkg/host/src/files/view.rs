//! The host as a revert sees it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use zester_journal::Piece;

use super::node::{Depth, Node};
use super::resolve::resolve_again;
use super::{CreatedTree, Files, Kind};
use crate::Result;
use crate::undo::{Reverting, Run, Undo};

/// What a preview has taken as done, so that each record is judged as it would be in its turn.
#[derive(Default)]
pub(crate) struct Pretended {
    entries: BTreeMap<PathBuf, Option<Node>>,
    /// Whatever the host has below these is taken as gone.
    replaced: HashSet<PathBuf>,
    /// Where the entries' contents are saved, by their hashes. They may be of several runs.
    contents: HashMap<String, (Run, Vec<Piece>)>,
    pub(crate) accounts: crate::accounts::Sheets,
    /// The mount points that this revert has dealt with, in earnest too. What is mounted there is as near as it gets.
    pub(crate) remounted: Vec<PathBuf>,
}

impl Pretended {
    pub(crate) fn covers(&self, kind: &str) -> bool {
        [Files::KIND, CreatedTree::KIND, super::Captured::KIND, crate::accounts::Accounts::KIND].contains(&kind)
    }

    pub(super) fn replace(&mut self, path: &Path, node: Option<Node>) {
        let below: Vec<_> = self.below(path).map(|(path, _)| path.clone()).collect();
        for path in below {
            self.entries.remove(&path);
        }
        self.entries.insert(path.to_owned(), node);
        self.replaced.insert(path.to_owned());
    }

    pub(super) fn note_content(&mut self, node: &Node, run: &Run) {
        let saved =
            node.digest.as_ref().and_then(|digest| Some((digest.sha256.clone(), (run.clone(), digest.saved()?))));
        self.contents.extend(saved);
    }

    pub(super) fn adjust(&mut self, path: &Path, node: Node) {
        self.entries.insert(path.to_owned(), Some(node));
    }

    fn below<'a>(&'a self, top: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Option<Node>)> {
        self.entries.range(top.to_owned()..).take_while(move |(path, _)| path.starts_with(top))
    }

    fn hides(&self, directory: &Path) -> bool {
        directory.ancestors().any(|above| self.replaced.contains(above))
    }

    fn find(&self, path: &Path) -> Option<Found> {
        if let Some(entry) = self.entries.get(path) {
            return Some(entry.clone().map_or(Found::Nothing, |node| Found::Entry(node.into())));
        }
        let parent = path.parent().filter(|parent| self.hides(parent))?;
        let has_directory = matches!(self.entries.get(parent), Some(Some(node)) if node.kind == Kind::Directory);
        Some(if has_directory { Found::Nothing } else { Found::NoDirectory })
    }
}

pub(super) enum Found {
    Entry(Box<Node>),
    Nothing,
    NoDirectory,
    /// The path was free of links when it was recorded. Revert follows none.
    BehindLink,
}

impl Reverting<'_> {
    pub(super) fn look(&self, path: &Path, with_digest: bool) -> Result<Found> {
        let pretended = self.pretended.borrow().find(path);
        let lacks_digest = |node: &Node| with_digest && node.kind == Kind::File && node.digest.is_none();
        let adjusted = match pretended {
            Some(Found::Entry(node)) if lacks_digest(&node) => Some(node),
            Some(found) => return Ok(found),
            None => None,
        };
        let entry = match resolve_again(path) {
            Err(error) if error.is_not_found() => return Ok(Found::NoDirectory),
            Err(error) if error.has_errno(Errno::LOOP) => return Ok(Found::BehindLink),
            place => place?.open_if_present()?,
        };
        let Some(entry) = entry else { return Ok(Found::Nothing) };
        let node = Node::observe(&entry, if with_digest { Depth::Digest } else { Depth::Attributes })?;
        Ok(Found::Entry(match adjusted {
            Some(adjusted) => Node { digest: node.digest, ..*adjusted }.into(),
            None => node.into(),
        }))
    }

    pub(super) fn children_of(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let pretended = self.pretended.borrow();
        let on_host = if pretended.hides(directory) {
            Vec::new()
        } else {
            resolve_again(directory)?.open(Kind::Directory)?.children()?
        };
        let on_host = on_host.into_iter().map(|child| child.path).filter(|path| !pretended.entries.contains_key(path));
        let added =
            pretended.below(directory).filter(|(path, node)| node.is_some() && path.parent() == Some(directory));
        Ok(on_host.chain(added.map(|(path, _)| path.clone())).collect())
    }

    /// A file's content: the saved one if it has that, and the host's if not.
    pub(super) fn content_of(&self, node: &Node, path: &Path) -> Result<Box<dyn Read>> {
        let pretended = node.digest.as_ref().and_then(|it| self.pretended.borrow().contents.get(&it.sha256).cloned());
        Ok(match pretended.or_else(|| Some((self.run.clone(), node.digest.as_ref()?.saved()?))) {
            Some((run, pieces)) => Box::new(run.saved(&pieces)?),
            None => Box::new(resolve_again(path)?.open(Kind::File)?.file),
        })
    }
}
