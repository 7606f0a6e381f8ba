//! The formats, as one stream of members.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use flate2::bufread::GzDecoder;
use zip::result::ZipError;

use super::payload::{Holes, Payload};
use super::{Archive, Format, Member, MemberKind};
use crate::{Error, Host, IoContext, Result};

pub(super) type Visitor<'a> = &'a mut dyn FnMut(Member, Payload) -> Result<()>;

const GZIP: &[u8] = b"\x1f\x8b";
const DECOMPRESSORS: [(&[u8], &str); 8] = [
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ\0", "xz"),
    (b"\x5d\0\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\x1f\x9d", "gzip"),
    (b"LZIP", "lzip"),
    (b"\x89LZO", "lzop"),
    (b"\x04\x22\x4d\x18", "lz4"),
];
const UNSUPPORTED_METHODS: [(u16, &str); 4] = [(9, "Deflate64"), (93, "zstd"), (95, "xz"), (98, "PPMd")];
const LONGEST_LINK: u64 = 4096;

fn decompressor(head: &[u8]) -> Option<&'static str> {
    match head {
        _ if head.get(257..262) == Some(b"ustar") => None,
        // A skippable frame, which pzstd starts with.
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some("zstd"),
        _ => DECOMPRESSORS.iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, program)| *program),
    }
}

/// Gzip streams one after another. As for `gzip`, what follows the last, such as padding, is no part of them.
struct Gzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = stream.get_mut().fill_buf()?.first() == GZIP.first();
            self.0 = self.0.take().filter(|_| has_more).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

pub(super) fn path_from(bytes: impl Into<Vec<u8>>) -> PathBuf {
    std::ffi::OsString::from_vec(bytes.into()).into()
}

impl Archive<'_> {
    /// The members' paths are still as the archive has them.
    pub(super) fn visit(&self, host: &Host, visitor: Visitor) -> Result<()> {
        let file = host.open(self.path)?;
        if self.format == Format::Zip {
            return self.visit_zip(file, false, visitor);
        }
        let mut reader = BufReader::new(file);
        let head = reader.fill_buf().on("read", self.path)?;
        match decompressor(head) {
            Some(program) => self.visit_through(host, program, visitor),
            None if head.starts_with(GZIP) => self.visit_tar(host, Gzip(Some(GzDecoder::new(reader))), visitor),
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

    pub(super) fn mode_for(&self, recorded: u32) -> Option<u32> {
        self.mode_mask.map(|mask| recorded & mask)
    }

    fn zip_failure(&self, error: ZipError) -> Error {
        let ZipError::CompressionMethodNotSupported(method) = error else {
            return Error::Io { action: "read the archive", path: self.path.to_owned(), source: error.into() };
        };
        let name = UNSUPPORTED_METHODS.iter().find(|(known, _)| *known == method).map(|(_, name)| name.to_string());
        let name = name.unwrap_or_else(|| format!("method {method}"));
        Error::Refused(format!("zester does not support zip members that are compressed with {name}"))
    }

    /// With `names_only` no content can be read, and no password is needed.
    pub(super) fn visit_zip(&self, file: File, names_only: bool, visitor: Visitor) -> Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).on("read the archive", self.path)?;
        for index in 0..archive.len() {
            let options = zip::read::ZipReadOptions::new().password(self.password.map(str::as_bytes));
            let entry =
                if names_only { archive.by_index_raw(index) } else { archive.by_index_with_options(index, options) };
            let mut entry = entry.map_err(|error| self.zip_failure(error))?;
            let path = PathBuf::from(&*entry.name().on("read the archive", self.path)?);
            // Some services list the archive's own top under this name.
            if path.as_os_str() == "/" {
                continue;
            }
            let (mode, size) = (entry.external_attributes() >> 16, entry.size());
            let kind = match () {
                () if entry.is_dir() => MemberKind::Directory,
                () if entry.is_symlink() && names_only => MemberKind::Link(PathBuf::new()),
                () if entry.is_symlink() => {
                    let mut target = Vec::new();
                    entry.by_ref().take(LONGEST_LINK).read_to_end(&mut target).on("read the archive", self.path)?;
                    MemberKind::Link(path_from(target))
                }
                () => MemberKind::File,
            };
            let mut member = Member::new(path, kind);
            member.attributes.mode = self.mode_for(mode).filter(|_| mode != 0);
            member.stored = size;
            visitor(member, Payload { reader: &mut entry, size, holes: Holes::None })?;
        }
        Ok(())
    }
}
