//! What each state of a rehearsal did to its view of the host, seen from outside. No link is followed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use zester_value::secret::Audience;

use super::Kind;
use super::change::{Change, Extent};
use super::content::Hashing;
use super::describe::{LARGEST_DIFFED, showable, unified_diff};
use super::name::Name;
use super::node::{Depth, Node};
use super::place::{Entry, NEVER_FOLLOW, Place};
use crate::{Host, IoContext, Result};

/// The memory for the contents that earlier states left. Past it a file is compared by size and time, without a diff.
const MOST_KEPT: u64 = 128 << 20;
/// These are listed, and never shown.
const LOGS: &str = "/var/log";

/// A path that may have changed.
pub struct Suspect {
    pub path: PathBuf,
    /// So may anything below it.
    pub is_tree: bool,
    /// It is known to have the real host's content.
    pub has_real_content: bool,
}

pub struct Difference {
    pub path: PathBuf,
    /// As the history has it: "created", "mode from 0644 to 0600".
    pub what: String,
    /// Only where content replaces content, and neither is secret.
    pub diff: Option<String>,
}

#[derive(Clone)]
struct Version {
    node: Node,
    size: u64,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// What the real host has at the same path.
    Real,
    Kept(Rc<[u8]>),
    Unknown,
}

pub struct Comparison {
    real: Rc<OwnedFd>,
    view: Rc<OwnedFd>,
    /// Where the view has differed from the real host.
    known: BTreeMap<PathBuf, Option<Version>>,
    /// What a state that hides its diffs has written.
    hidden: HashSet<PathBuf>,
    room: u64,
}

fn open_below(root: &Rc<OwnedFd>, path: &Path) -> Result<Option<Entry>> {
    let mut dir = root.clone();
    for name in path.parent().into_iter().flat_map(|parent| parent.iter().skip(1)) {
        dir = match fs::openat(&dir, name, OFlags::PATH | OFlags::DIRECTORY | NEVER_FOLLOW, Mode::empty()) {
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            opened => opened.on("reach", path)?.into(),
        };
    }
    let name = path.file_name().unwrap_or(".".as_ref()).to_owned();
    match (Place { dir, name, path: path.to_owned() }).open_if_present() {
        Err(error) if error.is_not_found() => Ok(None),
        entry => entry,
    }
}

fn small_content(entry: &Entry) -> Option<Rc<[u8]>> {
    let mut bytes = Vec::new();
    let is_small = entry.stat.is_file() && entry.stat.size <= LARGEST_DIFFED;
    is_small.then(|| entry.reader().ok()?.take(LARGEST_DIFFED).read_to_end(&mut bytes).ok())??;
    Some(bytes.into())
}

fn version(entry: &Entry, content: Content) -> Result<Version> {
    Ok(Version {
        node: Node { digest: None, ..Node::observe(entry, Depth::Attributes)? },
        size: entry.stat.size,
        content,
    })
}

impl Comparison {
    /// `view` is its open root directory.
    pub fn new(view: OwnedFd) -> Result<Self> {
        let real = OwnedFd::from(File::open("/").on("open", "/")?).into();
        Ok(Self { real, view: view.into(), known: BTreeMap::new(), hidden: HashSet::new(), room: MOST_KEPT })
    }

    /// What has changed since the last call. `suspects` is sorted, and so is the answer.
    pub fn changes(&mut self, host: &Host, suspects: &[Suspect], hides: bool) -> Result<Vec<Difference>> {
        let unwritten: HashSet<_> = suspects.iter().filter(|it| it.has_real_content).map(|it| &*it.path).collect();
        let mut left: BTreeMap<_, _> = suspects.iter().map(|it| (it.path.clone(), it.is_tree)).collect();
        let (mut done, mut differences) = (HashSet::new(), Vec::new());
        while let Some((path, is_tree)) = left.pop_first() {
            if !done.insert(path.clone()) {
                continue;
            }
            let (real, now) = (open_below(&self.real, &path)?, open_below(&self.view, &path)?);
            if is_tree {
                left.extend(self.below(&path, [&real, &now])?.into_iter().map(|child| (child, true)));
            }
            let Some(mut difference) = self.compare(host, &path, [&real, &now], unwritten.contains(&*path))? else {
                continue;
            };
            if let Some(file) = now.filter(|now| now.stat.is_file() && now.stat.links > 1 && real.is_some()) {
                left.extend(self.other_names(&file)?.into_iter().map(|name| (name, false)));
                difference.what += ", in a file with several names";
            }
            self.hidden.extend(hides.then(|| path.clone()));
            difference.diff.take_if(|_| self.hidden.contains(&path) || path.starts_with(LOGS));
            differences.push(difference);
        }
        differences.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(differences)
    }

