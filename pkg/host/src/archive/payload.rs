//! A member's content, which for a file with holes is not the bytes that the archive stores.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use zester_journal::copy_sparse;

const MOST_EXTENTS: u64 = 1_000_000;
const BLOCK: u64 = 512;

pub(super) struct Payload<'a> {
    pub reader: &'a mut dyn Read,
    /// The file's size, as the archive declares it.
    pub size: u64,
    pub holes: Holes,
}

/// How an archive records a file's holes.
pub(super) enum Holes {
    None,
    /// The reader gives them as zeros.
    Zeros,
    /// The offset and the length of each run of data, in turn.
    Listed(Vec<u64>),
    /// That list comes before the data, a number to a line: version 1.0 of GNU's format for pax.
    ListedFirst,
}

pub(super) fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{what} is damaged"))
}

impl Payload<'_> {
    pub(super) fn write_to(self, mut file: File) -> io::Result<()> {
        // One byte more finds an archive that understates a size, and reaches a zip's checksum.
        let most = self.size.saturating_add(1);
        let written = match self.holes {
            Holes::None => io::copy(&mut self.reader.take(most), &mut file)?,
            Holes::Zeros => copy_sparse(&mut self.reader.take(most), &file, 0)?,
            Holes::Listed(list) => return scatter(self.reader, &list, self.size, file),
            Holes::ListedFirst => {
                let list = read_list(self.reader)?;
                return scatter(self.reader, &list, self.size, file);
            }
        };
        if written == self.size { Ok(()) } else { Err(damaged("its size in the archive")) }
    }
}

fn scatter(data: &mut dyn Read, list: &[u64], size: u64, mut file: File) -> io::Result<()> {
    let ((extents, []), mut end) = (list.as_chunks(), 0) else { return Err(damaged("its list of holes")) };
    for &[offset, length] in extents {
        let next = offset.checked_add(length).filter(|next| offset >= end && *next <= size);
        end = next.ok_or_else(|| damaged("its list of holes"))?;
        file.seek(SeekFrom::Start(offset))?;
        if io::copy(&mut data.take(length), &mut file)? != length {
            return Err(damaged("its list of holes"));
        }
    }
    file.set_len(size)
}

fn read_list(reader: &mut dyn Read) -> io::Result<Vec<u64>> {
    let mut consumed = 0u64;
    let mut number = || {
        let (mut digits, mut byte) = (String::new(), [0]);
        while digits.len() <= 20 {
            reader.read_exact(&mut byte)?;
            consumed += 1;
            if byte == *b"\n" {
                return digits.parse::<u64>().map_err(|_| damaged("its list of holes"));
            }
            digits.push(byte[0].into());
        }
        Err(damaged("its list of holes"))
    };
    let count = number()?;
    if count > MOST_EXTENTS {
        return Err(io::Error::other(format!("it has more holes than the limit of {MOST_EXTENTS}")));
    }
    let list = (0..count * 2).map(|_| number()).collect::<io::Result<_>>()?;
    io::copy(&mut reader.take(consumed.next_multiple_of(BLOCK) - consumed), &mut io::sink())?;
    Ok(list)
}
