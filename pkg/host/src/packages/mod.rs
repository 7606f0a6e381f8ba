//! Packages, through apt, dnf or zypper.
//!
//! Every transaction is simulated first. That plan is the preview, and what the journal holds before the change.

mod apt;
mod bytecode;
mod change;
mod database;
mod dnf;
mod dpkg;
mod inventory;
mod leftover;
mod manager;
mod record;
mod requirement;
mod restore;
mod rpm;
mod scripts;
mod sources;
mod surroundings;
mod version;
mod zypper;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

pub use change::Outcome;
pub use database::{Change, Database, Package, Status};
pub use manager::{Kind, Manager, Mark, Offer, Options, Target, Transaction};
use record::Transacted;
pub use requirement::Requirement;

use crate::facts::os;
use crate::process::Output;
use crate::{Error, Host, Result, undo};

/// What a transaction and a hold record.
pub const UNDO: &[undo::Kind] = &[undo::kind::<Transacted>(), undo::kind::<change::Held>()];

const LOCK_POLL: Duration = Duration::from_millis(250);

impl Kind {
    fn manager(self) -> &'static dyn Manager {
        match self {
            Self::Apt => &apt::Apt,
            Self::Dnf => &dnf::Dnf,
            Self::Zypper => &zypper::Zypper,
        }
    }
}

impl Host {
    /// The distribution's package manager.
    pub fn package_manager(&self) -> Result<&'static dyn Manager> {
        let kind = self.cached(|| match os::family(&os::release()) {
            Some("Debian") => Ok(Kind::Apt),
            Some("RedHat") => Ok(Kind::Dnf),
            Some("Suse") => Ok(Kind::Zypper),
            _ => Err(Error::Refused("zester manages packages only on the Debian, RedHat and Suse families".into())),
        })?;
        Ok(kind.manager())
    }

    /// A number that changes whenever the list of repositories may have.
    pub fn repositories_fingerprint(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        for path in self.package_manager()?.repository_paths() {
            let entries = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
            entries.chain([PathBuf::from(path)]).for_each(|path| dpkg::stamp(path).hash(&mut hasher));
        }
        Ok(hasher.finish())
    }

    /// Brings the cached lists of the repositories' packages up to date, and gives what the tool printed.
    pub fn refresh_packages(&self, options: &Options) -> Result<String> {
        let manager = self.package_manager()?;
        let command = manager.refresh_command(options).only_reading();
        Ok(manager.checked(patiently(manager, options, || self.ask(&command))?)?.stdout.text())
    }
}

/// Refuses what a package manager would take for an option, a path or an instruction.
pub fn check_name(name: &str) -> Result<()> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "+-._:~*?[]".contains(letter);
    if name.is_empty() || name.starts_with(['-', '.', '~', '?']) || name.ends_with('-') || !name.chars().all(is_allowed)
    {
        return Err(Error::Refused(format!("'{name}' is not the name of a package")));
    }
    Ok(())
}

/// Whether another process has a lock on one of these files.
fn is_locked(paths: &[&str]) -> bool {
    paths.iter().filter_map(|path| std::fs::File::open(path).ok()).any(|file| {
        let mut lock = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
        fcntl(&file, FcntlArg::F_GETLK(&mut lock)).is_ok() && i32::from(lock.l_type) != libc::F_UNLCK
    })
}

/// Asks again and again until `attempt` gets past the locks of other package managers, or the time is up.
fn despite_locks<T>(options: &Options, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let started = Instant::now();
    loop {
        if let Some(done) = attempt()? {
            return Ok(done);
        }
        if started.elapsed() >= options.lock_timeout {
            return Err(Error::Refused(format!(
                "another package manager still holds the lock after {} seconds. Try again, or raise lock_timeout",
                options.lock_timeout.as_secs()
            )));
        }
        std::thread::sleep(LOCK_POLL.max(started.elapsed() / 10));
    }
}

fn patiently(manager: &dyn Manager, options: &Options, run: impl Fn() -> Result<Output>) -> Result<Output> {
    despite_locks(options, || Ok(Some(run()?).filter(|output| !manager.was_locked_out(output))))
}

/// Reads `name-with-architecture version`.
fn name_and_version(database: &Database, output: Output) -> Result<(String, String)> {
    let text = output.checked().map_err(|error| Error::Refused(error.to_string()))?.stdout.text();
    let (name, version) = text.split_once(' ').unwrap_or((&text, ""));
    Ok((database.normalize(name).to_owned(), version.to_owned()))
}
