//! The files of a commit, unpacked on first use.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::refs::Refs;
use super::{Repository, program};

/// Unpacked files are not synced, so those of an earlier boot are not trusted.
static BOOT: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned());
/// How many commits that are no ref's stay unpacked between fetches. A minion can ask for any.
const SPARE: usize = 16;

/// Its folder is not removed while it lives.
pub(crate) struct Checkout {
    path: PathBuf,
    _shared_lock: File,
}

impl Checkout {
    /// Without links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn open(path: &Path) -> io::Result<Self> {
        let folder = File::open(path)?;
        folder.lock_shared()?;
        // It may have been removed, and even made again, while we waited.
        if folder.metadata()?.ino() != path.metadata()?.ino() {
            return Err(ErrorKind::NotFound.into());
        }
        Ok(Self { path: path.canonicalize()?, _shared_lock: folder })
    }
}

impl Repository {
    fn tree(&self, commit: &str) -> PathBuf {
        self.folder.join(format!("trees/{commit}-{}", *BOOT))
    }

    pub(super) fn is_unpacked(&self, commit: &str) -> bool {
        self.tree(commit).exists()
    }

    pub(super) fn checkout(&self, commit: &str) -> io::Result<Checkout> {
        let tree = self.tree(commit);
        Checkout::open(&tree).or_else(|_| {
            let _alone = self.lock_trees()?;
            if !tree.exists() {
                self.remove_unused(&self.refs().unwrap_or_default(), SPARE)?;
                self.unpack(commit, &tree)?;
            }
            Checkout::open(&tree)
        })
    }

    fn unpack(&self, commit: &str, tree: &Path) -> io::Result<()> {
        let scratch = self.scratch()?;
        let files = scratch.path().join("files");
        fs::create_dir(&files)?;
        let git = self.git().env("GIT_INDEX_FILE", scratch.path().join("index")).env("GIT_WORK_TREE", &files);
        let git = git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]);
        program::output(git, &self.origin).map_err(io::Error::other)?;
        fs::rename(files, tree)
    }

    /// Removes the trees that are no ref's and that nobody is reading.
    pub(super) fn prune(&self, refs: &Refs) -> io::Result<()> {
        let _alone = self.lock_trees()?;
        self.remove_unused(refs, 0)
    }

    fn remove_unused(&self, refs: &Refs, spare: usize) -> io::Result<()> {
        let current: HashSet<_> = refs.commits().map(|commit| self.tree(commit)).collect();
        let all = fs::read_dir(self.folder.join("trees"))?.map(|entry| Ok(entry?.path()));
        let mut unused = all.collect::<io::Result<Vec<_>>>()?;
        unused.retain(|tree| !current.contains(tree));
        unused.sort_by_cached_key(|tree| std::cmp::Reverse(tree.metadata().map(|info| info.ctime()).ok()));
        for tree in unused.iter().skip(spare) {
            let folder = File::open(tree)?;
            if folder.try_lock().is_ok() {
                // No reader must find half of it under its own name.
                fs::rename(tree, self.scratch()?.path().join("files"))?;
            }
        }
        Ok(())
    }

    /// One that a crash leaves goes with the unused trees.
    fn scratch(&self) -> io::Result<tempfile::TempDir> {
        tempfile::tempdir_in(self.folder.join("trees"))
    }

    fn lock_trees(&self) -> io::Result<File> {
        fs::create_dir_all(self.folder.join("trees"))?;
        let folder = File::open(self.folder.join("trees"))?;
        folder.lock().map(|()| folder)
    }
}
