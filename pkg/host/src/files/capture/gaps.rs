//! The files that a copy would not bring back.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files::Stat;
use crate::files::place::Entry;

const LARGEST_FILE: u64 = 64 << 20;
pub(super) const MOST_BYTES: u64 = 256 << 20;

/// A folder with one of these is a database's: PostgreSQL's, MySQL's, MongoDB's, Redis's or LMDB's.
const DATABASE_FILES: [&str; 5] = ["PG_VERSION", "ibdata1", "WiredTiger", "dump.rdb", "data.mdb"];
const BESIDE_SQLITE: [&str; 3] = ["-wal", "-shm", "-journal"];

fn is_sqlite(mut file: &File) -> bool {
    let mut start = [0; 16];
    file.read_exact(&mut start).is_ok() && start == *b"SQLite format 3\0"
}

/// Why a file's content is not saved. `room` is what the command may still save.
pub(super) fn objection(entry: &Entry, room: u64) -> Option<&'static str> {
    let name = entry.path.to_string_lossy();
    let database = BESIDE_SQLITE.iter().find_map(|ending| name.strip_suffix(ending)).map(Path::new);
    let database = database.and_then(|path| crate::files::resolve::resolve_again(path).ok()?.open_if_present().ok()?);
    match entry.stat.size {
        size if size > LARGEST_FILE => Some("is larger than 64 MiB"),
        size if size > room => Some("is past the 256 MiB that are saved for one command"),
        _ if database.iter().chain([entry]).any(|it| it.reader().is_ok_and(is_sqlite)) => Some("is an SQLite database"),
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct Databases {
    others: HashSet<PathBuf>,
}

impl Databases {
    /// The database's folder that a path is, or is in. A folder is judged as it was when first asked about.
    pub fn folder_of<'p>(&mut self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().filter(|above| above.parent().is_some()).find(|above| {
            let is_one = !self.others.contains(*above) && DATABASE_FILES.iter().any(|name| above.join(name).exists());
            if !is_one {
                self.others.insert((*above).to_owned());
            }
            is_one
        })
    }
}

/// A path that was not saved, and so is a gap if it changes.
pub(super) struct Unsaved {
    pub why: &'static str,
    /// `None` for a folder, which counts as changed.
    pub was: Option<Stat>,
}

impl Unsaved {
    pub fn has_changed(&self, path: &Path) -> bool {
        let now = rustix::fs::lstat(path).ok().map(Stat::from);
        !self
            .was
            .zip(now)
            .is_some_and(|(was, now)| was.is_same_inode(&now) && (was.changed, was.size) == (now.changed, now.size))
    }
}

/// Those of these files that a process has open for writing, each with the process's name.
pub(super) fn open_for_writing(files: &HashSet<&Path>) -> BTreeMap<PathBuf, String> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut open = BTreeMap::new();
    for process in entries("/proc".into()).filter(|_| !files.is_empty()).map(|process| process.path()) {
        for descriptor in entries(process.join("fd")) {
            let file = fs::read_link(descriptor.path()).ok().filter(|file| files.contains(&**file));
            // The link's own mode says how its file was opened.
            if let Some(file) = file.filter(|_| descriptor.metadata().is_ok_and(|link| link.mode() & 0o200 != 0)) {
                open.insert(file, fs::read_to_string(process.join("comm")).unwrap_or_default().trim().to_owned());
            }
        }
    }
    open
}
