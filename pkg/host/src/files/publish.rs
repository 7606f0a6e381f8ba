//! Putting an entry in place: made under a temporary name, given its attributes, then renamed.

use std::io::{self, Read, Seek};

use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;
use zester_journal::copy_sparse;

use super::content::Hashing;
use super::node::{Depth, Digest, Node};
use super::place::{Entry, INERT, NEVER_FOLLOW, Place};
use super::{Attributes, Kind};
use crate::{Error, IoContext, Result};

/// A new file up to this size is published without a sync of its own. A loss of power can leave it blank, which loses
/// nothing, and which revert recognises.
pub(super) const UNSYNCED_SIZE: u64 = 4096;

/// The attributes of what is published.
#[derive(Clone, Copy)]
pub(super) enum Finish<'a> {
    /// The system's defaults, except for these.
    New(Attributes),
    /// Those of the node.
    Like(&'a Node),
    /// Those of the node, and its times.
    Restored(&'a Node),
}

/// Makes entries at one place.
pub(super) struct Publisher<'a> {
    pub place: &'a Place,
    /// The temporary name. It is in the journal, so that what a crash leaves can be removed.
    pub staging: &'a str,
    /// Whether something is there to be replaced. If not, something that appears meanwhile is an error.
    pub replacing: bool,
}

pub(super) fn staging_name() -> String {
    format!(".zester-{:016x}", fastrand::u64(..))
}