    /// All that a directory holds or has held.
    fn below(&self, path: &Path, entries: [&Option<Entry>; 2]) -> Result<BTreeSet<PathBuf>> {
        let known =
            self.known.range(path.to_owned()..).map(|(known, _)| known).take_while(|known| known.starts_with(path));
        let mut children: BTreeSet<_> = known.filter(|known| known.parent() == Some(path)).cloned().collect();
        for directory in entries.into_iter().flatten().filter(|entry| entry.stat.is_dir()) {
            children.extend(directory.children()?.into_iter().map(|child| child.path));
        }
        Ok(children)
    }

    /// Those in the same directory. The overlay has a trace only of the name that was written.
    fn other_names(&self, file: &Entry) -> Result<Vec<PathBuf>> {
        let directory = file.path.parent().map(|parent| open_below(&self.view, parent)).transpose()?.flatten();
        let beside = directory.map(|directory| directory.children()).transpose()?.unwrap_or_default();
        let is_same = |place: &Place| place.stat().ok().flatten().is_some_and(|stat| stat.is_same_inode(&file.stat));
        Ok(beside.into_iter().filter(is_same).map(|place| place.path).collect())
    }

    fn compare(
        &mut self,
        host: &Host,
        path: &Path,
        [real, now]: [&Option<Entry>; 2],
        is_unwritten: bool,
    ) -> Result<Option<Difference>> {
        let old = match self.known.get(path) {
            Some(known) => known.clone(),
            None => real.as_ref().map(|real| version(real, Content::Real)).transpose()?,
        };
        let mut new = now.as_ref().map(|now| version(now, Content::Unknown)).transpose()?;
        let (mut is_rewritten, mut diff) = (false, None);
        if let Some((new, now)) = new.as_mut().zip(now.as_ref()).filter(|(new, _)| new.node.kind == Kind::File) {
            let old = old.as_ref().filter(|old| old.node.kind == Kind::File);
            let is_same = |old: &&Version| {
                let digest = |entry: &Entry| Hashing::new(entry.reader().ok()?).finish().ok();
                old.size == new.size
                    && match &old.content {
                        Content::Real => is_unwritten || real.as_ref().is_some_and(|real| digest(real) == digest(now)),
                        Content::Kept(bytes) => small_content(now).as_ref() == Some(bytes),
                        Content::Unknown => old.node.modified == new.node.modified,
                    }
            };
            if let Some(same) = old.filter(is_same) {
                new.content = same.content.clone();
            } else {
                let old_bytes = old.and_then(|old| match &old.content {
                    Content::Real => small_content(real.as_ref()?),
                    Content::Kept(bytes) => Some(bytes.clone()),
                    Content::Unknown => None,
                });
                let bytes = small_content(now).filter(|_| new.size <= self.room);
                diff = old_bytes.zip(bytes.as_ref()).and_then(|(old, new)| shown_diff(host, path, [&old, new]));
                self.room -= bytes.as_ref().map_or(0, |_| new.size);
                (is_rewritten, new.content) = (old.is_some(), bytes.map_or(Content::Unknown, Content::Kept));
            }
        }
        let [before, after] = [old.as_ref(), new.as_ref()].map(|side| side.map(|version| version.node.clone()));
        let touched =
            Change { path: Name::new(path), before, after }.touched(Extent::Entries).into_iter().map(|it| it.what);
        let what: Vec<_> = is_rewritten.then(|| "content changed".to_owned()).into_iter().chain(touched).collect();
        if what.is_empty() {
            return Ok(None);
        }
        self.known.insert(path.to_owned(), new);
        Ok(Some(Difference { path: path.to_owned(), what: what.join(", "), diff }))
    }
}

fn shown_diff(host: &Host, path: &Path, sides: [&[u8]; 2]) -> Option<String> {
    host.recognise_secrets(sides[0]);
    let [old, new] =
        sides.map(|side| showable(side.to_vec(), path).filter(|text| !Audience::Record.is_barred_from(text)));
    let path = path.display();
    Some(unified_diff(&old?, &new?).replacen("--- \n+++ \n", &format!("--- {path}\n+++ {path}\n"), 1))
}
