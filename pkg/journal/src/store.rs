use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::error::IoContext;
use crate::run::sync_folder;
use crate::{Error, Fate, OpenRun, Result, Retention, Run};

/// An empty file that says that the latest run is not here.
const MISSING: &str = "latest-missing";

/// The folder of all runs. Making this value touches nothing.
#[derive(Clone, Debug)]
pub struct Journal {
    folder: PathBuf,
    pub(crate) retention: Retention,
}

/// The right to change the host. The kernel releases it when its holder ends, however that happens.
pub struct Lock {
    _folder: File,
}

impl Journal {
    pub fn new(folder: impl Into<PathBuf>, retention: Retention) -> Self {
        Self { folder: folder.into(), retention }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Takes the lock, or returns `None` if another process has it. Creates the folder if it is missing.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        create_folder(&self.folder, 0o700)?;
        let folder = File::open(&self.folder).on("open", &self.folder)?;
        let found = folder.metadata().on("inspect", &self.folder)?;
        if found.uid() != rustix::process::geteuid().as_raw() {
            return Err(Error::Foreign { path: self.folder.clone(), owner: found.uid() });
        }
        if found.mode() & 0o077 != 0 {
            folder.set_permissions(Permissions::from_mode(0o700)).on("protect", &self.folder)?;
        }
        match folder.try_lock() {
            Ok(()) => Ok(Some(Lock { _folder: folder })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).on("lock", &self.folder),
        }
    }

    /// Newest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.on("list", &self.folder)?,
        };
        let mut runs = Vec::new();
        for entry in entries {
            runs.extend(run_in(entry.on("list", &self.folder)?.path()));
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.sequence));
        Ok(runs)
    }

    /// Starts a run, whose folder and empty log are on the disk when this returns.
    pub fn create(&self, id: &str, _lock: &Lock) -> Result<OpenRun> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if !(1..=64).contains(&id.len()) || !id.bytes().all(plain) {
            return Err(Error::BadId(id.to_owned()));
        }
        let gone = if self.latest_missing_since().is_some() { self.gone() } else { Vec::new() };
        let used = self.runs()?.first().map(|newest| newest.sequence).max(gone.iter().map(|run| run.sequence).max());
        let sequence = used.unwrap_or(0).saturating_add(1);
        let run = Run { id: id.to_owned(), sequence, folder: self.folder.join(format!("{sequence:06}-{id}")) };
        let open =
            DirBuilder::new().mode(0o700).create(&run.folder).on("create", &run.folder).and_then(|()| run.open());
        // An empty file often fits where a log does not. Either way, the error to report is the first.
        let open =
            open.inspect_err(|_| drop((fs::remove_dir_all(&run.folder), File::create(self.folder.join(MISSING)))))?;
        remove_if_present(&self.folder.join(MISSING))?;
        sync_folder(&run.folder)?;
        sync_folder(&self.folder)?;
        Ok(open)
    }

    /// Drops a run at its owner's request.
    pub fn forget(&self, run: &Run, held_undo: bool, _lock: &Lock) -> Result<()> {
        let is_latest = self.runs()?.first().is_some_and(|newest| newest.sequence == run.sequence);
        let marker = self.folder.join(MISSING);
        let mark = || if is_latest { File::create(&marker).map(drop) } else { Ok(()) };
        // On a full disk the marker fits only once the run has gone.
        let marked = mark();
        self.remove(run, Fate::Forgotten, held_undo)?;
        marked.or_else(|_| mark()).on("create", &marker)
    }

    /// When the latest run was forgotten or could not be recorded, if so. The first of [`Self::runs`] is then an earlier one.
    pub fn latest_missing_since(&self) -> Option<SystemTime> {
        self.folder.join(MISSING).metadata().and_then(|marker| marker.modified()).ok()
    }
}

fn run_in(folder: PathBuf) -> Option<Run> {
    let (sequence, id) = folder.file_name()?.to_str()?.split_once('-')?;
    Some(Run { sequence: sequence.parse().ok()?, id: id.to_owned(), folder })
}

pub(crate) fn remove_if_present(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.on("remove", file),
    }
}

fn create_folder(folder: &Path, mode: u32) -> Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    let parent = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
    create_folder(parent, if parent.ends_with("zester") { 0o700 } else { 0o755 })?;
    match DirBuilder::new().mode(mode).create(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
        made => made.on("create", folder).and_then(|()| sync_folder(parent)),
    }
}
