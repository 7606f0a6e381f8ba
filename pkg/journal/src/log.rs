//! The log file: a header, then lines of `CRC32 DURABLE JSON`.
//!
//! `DURABLE` is how much of the file had been synced when the line was written. A crash can leave gaps and cut lines
//! only beyond that point, which tells a torn end from damage.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::IoContext;
use crate::{Error, Result};

const MAGIC: &str = "zester journal ";
const HEADER: &[u8] = b"zester journal 1\n";
/// The file grows by this many zeros at a time. Syncing blocks that exist does not wait for the file system's own
/// journal, and the room is there for a run's last records when the disk has filled.
const GROWTH: usize = 1 << 16;

pub(crate) struct Log {
    path: PathBuf,
    file: File,
    end: u64,
    durable: u64,
    allocated: u64,
    /// After a failed sync the kernel may drop the data and report the next sync as a success.
    sync_failed: bool,
}

impl Log {
    /// Opens or creates the log, and cuts off a torn end. The file stays locked, to show that its run is alive.
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        let end = Contents::read(&path)?.frames()?.1 as u64;
        let file = OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let file = file.on("open", &path)?;
        file.lock().and_then(|()| file.set_len(end)).on("open", &path)?;
        let mut log = Self { path, file, end, durable: 0, allocated: end, sync_failed: false };
        if end == 0 { log.write(HEADER) } else { log.sync() }?;
        Ok(log)
    }

    pub(crate) fn append(&mut self, record: &impl Serialize) -> Result<()> {
        let body = format!("{} {}", self.durable, serde_json::to_string(record).on("encode a record for", &self.path)?);
        self.write(format!("{:08x} {body}\n", crc32fast::hash(body.as_bytes())).as_bytes())
    }

    fn write(&mut self, line: &[u8]) -> Result<()> {
        let end = self.end + line.len() as u64;
        self.file.write_all_at(line, self.end).on("write", &self.path)?;
        self.end = end;
        if end > self.allocated {
            let grown = self.file.write_all_at(&vec![0; GROWTH], end).is_ok();
            self.allocated = if grown { end + GROWTH as u64 } else { end };
        }
        Ok(())
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        if self.sync_failed {
            return Err(io::Error::other("an earlier sync failed")).on("sync", &self.path);
        }
        self.file.sync_data().inspect_err(|_| self.sync_failed = true).on("sync", &self.path)?;
        self.durable = self.end;
        Ok(())
    }

    pub(crate) fn close(mut self) -> Result<()> {
        self.file.set_len(self.end).on("write", &self.path)?;
        self.sync()
    }
}

struct Frame<'a> {
    durable: usize,
    json: &'a str,
}

impl<'a> Frame<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (checksum, body) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
        let (durable, json) = body.split_once(' ')?;
        let is_written_form = checksum.len() == 8 && checksum.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        let intact = is_written_form && u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(body.as_bytes()));
        intact.then_some(Self { durable: durable.parse().ok()?, json })
    }
}

pub(crate) struct Contents<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
}

impl<'a> Contents<'a> {
    pub(crate) fn read(path: &'a Path) -> Result<Self> {
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self { path, bytes: Vec::new() }),
            bytes => Ok(Self { path, bytes: bytes.on("read", path)? }),
        }
    }

    pub(crate) fn records<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let decode = |(frame, line): (Frame, usize)| {
            serde_json::from_str(frame.json).map_err(|error| self.damaged(line, &error.to_string()))
        };
        self.frames()?.0.into_iter().zip(2..).map(decode).collect()
    }

    /// The intact records, and the offset at which they end.
    fn frames(&self) -> Result<(Vec<Frame<'_>>, usize)> {
        let (mut frames, mut end) = (Vec::new(), 0);
        let (mut start, ends) = (0, memchr::memchr_iter(b'\n', &self.bytes).map(|at| at + 1));
        let lines = ends.chain([self.bytes.len()]).map(|end| &self.bytes[std::mem::replace(&mut start, end)..end]);
        let mut lines = lines.filter(|line| !line.is_empty()).zip(1..);
        while let Some((line, number)) = lines.next() {
            match Frame::parse(line) {
                Some(frame) if number > 1 => frames.push(frame),
                None if number == 1 && line == HEADER => {}
                _ => {
                    let incomplete = line.contains(&0) || !line.ends_with(b"\n");
                    let was_synced = lines.filter_map(|(line, _)| Frame::parse(line)).any(|later| later.durable > end);
                    if incomplete && !was_synced {
                        break;
                    }
                    return Err(self.unreadable(line, number));
                }
            }
            end += line.len();
        }
        Ok((frames, end))
    }

    fn unreadable(&self, line: &[u8], number: usize) -> Error {
        match String::from_utf8_lossy(line).trim_end().strip_prefix(MAGIC).map(str::parse::<u32>) {
            Some(Ok(found)) if number == 1 => Error::Format { path: self.path.to_owned(), found: found.to_string() },
            _ if number == 1 => self.damaged(number, "the header is wrong"),
            _ => self.damaged(number, "the checksum does not match"),
        }
    }

    fn damaged(&self, line: usize, cause: &str) -> Error {
        Error::Damaged { path: self.path.to_owned(), line, cause: cause.to_owned() }
    }
}

