//! The formats, as one stream of members.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::{Archive, Format, Member, MemberKind};
use crate::{Error, Host, IoContext, Result};

pub(super) type Visitor<'a> = &'a mut dyn FnMut(Member, &mut dyn Read) -> Result<()>;

const DECOMPRESSORS: [(&[u8], &str); 4] =
    [(b"BZh", "bzip2"), (b"\xfd7zXZ\0", "xz"), (b"\x5d\0\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd")];
const LONGEST_LINK: u64 = 4096;

fn path_from(bytes: impl Into<Vec<u8>>) -> PathBuf {
    std::ffi::OsString::from_vec(bytes.into()).into()
}

impl Archive<'_> {
    /// The members' paths are still as the archive has them.
    pub(super) fn visit(&self, host: &Host, visitor: Visitor) -> Result<()> {
        let file = host.open(self.path)?;
        if self.format == Format::Zip {
            return self.visit_zip(file, visitor);
        }
        let mut reader = BufReader::new(file);
        let head = reader.fill_buf().on("read", self.path)?;
        let is_plain = head.get(257..262) == Some(b"ustar");
        match DECOMPRESSORS.iter().find(|(magic, _)| head.starts_with(magic) && !is_plain) {
            Some((_, program)) => self.visit_through(host, program, visitor),
            None if head.starts_with(b"\x1f\x8b") => {
                self.visit_tar(host, flate2::bufread::MultiGzDecoder::new(reader), visitor)
            }
            None => self.visit_tar(host, reader, visitor),
        }
    }

    fn visit_through(&self, host: &Host, program: &str, visitor: Visitor) -> Result<()> {
        let missing = || Error::Refused(format!("this archive needs `{program}`, which is not installed"));
        let mut command = Command::new(crate::process::which(program).ok_or_else(missing)?);
        command.arg("-dc").stdin(host.open(self.path)?).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().on("run", program)?;
        let visited =
            child.stdout.take().map_or(Ok(()), |output| self.visit_tar(host, BufReader::new(output), visitor));
        let succeeded = child.wait().on("run", program)?.success();
        visited?;
        if succeeded { Ok(()) } else { Err(Error::Refused(format!("`{program}` finds the archive damaged"))) }
    }

    fn visit_tar(&self, host: &Host, reader: impl Read, visitor: Visitor) -> Result<()> {
        let mut archive = tar::Archive::new(reader);
        for entry in archive.entries().on("read the archive", self.path)? {
            let mut entry = entry.on("read the archive", self.path)?;
            if let Some(member) = self.tar_member(host, &entry)? {
                visitor(member, &mut entry)?;
            }
        }
        // The checksum of a compressed stream is at its very end.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).on("read the archive", self.path)
    }

    fn tar_member(&self, host: &Host, entry: &tar::Entry<impl Read>) -> Result<Option<Member>> {
        use tar::EntryType::*;
        let (header, path) = (entry.header(), path_from(entry.path_bytes()));
        let target = || path_from(entry.link_name_bytes().unwrap_or_default());
        let kind = match header.entry_type() {
            XGlobalHeader => return Ok(None),
            Regular if entry.path_bytes().ends_with(b"/") => MemberKind::Directory,
            Regular | Continuous | GNUSparse => MemberKind::File,
            Directory => MemberKind::Directory,
            Symlink => MemberKind::Link(target()),
            Link => MemberKind::HardLink(target()),
            Fifo => MemberKind::Fifo,
            _ => {
                return Err(Error::Refused(format!("the member {} is a device or of an unknown type", path.display())));
            }
        };
        let mut member = Member::new(path, kind);
        member.attributes.mode = header.mode().ok().map(|mode| mode & 0o7777).filter(|_| self.same_mode);
        member.modified = header.mtime().ok().and_then(|seconds| seconds.try_into().ok());
        if self.same_owner {
            let name = |name: std::result::Result<Option<&str>, _>| name.ok().flatten().unwrap_or_default().to_owned();
            let id = |id: io::Result<u64>| id.ok().and_then(|id| u32::try_from(id).ok()).filter(|id| *id != u32::MAX);
            member.attributes.uid = host.user_named(&name(header.username()))?.map(|it| it.uid).or(id(header.uid()));
            member.attributes.gid = host.group_named(&name(header.groupname()))?.map(|it| it.gid).or(id(header.gid()));
        }
        Ok(Some(member))
    }

    fn visit_zip(&self, file: File, visitor: Visitor) -> Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).on("read the archive", self.path)?;
        for index in 0..archive.len() {
            let options = zip::read::ZipReadOptions::new().password(self.password.map(str::as_bytes));
            let mut entry = archive.by_index_with_options(index, options).on("read the archive", self.path)?;
            let path = PathBuf::from(&*entry.name().on("read the archive", self.path)?);
            let mode = entry.external_attributes() >> 16;
            let kind = match () {
                () if entry.is_dir() => MemberKind::Directory,
                () if entry.is_symlink() => {
                    let mut target = Vec::new();
                    entry.by_ref().take(LONGEST_LINK).read_to_end(&mut target).on("read the archive", self.path)?;
                    MemberKind::Link(path_from(target))
                }
                () => MemberKind::File,
            };
            let mut member = Member::new(path, kind);
            member.attributes.mode = (self.same_mode && mode != 0).then_some(mode & 0o7777);
            visitor(member, &mut entry)?;
        }
        Ok(())
    }
}
