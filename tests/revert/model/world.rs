//! A small tree, and the random things that runs and other people do to it.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use zester_host::files::{Attributes, Content, Links};
use zester_host::undo::{Journal, Kinds, Retention};
use zester_host::{IoContext, Session};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub body: String,
    attributes: String,
}

impl Entry {
    /// The number of the outside edit that wrote it.
    pub fn edit(&self) -> Option<usize> {
        self.body.strip_prefix("edit ")?.parse().ok()
    }
}

pub type Picture = BTreeMap<PathBuf, Entry>;

pub struct World {
    pub session: Session,
    pub random: fastrand::Rng,
    pub edits: usize,
    folder: TempDir,
}

/// Links point only at these names, so nothing leads out of the tree.
const NAMES: [&str; 3] = ["a", "b", "c"];

impl World {
    pub fn new(seed: u64) -> Self {
        // In memory, so that syncing costs nothing.
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        fs::create_dir(folder.path().join("tree")).unwrap();
        let journal = Journal::new(folder.path().join("journal"), Retention::default());
        let session = Session::new(Some(journal), Kinds::default(), folder.path().join("cache"));
        Self { session, random: fastrand::Rng::with_seed(seed), edits: 0, folder }
    }

    pub fn picture(&self) -> Picture {
        picture_of(&self.folder.path().join("tree"))
    }

    pub fn has_kept(&self, body: &str) -> bool {
        let is_kept = |path: &Path| path.iter().any(|part| part == "kept");
        picture_of(&self.folder.path().join("journal")).iter().any(|(path, entry)| is_kept(path) && entry.body == body)
    }

    fn path(&mut self) -> PathBuf {
        let depth = [1, 1, 2, 2, 3][self.random.usize(..5)];
        (0..depth).fold(self.folder.path().join("tree"), |path, _| path.join(NAMES[self.random.usize(..3)]))
    }

    fn attributes(&mut self) -> Attributes {
        let mut pick = |choices: [u32; 2]| choices.get(self.random.usize(..5)).copied();
        Attributes { uid: pick([0, 1]), gid: pick([0, 2]), mode: pick([0o750, 0o2755]) }
    }

    /// One change of a run. Many fail, as they do when a path is of the wrong kind.
    pub fn change(&mut self) {
        let (path, other, attributes) = (self.path(), self.path(), self.attributes());
        let (text, name) = (format!("run {}", self.random.u8(8..12)), NAMES[self.random.usize(..3)]);
        // Long texts that share lines are saved in pieces.
        let line = |number: usize| format!("{:>80}\n", if self.random.u8(..10) == 0 { 0 } else { number });
        let text: String = (0..text.len() % 2 * 40).map(line).chain([text]).collect();
        let host = self.session.writer();
        let write = || host.write(&path, Content::Bytes(text.as_bytes()), attributes);
        let tool = || fs::create_dir_all(&path).and_then(|()| fs::write(path.join("made"), &text)).on("write", &path);
        let outcome = match self.random.u8(..12) {
            0 | 1 => write(),
            2 | 3 => host.make_parents(&path, attributes).and_then(|()| write()),
            4 => host.make_directories(&path, attributes),
            5 => host.symlink(&path, name, attributes),
            6 => host.set_attributes(&path, Links::Follow, attributes),
            7 => host.remove(&path),
            8 => host.rename(&path, &other),
            9 => host.copy_tree(&path, &other, self.random.bool()),
            10 => host.set_xattr(&path, "trusted.note", self.random.bool().then_some(name.as_bytes())),
            _ => host.guarding(&[host.real_path(&path).unwrap_or(path.clone())], tool),
        };
        drop(outcome);
    }

    /// Someone else's change, which may fail too.
    pub fn edit(&mut self) {
        let path = self.path();
        self.edits += 1;
        drop(match self.random.u8(..6) {
            0 => fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
            1 => fs::set_permissions(&path, Permissions::from_mode(0o711)),
            2 => fs::create_dir_all(&path),
            _ => fs::write(&path, format!("edit {}", self.edits)),
        });
    }
}

fn picture_of(folder: &Path) -> Picture {
    let mut picture = Picture::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let found = path.symlink_metadata().unwrap();
        let body = match fs::read_link(&path) {
            Ok(target) => format!("link to {target:?}"),
            Err(_) if found.is_dir() => "directory".to_owned(),
            Err(_) => fs::read_to_string(&path).unwrap(),
        };
        let mut note = [0; 16];
        let length = rustix::fs::lgetxattr(&path, "trusted.note", &mut note[..]).unwrap_or(0);
        let attributes =
            format!("{:o} {}:{} {}", found.mode(), found.uid(), found.gid(), note[..length].escape_ascii());
        if found.is_dir() {
            picture.append(&mut picture_of(&path));
        }
        picture.insert(path, Entry { body, attributes });
    }
    picture
}
