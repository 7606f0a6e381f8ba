//! The members of a tar stream.

use std::cell::Cell;
use std::io::{self, Read};

use ::tar::{Entry, EntryType};

use super::payload::{Holes, Payload, damaged};
use super::read::{Visitor, path_from};
use super::{Archive, Member, MemberKind};
use crate::{Error, Host, IoContext, Result};

/// The `tar` crate holds a member's long names and extended headers in memory.
const LARGEST_HEADERS: u64 = 16 << 20;

/// Fails once it has given as many bytes as are `left`.
struct Rationed<'a, R> {
    reader: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let excess = || {
            io::Error::other(format!("a member's headers are larger than the limit of {} MiB", LARGEST_HEADERS >> 20))
        };
        self.left.set(self.left.get().checked_sub(count as u64).ok_or_else(excess)?);
        Ok(count)
    }
}

/// What a member's pax headers say, beyond what the `tar` crate applies.
#[derive(Default)]
struct Extended {
    name: Option<Vec<u8>>,
    user: Option<String>,
    group: Option<String>,
    modified: Option<i64>,
    /// Only a file with holes has one.
    real_size: Option<u64>,
    extents: Vec<u64>,
    lists_extents_first: bool,
}

impl Extended {
    fn of(entry: &mut Entry<impl Read>) -> io::Result<Self> {
        let mut found = Self::default();
        // The crate cannot read a value with a newline, such as a binary extended attribute.
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = record.value().unwrap_or_default();
            let number = |text: &str| text.parse::<u64>().map_err(|_| damaged("the header of a file with holes"));
            match record.key().unwrap_or_default() {
                "uname" => found.user = Some(value.to_owned()),
                "gname" => found.group = Some(value.to_owned()),
                "mtime" => found.modified = value.split('.').next().and_then(|seconds| seconds.parse().ok()),
                "GNU.sparse.name" => found.name = Some(record.value_bytes().to_vec()),
                "GNU.sparse.size" | "GNU.sparse.realsize" => found.real_size = Some(number(value)?),
                "GNU.sparse.major" if number(value)? > 1 => {
                    return Err(io::Error::other(format!("zester does not support version {value} of sparse files")));
                }
                "GNU.sparse.major" => found.lists_extents_first = value == "1",
                "GNU.sparse.map" | "GNU.sparse.offset" | "GNU.sparse.numbytes" => {
                    value.split_terminator(',').try_for_each(|it| number(it).map(|it| found.extents.push(it)))?;
                }
                _ => {}
            }
        }
        Ok(found)
    }
}

impl Archive<'_> {
    pub(super) fn visit_tar(&self, host: &Host, reader: impl Read, visitor: Visitor) -> Result<()> {
        let left = Cell::new(LARGEST_HEADERS);
        let mut archive = ::tar::Archive::new(Rationed { reader, left: &left });
        archive.set_ignore_zeros(self.ignore_zeros);
        for entry in archive.entries().on("read the archive", self.path)? {
            let mut entry = entry.on("read the archive", self.path)?;
            let (kind, size) = (entry.header().entry_type(), entry.size());
            let stored = if kind.is_gnu_sparse() {
                entry.header().entry_size().on("read the archive", self.path)?
            } else {
                size
            };
            left.set(stored.saturating_add(LARGEST_HEADERS));
            // These describe the archive: `V` is its label.
            if kind.is_pax_global_extensions() || kind.as_byte() == b'V' {
                continue;
            }
            let extended = Extended::of(&mut entry).on("read the archive", self.path)?;
            let mut member = self.tar_member(host, &entry, &extended)?;
            let holes = match extended.real_size {
                _ if kind.is_gnu_sparse() => Holes::Zeros,
                Some(_) if extended.lists_extents_first => Holes::ListedFirst,
                Some(_) => Holes::Listed(extended.extents),
                None => Holes::None,
            };
            member.stored = stored;
            visitor(member, Payload { reader: &mut entry, size: extended.real_size.unwrap_or(size), holes })?;
        }
        // The checksum of a compressed stream is at its very end.
        io::copy(&mut archive.into_inner().reader, &mut io::sink()).map(drop).on("read the archive", self.path)
    }

    fn tar_member(&self, host: &Host, entry: &Entry<impl Read>, extended: &Extended) -> Result<Member> {
        let header = entry.header();
        let path = path_from(extended.name.clone().unwrap_or_else(|| entry.path_bytes().into_owned()));
        let target = || path_from(entry.link_name_bytes().unwrap_or_default());
        let kind = match header.entry_type() {
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => MemberKind::Directory,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => MemberKind::File,
            EntryType::Directory => MemberKind::Directory,
            EntryType::Symlink => MemberKind::Link(target()),
            EntryType::Link => MemberKind::HardLink(target()),
            EntryType::Fifo => MemberKind::Fifo,
            // A directory in an incremental archive.
            other if other.as_byte() == b'D' => MemberKind::Directory,
            _ => {
                return Err(Error::Refused(format!("the member {} is a device or of an unknown type", path.display())));
            }
        };
        let mut member = Member::new(path, kind);
        member.attributes.mode = header.mode().ok().and_then(|mode| self.mode_for(mode));
        member.modified = extended.modified.or(header.mtime().ok().and_then(|seconds| seconds.try_into().ok()));
        if self.same_owner {
            let id = |id: io::Result<u64>| id.ok().and_then(|id| u32::try_from(id).ok()).filter(|id| *id != u32::MAX);
            (member.attributes.uid, member.attributes.gid) = (id(header.uid()), id(header.gid()));
        }
        if self.same_owner && !self.numeric_owner {
            let user = extended.user.as_deref().or(header.username().ok().flatten()).unwrap_or_default();
            let group = extended.group.as_deref().or(header.groupname().ok().flatten()).unwrap_or_default();
            member.attributes.uid = host.user_named(user)?.map(|it| it.uid).or(member.attributes.uid);
            member.attributes.gid = host.group_named(group)?.map(|it| it.gid).or(member.attributes.gid);
        }
        Ok(member)
    }
}
