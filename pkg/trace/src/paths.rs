//! Which entry a traced thread means by a path.
//!
//! The kernel cannot be asked: `/proc/self`, and so `/dev/fd`, would lead to the tracer's own files.

use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io::{self, ErrorKind, IoSliceMut};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

const MOST_LINKS: usize = 40;
const LONGEST_PATH: usize = 4096;
/// It divides every page size, so no read crosses into a page that may be missing.
const CHUNK: usize = 512;

#[derive(Clone, Copy)]
pub struct Thread(pub u32);

pub struct Found {
    pub path: PathBuf,
    /// `None` if nothing is there yet.
    pub kind: Option<FileType>,
}

/// A path as a call gives it.
pub struct Named {
    pub start: i32,
    /// Empty for the descriptor's own file.
    pub path: PathBuf,
    pub follows: bool,
    /// The start counts as the root.
    pub is_confined: bool,
}

/// Whether the thread's own call will fail for the same reason, or the thread has gone.
pub fn is_moot(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::EFAULT | libc::ESRCH))
}

impl Thread {
    pub fn read(self, address: u64, into: &mut [u8]) -> io::Result<()> {
        let remote = RemoteIoVec { base: address as usize, len: into.len() };
        let count = process_vm_readv(Pid::from_raw(self.0.cast_signed()), &mut [IoSliceMut::new(into)], &[remote])?;
        if count == remote.len { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EFAULT)) }
    }

    pub fn word(self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    pub fn text(self, mut address: u64) -> io::Result<PathBuf> {
        let (mut text, mut buffer) = (Vec::new(), [0; CHUNK]);
        while address != 0 && text.len() < LONGEST_PATH {
            let chunk = &mut buffer[address as usize % CHUNK..];
            self.read(address, chunk)?;
            let end = chunk.iter().position(|byte| *byte == 0);
            text.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            address = if end.is_some() { 0 } else { address.wrapping_add(chunk.len() as u64) };
        }
        Ok(OsString::from_vec(text).into())
    }

    fn own(self, name: impl std::fmt::Display) -> io::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/{name}", self.0))
    }

    /// `None` if it names nothing in the file system.
    pub fn find(self, named: &Named) -> io::Result<Option<Found>> {
        let start = || {
            if named.start == libc::AT_FDCWD { self.own("cwd") } else { self.own(format_args!("fd/{}", named.start)) }
        };
        let root = || if named.is_confined { start() } else { self.own("root") };
        let mut at = if named.path.is_absolute() { root()? } else { start()? };
        if !at.is_absolute() {
            return Ok(None);
        }
        let (mut left, mut links, mut kind) = (Vec::new(), 0, None);
        push_parts(&mut left, &named.path);
        while let Some(part) = left.pop() {
            kind = None;
            if part == ".." {
                if at != root()? {
                    at.pop();
                }
                continue;
            }
            at.push(&part);
            match fs::symlink_metadata(&at) {
                Err(error) if error.kind() == ErrorKind::NotFound && left.is_empty() => {
                    return Ok(Some(Found { path: at, kind: None }));
                }
                found => kind = Some(found?.file_type()),
            }
            if kind.is_some_and(|kind| kind.is_symlink()) && (named.follows || !left.is_empty()) {
                let target = fs::read_link(&at)?;
                (links, kind) = (links + 1, None);
                at.pop();
                let is_in_proc = rustix::fs::statfs(&at)?.f_type == rustix::fs::PROC_SUPER_MAGIC;
                match () {
                    () if links > MOST_LINKS => return Ok(None),
                    () if is_in_proc && (part == "self" || part == "thread-self") => {
                        at.push(self.0.to_string());
                        continue;
                    }
                    // What a process has open is written as we see it.
                    () if target.is_absolute() => at = if is_in_proc { "/".into() } else { root()? },
                    () => {}
                }
                push_parts(&mut left, &target);
            }
        }
        let kind = kind.map_or_else(|| fs::symlink_metadata(&at).map(|found| found.file_type()), Ok)?;
        Ok(Some(Found { path: at, kind: Some(kind) }))
    }
}

/// The first part ends up last.
fn push_parts(left: &mut Vec<OsString>, path: &Path) {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    left.extend(parts.rev().map(|part| part.as_os_str().to_owned()));
}
