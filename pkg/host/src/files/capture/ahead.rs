//! Saving a directory's next files before they are touched, so that `rm -r` and `chown -R` do not cost a sync for each.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use zester_trace::Reach;

use super::ledger::Saved;
use crate::files::Stat;

/// No larger file is saved on a guess.
pub(super) const LARGEST: u64 = 64 << 10;
/// The most guesses for each entry that the command has really touched.
const GUESSES: usize = 16;

#[derive(Default)]
pub(super) struct Ahead {
    directories: HashMap<(PathBuf, Reach), Directory>,
    saved: HashMap<PathBuf, (Saved, Stat)>,
}

#[derive(Default)]
struct Directory {
    touched: usize,
    guessed: usize,
    /// In the order in which tools find them.
    names: Option<std::vec::IntoIter<OsString>>,
}

impl Ahead {
    fn directory_of(&mut self, path: &Path, reach: Reach) -> &mut Directory {
        self.directories.entry((path.parent().unwrap_or(path).to_owned(), reach)).or_default()
    }

    /// Counts a touch, and gives what was saved ahead for it if the file is still the same.
    pub fn take(&mut self, path: &Path, reach: Reach, now: &Stat) -> Option<Saved> {
        self.directory_of(path, reach).touched += 1;
        let (saved, was) = self.saved.remove(path)?;
        let is_same =
            was.is_same_inode(now) && (was.changed, was.size, was.links) == (now.changed, now.size, now.links);
        (is_same && saved.reach >= reach).then_some(saved)
    }

    /// The names beside a path that are worth saving now.
    pub fn guesses(&mut self, path: &Path, reach: Reach) -> Vec<OsString> {
        let directory = self.directory_of(path, reach);
        if directory.touched < 2 {
            return Vec::new();
        }
        let list = || {
            let entries = path.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
            entries.map(|entry| entry.file_name()).collect::<Vec<_>>().into_iter()
        };
        let allowed = directory.touched * GUESSES - directory.guessed;
        directory.guessed += allowed;
        directory.names.get_or_insert_with(list).take(allowed).collect()
    }

    pub fn put(&mut self, saved: Saved, stat: Stat) {
        self.saved.insert(saved.path.path().to_owned(), (saved, stat));
    }
}
