use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Scratch space, logs, the test's own inputs, zester's own data, and the locks and backups of the system's tools.
const IGNORED: &str = "tmp run var/tmp var/cache var/log var/lib/zester etc/zester srv/salt srv/pillar root/.cache \
    var/lib/apt/lists var/lib/dpkg/lock var/lib/dpkg/lock-frontend var/lib/dpkg/triggers/Lock etc/.pwd.lock \
    etc/passwd- etc/shadow- etc/group- etc/gshadow- etc/subuid- etc/subgid-";

/// Type, mode, owner, extended attributes and content of every path in which a host differs from the machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot(BTreeMap<PathBuf, String>);

impl Snapshot {
    /// `changes` is the overlay's upper layer, which holds every path that was ever written.
    pub(crate) fn take(root: &Path, changes: &Path) -> Self {
        let mut snapshot = Self(BTreeMap::new());
        snapshot.visit(root, changes, Path::new(""));
        snapshot
    }

    fn visit(&mut self, root: &Path, changes: &Path, folder: &Path) {
        let (written, present) = (names(&changes.join(folder)), names(&root.join(folder)));
        // A folder that was removed and made again hides the machine's entries without naming them.
        let hidden = &names(&Path::new("/").join(folder)) - &present;
        for path in written.union(&hidden).map(|name| folder.join(name)) {
            if IGNORED.split_whitespace().any(|ignored| path == Path::new(ignored)) {
                continue;
            }
            let description = describe(&root.join(&path));
            if description != describe(&Path::new("/").join(&path)) {
                self.0.insert(Path::new("/").join(&path), description);
            }
            if changes.join(&path).symlink_metadata().is_ok_and(|info| info.is_dir()) {
                self.visit(root, changes, &path);
            }
        }
    }

    /// The same snapshot, blind to what is at or below `path`.
    pub fn without(mut self, path: &str) -> Self {
        self.0.retain(|known, _| !known.starts_with(path));
        self
    }

    /// One entry for each path that differs, with the lines that only one side has.
    pub fn differences(&self, later: &Self) -> Vec<String> {
        let paths: BTreeSet<_> = self.0.keys().chain(later.0.keys()).collect();
        let difference = |path: &PathBuf| {
            let [old, new] = [self, later].map(|side| side.0.get(path).cloned().unwrap_or_else(|| describe(path)));
            let only = |sign: char, side: &str, other: &str| -> String {
                side.lines()
                    .filter(|line| !other.lines().any(|it| it == *line))
                    .map(|line| format!("\n  {sign} {line}"))
                    .collect()
            };
            (old != new).then(|| format!("{}{}{}", path.display(), only('-', &old, &new), only('+', &new, &old)))
        };
        paths.into_iter().filter_map(difference).collect()
    }
}

fn names(folder: &Path) -> BTreeSet<std::ffi::OsString> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

fn describe(path: &Path) -> String {
    let Ok(info) = path.symlink_metadata() else { return "absent".to_owned() };
    let head = format!("mode {:o} owner {}:{}{}", info.mode(), info.uid(), info.gid(), extended_attributes(path));
    if let Ok(target) = fs::read_link(path) {
        return format!("{head} -> {}", target.display());
    }
    let Some(content) = info.is_file().then(|| fs::read(path).ok()).flatten() else { return head };
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    let text = str::from_utf8(&content).ok().filter(|text| text.len() < 1 << 16);
    format!("{head}\nhash {:x}\n{}", hasher.finish(), text.unwrap_or_default())
}

fn extended_attributes(path: &Path) -> String {
    let (mut names, mut value) = (vec![0; 1 << 12], vec![0; 1 << 12]);
    let length = rustix::fs::llistxattr(path, &mut names[..]).unwrap_or(0);
    let names: BTreeSet<_> = names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()).collect();
    let mut entry = |name: &[u8]| {
        let length = rustix::fs::lgetxattr(path, name, &mut value[..]).unwrap_or(0);
        format!(" {}={}", name.escape_ascii(), value[..length].escape_ascii())
    };
    names.into_iter().map(&mut entry).collect()
}