/// The record that the file ends with, if it is short and intact. Only the end of the file is read.
pub(crate) fn last_record<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = File::open(path).ok()?;
    let mut tail = [0; 512];
    let length = file.read_at(&mut tail, file.metadata().ok()?.len().saturating_sub(512)).ok()?;
    let line = tail.get(..length)?.split_inclusive(|&byte| byte == b'\n').next_back()?;
    serde_json::from_str(Frame::parse(line)?.json).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three synced records, then two that were not.
    fn sample() -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let mut log = Log::open(folder.path().join("log")).unwrap();
        for number in 0..5 {
            log.append(&format!("record\n{number}")).unwrap();
            if number < 3 {
                log.sync().unwrap();
            }
        }
        log.close().unwrap();
        std::fs::read(folder.path().join("log")).unwrap()
    }

    fn count(bytes: &[u8]) -> Result<usize> {
        Contents { path: Path::new("log"), bytes: bytes.to_vec() }.records::<String>().map(|records| records.len())
    }

    fn line_start(bytes: &[u8], line: usize) -> usize {
        bytes.split_inclusive(|&byte| byte == b'\n').take(line).map(<[u8]>::len).sum()
    }

    #[test]
    fn a_log_cut_at_any_byte_keeps_its_whole_records() {
        let bytes = sample();
        for length in 0..=bytes.len() {
            let whole = bytes[..length].iter().filter(|&&byte| byte == b'\n').count().saturating_sub(1);
            assert_eq!(count(&bytes[..length]).unwrap(), whole);
            assert_eq!(count(&[&bytes[..length], &[0; 99]].concat()).unwrap(), whole);
        }
    }

    #[test]
    fn any_changed_byte_is_reported() {
        let bytes = sample();
        for position in 0..bytes.len() - 1 {
            let mut changed = bytes.clone();
            changed[position] ^= 1;
            assert!(count(&changed).is_err(), "byte {position}");
        }
    }

    #[test]
    fn a_gap_is_a_torn_end_only_where_nothing_was_synced() {
        let with_gap = |line| {
            let mut bytes = sample();
            let start = line_start(&bytes, line);
            bytes[start..start + 5].fill(0);
            count(&bytes)
        };
        assert_eq!(with_gap(4).unwrap(), 3);
        assert!(matches!(with_gap(3), Err(Error::Damaged { line: 4, .. })));
    }

    #[test]
    fn a_later_format_is_refused_by_name() {
        assert!(matches!(count(b"zester journal 2\n"), Err(Error::Format { found, .. }) if found == "2"));
    }

    #[test]
    fn appending_after_a_crash_drops_the_torn_end() {
        let (bytes, file) = (sample(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, &bytes[..line_start(&bytes, 3) + 7]).unwrap();
        let mut log = Log::open(file.path().to_owned()).unwrap();
        log.append(&"next").unwrap();
        log.close().unwrap();
        assert_eq!(
            Contents::read(file.path()).unwrap().records::<String>().unwrap(),
            ["record\n0", "record\n1", "next"]
        );
        assert_eq!(last_record::<String>(file.path()).unwrap(), "next");
    }
}
