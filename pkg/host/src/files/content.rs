use std::io::{self, Read};
use std::path::Path;

use openssl::sha::Sha256;

use crate::{Host, Result};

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
        io::copy(&mut io::BufReader::with_capacity(1 << 16, &mut self), &mut io::sink())?;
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
