//! The agent's folder on the host: a copy for each build, and a scratch folder for each job that runs.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// The bootstrap script knows it too.
const PREFIX: &str = "job.";
/// Beside the one in use, so that two operators' releases do not displace each other.
const OTHER_BUILDS_KEPT: usize = 1;

pub struct Scratch {
    path: PathBuf,
    build: PathBuf,
    /// Its lock tells later jobs that the folder is in use.
    _held: Option<File>,
}

impl Scratch {
    /// `name` is the host's, a dot, and a number.
    pub fn new(name: &str) -> io::Result<Self> {
        let build = std::env::current_dir()?;
        let top = build.parent().ok_or_else(|| io::Error::other("it must be started by zester-ssh"))?;
        build.ancestors().try_for_each(refuse_if_others_can_change)?;
        let turn = File::open(top)?;
        turn.lock()?;
        sweep(top, &build, name.rsplit_once('.').map_or(name, |(host, _)| host))?;
        let path = top.join(format!("{PREFIX}{name}"));
        let held = match DirBuilder::new().mode(0o700).create(&path) {
            // The job may be what makes room. One that needs a file on disk fails then.
            Err(error) if is_lack_of_room(&error) => None,
            made => Some(made.and_then(|()| File::open(&path)).map_err(|error| about(&path, error))?),
        };
        held.iter().try_for_each(File::lock)?;
        Ok(Self { path, build, _held: held })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn remove(self, with_copy: bool) {
        remove(&self.path);
        if with_copy {
            remove(&self.build);
            // Another job or build may be in it.
            _ = self.build.parent().map(fs::remove_dir);
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn is_lack_of_room(error: &io::Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem)
}

fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot use {}: {error}", path.display()))
}

fn remove(folder: &Path) {
    if let Err(error) = fs::remove_dir_all(folder)
        && folder.exists()
    {
        tracing::warn!("cannot remove {}: {error}", folder.display());
    }
}

/// Whoever can rename a folder above ours can put files of their own in place of the tree's.
fn refuse_if_others_can_change(folder: &Path) -> io::Result<()> {
    let found = folder.metadata().map_err(|error| about(folder, error))?;
    let login = std::env::var("SUDO_UID").ok().and_then(|uid| uid.parse().ok());
    let trusted = [Some(0), Some(nix::unistd::geteuid().as_raw()), login];
    let is_open = found.mode() & 0o002 != 0 && found.mode() & 0o1000 == 0;
    if is_open || !trusted.contains(&Some(found.uid())) {
        let folder = folder.display();
        return Err(io::Error::other(format!(
            "another user can change {folder}. Set `thin_dir` to a folder elsewhere"
        )));
    }
    Ok(())
}

/// Removes the oldest builds, and what killed jobs have left. Over NFS a folder's lock shows only on its own host.
fn sweep(top: &Path, own_build: &Path, host: &str) -> io::Result<()> {
    let mut builds = Vec::new();
    for entry in fs::read_dir(top)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let owner = name.strip_prefix(PREFIX).and_then(|name| Some(name.rsplit_once('.')?.0));
        if owner == Some(host) && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            remove(&path);
        } else if name.len() == 64 && name.bytes().all(|it| it.is_ascii_hexdigit()) && path != own_build {
            builds.push((entry.metadata().and_then(|found| found.modified()).ok(), path));
        }
    }
    builds.sort();
    builds.iter().rev().skip(OTHER_BUILDS_KEPT).for_each(|(_, path)| remove(path));
    Ok(())
}
