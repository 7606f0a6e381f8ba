//! The journalled changes to one entry.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use rustix::fs::{Mode, OFlags, fstat, openat};
use rustix::io::Errno;

use super::change::{Change, Extent, Files};
use super::content::Hashing;
use super::group::Commit;
use super::name::Name;
use super::node::{Depth, Node};
use super::place::{Entry, INERT, NEVER_FOLLOW, Place};
use super::publish::{Finish, Publisher};
use super::resolve::resolve;
use super::trust::{self, Access};
use super::{Attributes, Content, Kind, Links, Stat, Time};
use crate::{Error, IoContext, Result, Writer};

impl Writer<'_> {
    /// Creates or replaces a file in one step, through a link if the path is one. A file that was there passes on the
    /// attributes that are not given, and its extended attributes.
    pub fn write(&self, path: impl AsRef<Path>, content: Content, attributes: Attributes) -> Result<()> {
        self.write_with(path, Links::Follow, content, attributes)
    }

    /// Like [`Self::write`]. With [`Links::NoFollow`] the file takes the place of a link.
    pub fn write_with(
        &self,
        path: impl AsRef<Path>,
        links: Links,
        content: Content,
        attributes: Attributes,
    ) -> Result<()> {
        let place = resolve(path.as_ref(), links, Access::Write)?;
        if place.is_kernel_file() {
            self.write_kernel_file(&place, content)?;
            return self.set_attributes(path, links, attributes);
        }
        if let Content::File(source) = content
            && !place.is_mount_point()
        {
            place.check_room(self.stat(source)?.map_or(0, |found| found.size.min(found.allocated)))?;
        }
        let digest = Hashing::new(content.open(self)?).finish().on("read the content for", &place.path)?.into();
        let before = self.save_replaced(&place, &[Kind::File, Kind::Link])?;
        let digest = Some(self.save_for_diff(&place.path, before.as_ref(), digest, &mut content.open(self)?));
        let kept = before.clone().filter(|before| before.kind == Kind::File).map(|before| before.with(attributes));
        let planned = Node { digest, ..kept.clone().unwrap_or_else(|| Node::planned(Kind::File).with(attributes)) };
        let finish = kept.as_ref().map_or(Finish::New(attributes), Finish::Like);
        self.put(&place, before, &planned, &mut content.open(self)?, finish)
    }

    /// Adds to a file in place. Only for one whose former self an earlier record has saved.
    pub fn extend_unrecorded(&self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let place = resolve(path.as_ref(), Links::Follow, Access::Write)?;
        let flags = OFlags::WRONLY | OFlags::APPEND | NEVER_FOLLOW | INERT;
        let mut file = File::from(openat(&place.dir, &place.name, flags, Mode::empty()).on("open", &place.path)?);
        let found = Stat::from(fstat(&file).on("inspect", &place.path)?);
        if found.kind != Kind::File || found.links > 1 {
            return Err(Error::Refused(format!("{} is not a regular file with one name", place.path.display())));
        }
        self.forget_cached();
        file.write_all(bytes).and_then(|()| file.sync_data()).on("write", &place.path)
    }

    /// Makes one directory, whose parent exists.
    pub fn make_directory(&self, path: impl AsRef<Path>, attributes: Attributes) -> Result<()> {
        let place = resolve(path.as_ref(), Links::NoFollow, Access::Write)?;
        // The journal's own directories may be among those asked for.
        if self.is_recording() && place.stat()?.is_none() {
            self.ensure_room(0)?;
            if place.stat()?.is_some_and(|found| found.is_dir()) {
                return self.set_attributes(path, Links::NoFollow, attributes);
            }
        }
        if place.stat()?.is_some() {
            return Err(Errno::EXIST).on("create", path);
        }
        let planned = Node::planned(Kind::Directory).with(attributes);
        self.put(&place, None, &planned, &mut io::empty(), Finish::New(attributes))
    }

    /// Makes a directory and those above it, as far as they are missing. Only new ones get the attributes.
    pub fn make_directories(&self, path: impl AsRef<Path>, attributes: Attributes) -> Result<()> {
        let path = std::path::absolute(&path).on("resolve", &path)?;
        for folder in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
            if !self.stat(folder)?.is_some_and(|found| found.is_dir()) {
                self.make_directory(folder, attributes)?;
            }
        }
        Ok(())
    }

    /// Makes the missing directories above a path.
    pub fn make_parents(&self, path: impl AsRef<Path>, attributes: Attributes) -> Result<()> {
        let parent = path.as_ref().parent().filter(|parent| !parent.as_os_str().is_empty());
        parent.map_or(Ok(()), |parent| self.make_directories(parent, attributes))
    }

    /// Makes `path` a link to `target` in one step, in place of any link or file. A link has no mode.
    pub fn symlink(&self, path: impl AsRef<Path>, target: impl AsRef<Path>, attributes: Attributes) -> Result<()> {
        let place = resolve(path.as_ref(), Links::NoFollow, Access::Remove)?;
        let before = self.save_replaced(&place, &[Kind::File, Kind::Link])?;
        let planned = Node { target: Some(Name::new(target.as_ref())), mode: 0o777, ..Node::planned(Kind::Link) };
        let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let planned = Node { uid, gid, ..planned }.with(attributes);
        self.put(&place, before, &planned, &mut io::empty(), Finish::New(attributes))
    }

    /// Makes `path` another name of the file `original` in one step, in place of any link or file.
    pub fn hard_link(&self, path: impl AsRef<Path>, original: impl AsRef<Path>) -> Result<()> {
        let place = resolve(path.as_ref(), Links::NoFollow, Access::Remove)?;
        let (original, entry) = open_existing(original.as_ref(), Links::Follow)?;
        let after = Node::observe(&entry, Depth::Digest)?;
        let before = self.save_replaced(&place, &[Kind::File, Kind::Link])?;
        let replacing = before.is_some();
        self.journalled_entry(&place, before, after.clone(), Extent::Replacement, |staging| {
            Publisher { place: &place, staging, replacing }.hard_link(&original).map(|()| after)
        })
    }

    /// Makes a named pipe, or a device with this number.
    pub fn make_special(&self, path: impl AsRef<Path>, kind: Kind, device: u64, attributes: Attributes) -> Result<()> {
        let place = resolve(path.as_ref(), Links::NoFollow, Access::Write)?;
        let represents = matches!(kind, Kind::CharacterDevice | Kind::BlockDevice).then_some(device);
        let planned = Node { represents, ..Node::planned(kind) }.with(attributes);
        self.put(&place, self.save_replaced(&place, &[])?, &planned, &mut io::empty(), Finish::New(attributes))
    }

    /// Changes the owner and mode. If they are so already, nothing is done or recorded.
    pub fn set_attributes(&self, path: impl AsRef<Path>, links: Links, attributes: Attributes) -> Result<()> {
        self.adjust(path.as_ref(), links, Extent::Entries, |node| node.with(attributes))
    }

    /// Sets an extended attribute of a file or directory, or with `None` removes it.
    pub fn set_xattr(&self, path: impl AsRef<Path>, name: impl AsRef<OsStr>, value: Option<&[u8]>) -> Result<()> {
        self.adjust(path.as_ref(), Links::Follow, Extent::Entries, |mut node| {
            node.set_xattr(&Name::new(name), value.map(Name::from_bytes).as_ref());
            node
        })
    }

    /// A time that is not given stays.
    pub fn set_times(&self, path: impl AsRef<Path>, accessed: Option<Time>, modified: Option<Time>) -> Result<()> {
        self.adjust(path.as_ref(), Links::Follow, Extent::Times, |node| Node {
            accessed: accessed.unwrap_or(node.accessed),
            modified: modified.unwrap_or(node.modified),
            ..node
        })
    }

    pub(super) fn adjust(
        &self,
        path: &Path,
        links: Links,
        extent: Extent,
        edit: impl FnOnce(Node) -> Node,
    ) -> Result<()> {
        let (place, mut entry) = open_existing(path, links)?;
        let before = Node::observe(&entry, Depth::Attributes)?;
        let planned = edit(before.clone());
        if planned == before {
            return Ok(());
        }
        trust::check_hard_links(&place, &entry.stat)?;
        self.journalled_entry(&place, Some(before), planned.clone(), extent, |_| {
            if extent == Extent::Times { planned.impose_times_on(&entry) } else { planned.impose_on(&mut entry) }?;
            entry.refresh()?;
            Node::observe(&entry, Depth::Attributes)
        })
    }

    /// Saves what is about to be replaced, which must be of one of these kinds.
    pub(super) fn save_replaced(&self, place: &Place, kinds: &[Kind]) -> Result<Option<Node>> {
        let Some(entry) = place.open_if_present()? else { return Ok(None) };
        match entry.stat.kind {
            kind if kinds.contains(&kind) => {}
            Kind::Directory => return Err(Errno::ISDIR).on("replace", &place.path),
            _ if kinds.is_empty() => return Err(Errno::EXIST).on("create", &place.path),
            _ => return Err(Error::Refused(format!("{} is a device, pipe or socket", place.path.display()))),
        }
        Node::observe(&entry, self.depth_to_save(std::slice::from_ref(place))?).map(Some)
    }

    pub(super) fn put(
        &self,
        place: &Place,
        before: Option<Node>,
        planned: &Node,
        content: &mut dyn Read,
        finish: Finish,
    ) -> Result<()> {
        let replacing = before.is_some();
        self.journalled_entry(place, before, planned.clone(), Extent::Entries, |staging| {
            Publisher { place, staging, replacing }.publish(planned, content, finish)
        })
    }

    /// `change` gets the staging name, and returns the entry as it left it.
    pub(super) fn journalled_entry(
        &self,
        place: &Place,
        before: Option<Node>,
        planned: Node,
        extent: Extent,
        change: impl FnOnce(&str) -> Result<Node>,
    ) -> Result<()> {
        let (path, is_new, untouched) = (Name::new(&place.path), before.is_none(), place.stat()?);
        let intended = Change { path: path.clone(), before, after: Some(planned) };
        let mut files = Files::new(vec![path], vec![intended], extent).placed(self)?;
        let commit = if is_new { self.commit_of_new(&place.path, &mut files) } else { Commit::Synced(None) };
        self.journalled_as(commit, files, |files| match change(&files.staging) {
            Ok(mut made) => {
                let planned = files.changes[0].after.take().filter(|planned| planned.has_body_of(&made));
                made.digest = made.digest.map(|found| planned.and_then(|planned| planned.digest).unwrap_or(found));
                files.changes[0].after = Some(made);
                Ok(())
            }
            Err(error) => {
                if place.stat().is_ok_and(|now| now == untouched) {
                    files.changes.clear();
                }
                Err(error)
            }
        })
    }
}

fn open_existing(path: &Path, links: Links) -> Result<(Place, Entry)> {
    let place = resolve(path, links, Access::Write)?;
    let entry = place.open_if_present()?.ok_or(Errno::NOENT).on("open", path)?;
    Ok((place, entry))
}