impl Publisher<'_> {
    /// Makes what `node` describes. A file's content must match its digest, if it has one.
    pub(super) fn publish(&self, node: &Node, content: &mut dyn Read, finish: Finish) -> Result<Node> {
        if self.replacing && node.kind == Kind::File && self.place.is_mount_point() {
            return self.overwrite(node, content, finish);
        }
        if node.kind == Kind::Directory && matches!(finish, Finish::New(_)) {
            // It is made under its own name, from which SELinux takes the label of one such as `.ssh`.
            let mut entry = self.create(self.place, node, finish)?;
            return finish.apply(&mut entry, None).inspect_err(|_| drop(self.place.unlink(node.kind)));
        }
        let staged = self.place.sibling(self.staging);
        let mut entry = self.create(&staged, node, finish)?;
        let published = self.complete(&mut entry, node, content, finish).and_then(|made| {
            match self.rename(&staged) {
                // A kernel that cannot tell a mount point beforehand says so here.
                Err(error) if error.has_errno(Errno::BUSY) && node.kind == Kind::File => {
                    let made = self.overwrite(node, &mut entry.reader()?, finish)?;
                    staged.unlink(node.kind).map(|()| made)
                }
                renamed => renamed.map(|()| made),
            }
        });
        // The error to report is the first, whether or not the staged entry goes.
        published.inspect_err(|_| drop(staged.unlink(node.kind)))
    }

    pub(super) fn hard_link(&self, original: &Place) -> Result<()> {
        let staged = self.place.sibling(self.staging);
        fs::linkat(&original.dir, &original.name, &staged.dir, &staged.name, AtFlags::empty())
            .on("make the hard link", &self.place.path)?;
        let renamed = self.rename(&staged);
        // Renaming does nothing if both names are links to one file already.
        let _ = staged.unlink(Kind::File);
        renamed
    }

    /// Until it has its final attributes the entry is private, unless those are the system's defaults.
    fn create(&self, staged: &Place, node: &Node, finish: Finish) -> Result<Entry> {
        let (dir, name, path) = (&staged.dir, &staged.name, &self.place.path);
        let audience = if matches!(finish, Finish::New(Attributes { mode: None, .. })) { 0o777 } else { 0o700 };
        let file_mode = Mode::from_raw_mode(audience & 0o666);
        match (node.kind, &node.target) {
            (Kind::File, _) => {
                let fd = fs::openat(dir, name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | NEVER_FOLLOW, file_mode);
                return Entry::new(fd.on("write", path)?, path.clone(), true);
            }
            (Kind::Directory, _) => fs::mkdirat(dir, name, Mode::from_raw_mode(audience)),
            (Kind::Link, Some(target)) => fs::symlinkat(target.path(), dir, name),
            (kind, _) => fs::mknodat(dir, name, kind.file_type(), file_mode, node.represents.unwrap_or(0)),
        }
        .on("create", path)?;
        let mut entry = staged.open(node.kind)?;
        entry.path.clone_from(path);
        // Whoever owns the directory could have swapped in something else of ours, to have it handed to them.
        let is_fresh = if entry.stat.is_dir() { entry.children()?.is_empty() } else { entry.stat.links == 1 };
        if !is_fresh {
            return Err(Error::Refused(format!("{} was replaced while it was being made", staged.path.display())));
        }
        Ok(entry)
    }

    fn complete(&self, entry: &mut Entry, node: &Node, content: &mut dyn Read, finish: Finish) -> Result<Node> {
        let mut digest = None;
        if node.kind == Kind::File {
            let mut content = Hashing::new(content);
            copy_sparse(&mut content, &entry.file, 0).on("write", &entry.path)?;
            digest = Some(self.verified(content, node)?);
        }
        let is_small = digest.as_ref().is_none_or(|digest| digest.size <= UNSYNCED_SIZE);
        let made = finish.apply(entry, digest)?;
        if self.replacing || !is_small {
            entry.sync()?;
        }
        Ok(made)
    }

    fn verified(&self, content: Hashing<impl Read>, node: &Node) -> Result<Digest> {
        let found = Digest::from(content.finish().on("read the content for", &self.place.path)?);
        if node.digest.as_ref().is_some_and(|wanted| wanted.sha256 != found.sha256) {
            let path = self.place.path.display();
            return Err(Error::Refused(format!("the content for {path} is damaged or changed while it was read")));
        }
        Ok(found)
    }

    fn rename(&self, staged: &Place) -> Result<()> {
        let Place { dir, name, path } = self.place;
        let flags = if self.replacing { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
        match fs::renameat_with(dir, &staged.name, dir, name, flags) {
            // Some file systems, such as NFS, know no flags.
            Err(Errno::INVAL) if self.place.stat()?.is_none() => fs::renameat(dir, &staged.name, dir, name),
            renamed => renamed,
        }
        .on("write", path)
    }

    /// A file that is a mount point, as a container's `/etc/hosts` is, can only be written in place.
    fn overwrite(&self, node: &Node, content: &mut dyn Read, finish: Finish) -> Result<Node> {
        let Place { dir, name, path } = self.place;
        let mut spool = tempfile::tempfile().on("stage", path)?;
        let mut content = Hashing::new(content);
        io::copy(&mut content, &mut spool).and_then(|_| spool.rewind()).on("stage", path)?;
        let digest = self.verified(content, node)?;

        let fd = fs::openat(dir, name, OFlags::RDWR | INERT | NEVER_FOLLOW, Mode::empty()).on("write", path)?;
        let mut entry = Entry::new(fd, path.clone(), true)?;
        if !entry.stat.is_file() {
            return Err(Error::Refused(format!("{} is not a regular file", path.display())));
        }
        io::copy(&mut spool, &mut entry.file).and_then(|size| entry.file.set_len(size)).on("write", path)?;
        let made = finish.apply(&mut entry, Some(digest))?;
        entry.sync().map(|()| made)
    }
}

impl Finish<'_> {
    /// Returns the entry as it then is.
    pub(super) fn apply(self, entry: &mut Entry, digest: Option<Digest>) -> Result<Node> {
        match self {
            Self::New(attributes) => Node::observe(entry, Depth::Attributes)?.with(attributes).impose_on(entry)?,
            Self::Like(node) => node.impose_on(entry)?,
            Self::Restored(node) => {
                node.impose_on(entry)?;
                node.impose_times_on(entry)?;
            }
        }
        Ok(Node { digest, ..Node::observe(entry, Depth::Attributes)? })
    }
}

impl Node {
    pub(super) fn impose_times_on(&self, entry: &Entry) -> Result<()> {
        match entry.set_times(self.accessed, self.modified) {
            // A link's times are not worth failing for where /proc is missing.
            Err(error) if self.kind == Kind::Link && error.is_not_found() => Ok(()),
            set => set,
        }
    }
}
