//! Adding to a file in place, so that a program that has it open goes on writing to it.

use std::io::{Read, Write};
use std::path::Path;

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;

use super::change::Extent;
use super::content::Hashing;
use super::node::{Depth, Node};
use super::place::{Entry, INERT, NEVER_FOLLOW};
use super::publish::Finish;
use super::resolve::resolve;
use super::trust::Access;
use super::{Content, Kind, Links};
use crate::{Error, IoContext, Result, Writer};

impl Writer<'_> {
    /// Adds to the end of a file that exists.
    pub fn append(&self, path: impl AsRef<Path>, more: &[u8]) -> Result<()> {
        let place = resolve(path.as_ref(), Links::Follow, Access::Write)?;
        if place.is_kernel_file() {
            return self.write_kernel_file(&place, Content::Bytes(more));
        }
        let before = self.save_replaced(&place, &[Kind::File])?.ok_or(Errno::NOENT).on("open", &place.path)?;
        let found = place.open(Kind::File)?;
        let whole = || Ok::<_, Error>(found.reader()?.take(found.stat.size).chain(more));
        let digest = Hashing::new(whole()?).finish().on("read", &place.path)?.into();
        let digest = Some(self.save_for_diff(&place.path, Some(&before), digest, &mut whole()?));
        let planned = Node { digest, ..before.clone() };
        let flags = OFlags::RDWR | OFlags::APPEND | INERT | NEVER_FOLLOW;
        let opened = match fs::openat(&place.dir, &place.name, flags, Mode::empty()) {
            Ok(opened) if found.stat.links == 1 => Entry::new(opened, place.path.clone(), true)?,
            // The file's other names keep the old content, as with any write.
            Ok(_) | Err(Errno::ACCESS | Errno::TXTBSY) => {
                return self.put(&place, Some(before.clone()), &planned, &mut whole()?, Finish::Like(&before));
            }
            Err(error) => return Err(error).on("write", &place.path),
        };
        if !opened.stat.is_same_inode(&found.stat) {
            return Err(Error::Refused(format!("{} was replaced while it was being opened", place.path.display())));
        }
        self.journalled_entry(&place, Some(before), planned, Extent::Entries, |_| add(opened, more))
    }
}

fn add(mut entry: Entry, more: &[u8]) -> Result<Node> {
    entry.refresh()?;
    let start = entry.stat.size;
    if let Err(error) = entry.file.write_all(more) {
        // Half a line would pass for text of the file's own. The error to report is the write's.
        let _ = entry.file.set_len(start);
        return Err(error).on("write", &entry.path);
    }
    entry.sync()?;
    entry.refresh()?;
    Node::observe(&entry, Depth::Digest)
}
