//! One remote's place in the cache, and fetching into it.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use zester_config::{GitOrigin, GitRemote};
use zester_host::process::Command;
use zester_value::secret::Audience;

use super::program::{self, ASKPASS, Address};
use super::refs::{self, Refs};
use crate::{Error, Result};

/// Files are served as they were committed, whatever their `.gitattributes` say.
const ATTRIBUTES: &str = "* -text -eol -filter -ident -working-tree-encoding\n";

/// What tells one version of the refs from another.
pub(super) type Stamp = (u64, i64, i64);

/// Remotes that fetch the same share one.
#[derive(Clone)]
pub struct Repository {
    /// The URL, less any password.
    name: String,
    pub(super) origin: GitOrigin,
    pub(super) folder: PathBuf,
}

/// The right to fetch.
pub(super) struct Turn(File);

impl Repository {
    pub fn of(remote: &GitRemote, git_dir: &Path) -> Self {
        let origin = remote.origin.clone();
        let url = Address::of(&origin).url;
        let hash = openssl::sha::sha256(format!("{url}\n{}\n{}", origin.depth, origin.refspecs.join("\n")).as_bytes());
        let hash: String = hash[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        Self { name: Audience::Record.mask(&url).into_owned(), origin, folder: git_dir.join(hash) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Fetches, after any fetch that is under way. Says whether a ref has changed.
    pub fn update(&self) -> Result<bool> {
        let lock = self.lock_file()?;
        lock.lock().map_err(|error| self.unusable(error))?;
        self.fetch(&Turn(lock))
    }

    /// Stops fetches, or lets them go on. Says whether that is a change.
    pub fn set_held(&self, is_held: bool) -> Result<bool> {
        let path = self.folder.join("held");
        if path.exists() == is_held {
            return Ok(false);
        }
        self.lock_file()?;
        let done = if is_held { fs::write(path, "") } else { fs::remove_file(path) };
        done.map(|()| true).map_err(|error| self.unusable(error))
    }

    /// Has the next use fetch all of it again. Files that are being read stay.
    pub fn clear(&self) -> Result<()> {
        let lock = self.lock_file()?;
        let clear = || {
            lock.lock()?;
            if_present(fs::remove_file(self.folder.join("refs")))?;
            if_present(fs::remove_file(self.folder.join("failure")))?;
            self.prune(&Refs::default())?;
            if_present(fs::remove_dir_all(self.clone_path()))
        };
        clear().map_err(|error| self.unusable(error))
    }

    pub(super) fn fault(&self, problem: String) -> Error {
        Error::Git { remote: self.name.clone(), problem }
    }

    pub(super) fn unusable(&self, cause: io::Error) -> Error {
        self.fault(format!("cannot be kept in {}: {cause}", self.folder.display()))
    }

    fn clone_path(&self) -> PathBuf {
        self.folder.join("repo")
    }

    pub(super) fn git(&self) -> Command {
        program::git(&self.clone_path(), self.origin.timeout)
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        let info = self.folder.join("refs").metadata().ok()?;
        Some((info.ino(), info.mtime(), info.mtime_nsec()))
    }

    /// Those of the last fetch that succeeded.
    pub(super) fn refs(&self) -> Option<Refs> {
        Refs::from_file(&fs::read_to_string(self.folder.join("refs")).ok()?)
    }

    /// Why the latest fetch failed, if it did.
    pub(super) fn failure(&self) -> Option<String> {
        fs::read_to_string(self.folder.join("failure")).ok()
    }

    pub(super) fn time_since_fetch(&self) -> Option<Duration> {
        self.folder.join("fetch.lock").metadata().ok()?.modified().ok()?.elapsed().ok()
    }

    /// The whole id of the commit that starts with `hex`.
    pub(super) fn commit_starting_with(&self, hex: &str) -> Result<Option<String>> {
        let hex = hex.to_lowercase();
        if self.is_unpacked(&hex) {
            return Ok(Some(hex));
        }
        let asked = program::run(self.git().args(["rev-parse", "--quiet", "--verify", &format!("{hex}^{{commit}}")]));
        let answer = asked.map_err(|cause| self.fault(format!("cannot be read: {cause}")))?;
        match answer.retcode() {
            0 | 1 => Ok(Some(answer.stdout.text()).filter(|id| id.starts_with(&hex))),
            _ => Err(self.fault(format!("cannot be read: git {}", answer.exit))),
        }
    }

    fn lock_file(&self) -> Result<File> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let open = |()| File::options().create(true).append(true).open(self.folder.join("fetch.lock"));
        made.and_then(open).map_err(|error| self.unusable(error))
    }

    /// `None` while another fetches.
    pub(super) fn try_turn(&self) -> Result<Option<Turn>> {
        let lock = self.lock_file()?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Turn(lock))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(self.unusable(error)),
        }
    }

    pub(super) fn fetch(&self, Turn(lock): &Turn) -> Result<bool> {
        if self.folder.join("held").exists() {
            return Err(self.fault("is not fetched until fileserver.clear_lock lifts its lock".into()));
        }
        let outcome = self.fetch_and_publish();
        let failure = self.folder.join("failure");
        let noted = match &outcome {
            Ok(_) => if_present(fs::remove_file(failure)),
            Err(cause) => self.replace("failure", &cause.to_string(), 0o600),
        };
        let has_changed = outcome.map_err(|cause| self.fault(format!("cannot be fetched: {cause}")));
        let noted = noted.and_then(|()| lock.set_modified(SystemTime::now())).map_err(|error| self.unusable(error));
        has_changed.and_then(|has_changed| noted.map(|()| has_changed))
    }

    fn fetch_and_publish(&self) -> io::Result<bool> {
        let run = |command| program::output(command, &self.origin).map_err(io::Error::other);
        let (clone, earlier) = (self.clone_path(), self.refs());
        remove_git_locks(&clone, false)?;
        if !clone.join("info/attributes").exists() {
            run(self.git().args(["init", "--quiet", "--bare", "--template="]))?;
            fs::create_dir_all(clone.join("info"))?;
            self.replace("askpass", ASKPASS, 0o700)?;
            self.replace("repo/info/attributes", ATTRIBUTES, 0o600)?;
        }
        run(program::fetch(&clone, &self.origin, &self.folder.join("askpass")))?;
        let refs = Refs::from_git(&run(self.git().args(["for-each-ref", refs::FORMAT]))?);
        let has_changed = earlier.as_ref() != Some(&refs);
        if has_changed {
            // What was in use will be asked for again. A commit that does not unpack fails only those who ask for it.
            for (_, now) in refs.moves(&earlier.unwrap_or_default()).filter(|(before, _)| self.is_unpacked(before)) {
                _ = self.checkout(now);
            }
            self.replace("refs", &refs.to_file(), 0o600)?;
        }
        self.prune(&refs)?;
        Ok(has_changed)
    }

    fn replace(&self, name: &str, content: &str, mode: u32) -> io::Result<()> {
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(&self.folder)?;
        draft.write_all(content.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(self.folder.join(name)).map(drop).map_err(|error| error.error)
    }
}

fn if_present(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A git that was killed leaves them, and each later fetch would fail.
fn remove_git_locks(folder: &Path, is_of_refs: bool) -> io::Result<()> {
    let sweep = |entries: fs::ReadDir| {
        for entry in entries {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "lock") {
                fs::remove_file(entry.path())?;
            } else if entry.file_type()?.is_dir() && (is_of_refs || entry.file_name() == "refs") {
                remove_git_locks(&entry.path(), true)?;
            }
        }
        Ok(())
    };
    if_present(fs::read_dir(folder).and_then(sweep))
}
