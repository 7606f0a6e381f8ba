//! Who holds the lock.
//!
//! The holder describes its run in an anonymous file, which others find through `/proc`. So a run that changes nothing
//! writes nothing to the disk, and a killed one leaves no stale note.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;
use std::{fmt, iter};

use rustix::fs::{MemfdFlags, memfd_create};
use serde::{Deserialize, Serialize};

use super::RunRequest;

/// What the run that holds the lock says of itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Holder {
    id: Option<String>,
    request: String,
    by: String,
    since: String,
    /// The process, and so the process group, of the command that it is waiting for.
    awaited: Option<u32>,
}

pub(super) struct Note {
    file: File,
    holder: Holder,
}

fn note_name(journal: &Path) -> Option<String> {
    let folder = journal.metadata().ok()?;
    Some(format!("zester-run-{}-{}", folder.dev(), folder.ino()))
}

impl Note {
    /// Without a note, a refusal merely says less.
    pub(super) fn post(journal: &Path, request: &RunRequest) -> Option<Self> {
        let file = memfd_create(note_name(journal)?, MemfdFlags::CLOEXEC).ok()?.into();
        let RunRequest { id, description: request, by, .. } = request.clone();
        let request = zester_value::secret::Audience::Record.mask(&request).into();
        let mut note = Self { file, holder: Holder { id, request, by, since: super::now(), awaited: None } };
        note.set_awaited(None);
        Some(note)
    }

    pub(super) fn set_awaited(&mut self, command: Option<u32>) {
        self.holder.awaited = command;
        // The spaces cover the end of a longer note.
        let text = serde_json::to_string(&self.holder).unwrap_or_default() + &" ".repeat(10);
        _ = self.file.write_all_at(text.as_bytes(), 0);
    }
}

impl Holder {
    /// `None` if it is hidden from us, as in another PID namespace, or is of a release that leaves no note.
    pub(super) fn find(journal: &Path) -> Option<Self> {
        let (wanted, locks) =
            (format!("/memfd:{} (deleted)", note_name(journal)?), fs::read_to_string("/proc/locks").ok()?);
        let lockers = locks.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, "WRITE", pid, ..] => fs::read_dir(format!("/proc/{pid}/fd")).ok(),
            _ => None,
        });
        let mut open_files = lockers.flatten().flatten().map(|entry| entry.path());
        let note = open_files.find(|link| fs::read_link(link).is_ok_and(|target| target.as_os_str() == &*wanted))?;
        serde_json::from_slice(&fs::read(note).ok()?).ok()
    }

    /// Whether it cannot go on before this process ends: we descend from the command that it waits for, or were left
    /// behind by that command with its output still open.
    pub(super) fn awaits_us(&self) -> bool {
        let is_pipe = |fd| fs::metadata(format!("/proc/self/fd/{fd}")).is_ok_and(|it| it.file_type().is_fifo());
        // It is 0 where the group's leader is outside our PID namespace, which rustix takes for a bug.
        let group = nix::unistd::getpgrp().as_raw().cast_unsigned();
        self.awaited.is_some_and(|awaited| {
            iter::successors(Some(std::process::id()), |pid| parent_of(*pid)).any(|pid| pid == awaited)
                || (group == awaited && (is_pipe(1) || is_pipe(2)))
        })
    }
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, request, by, since, .. } = self;
        write!(out, "run {} ({request}), started by {by} at {since}", id.as_deref().unwrap_or("with no id yet"))
    }
}
