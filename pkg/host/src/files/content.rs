use std::io::{self, Read};
use std::path::Path;

use openssl::sha::Sha256;
use tempfile::NamedTempFile;

use crate::{Host, IoContext, Result};

/// What a file is to hold.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Bytes(&'a [u8]),
    /// Streamed from another file.
    File(&'a Path),
}

impl<'a> Content<'a> {
    pub(super) fn open(self, host: &Host) -> Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(bytes),
            Self::File(path) => Box::new(host.open(path)?),
        })
    }
}

/// A private temporary file, for a command to check before its content is written anywhere. It goes when dropped.
pub struct Staged(NamedTempFile);

impl Staged {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn content(&self) -> Content<'_> {
        Content::File(self.path())
    }
}

impl Host {
    /// Puts content into a new file of mode 0600 whose name ends in `suffix`, in `folder` or the system's temporary one.
    pub fn stage(&self, content: Content, folder: Option<&Path>, suffix: &str) -> Result<Staged> {
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        let file = tempfile::Builder::new().prefix("zester-").suffix(suffix).tempfile_in(&folder);
        let mut file = file.on("create a file in", &folder)?;
        io::copy(&mut content.open(self)?, &mut file).on("write", file.path())?;
        Ok(Staged(file))
    }
}

/// Hashes what is read through it.
pub(super) struct Hashing<R> {
    reader: R,
    hash: Sha256,
    size: u64,
}

impl<R: Read> Hashing<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader, hash: Sha256::new(), size: 0 }
    }

    /// Reads the rest, and returns the size and the SHA-256 of it all.
    pub(super) fn finish(mut self) -> io::Result<(u64, String)> {
        io::copy(&mut self, &mut io::sink())?;
        let digits = self.hash.finish().into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        Ok((self.size, digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()))
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.hash.update(&buffer[..count]);
        self.size += count as u64;
        Ok(count)
    }
}
