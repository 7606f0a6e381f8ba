use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Change, Database};
use crate::process::{Command, Output};
use crate::{Host, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Apt,
    Dnf,
    Zypper,
}

/// A package manager. It reads, and says which commands would write; [`Writer`](crate::Writer) runs those.
pub trait Manager {
    fn kind(&self) -> Kind;

    fn compare(&self, left: &str, right: &str) -> Ordering;

    fn database(&self, host: &Host) -> Result<Rc<Database>>;

    fn held(&self, host: &Host) -> Result<BTreeSet<String>>;

    /// The packages that are there only because others need them.
    fn automatic(&self, host: &Host) -> Result<BTreeSet<String>>;

    /// The package's configuration files that are no longer as it shipped them.
    fn edited_configuration(&self, host: &Host, name: &str) -> Result<Vec<PathBuf>>;

    /// Whether a purge runs a script of the package's own, which may delete data such as a database.
    fn purge_runs_script(&self, name: &str) -> Result<bool>;

    /// A file of this version that an earlier download left.
    fn cached_file(&self, name: &str, version: &str) -> Option<PathBuf>;

    /// What the repositories offer. An unknown name is left out.
    fn available(&self, host: &Host, names: &[&str], options: &Options) -> Result<BTreeMap<String, Offer>>;

    /// An installed package that provides this name, if there is one.
    fn provider(&self, host: &Host, name: &str) -> Result<Option<String>>;

    /// The name and the version in a package file.
    fn inspect(&self, host: &Host, file: &Path) -> Result<(String, String)>;

    /// The package that a file belongs to.
    fn owner(&self, host: &Host, file: &str) -> Result<Option<String>>;

    /// What a transaction would change, dependencies included.
    fn simulate(&self, host: &Host, transaction: &Transaction, options: &Options) -> Result<Vec<Change>>;

    /// The files and folders that say which repositories there are.
    fn repository_paths(&self) -> &'static [&'static str];

    /// Whether someone else is known to be changing packages right now.
    fn is_busy(&self) -> bool;

    /// Whether a command failed only because someone else holds a lock.
    fn was_locked_out(&self, output: &Output) -> bool;

    /// Turns a status that means failure into an error.
    fn checked(&self, output: Output) -> Result<Output> {
        output.checked()
    }

    /// What lets the package manager work again after it was killed, without installing or removing anything.
    fn recovery_command(&self) -> Option<Command>;

    fn refresh_command(&self, options: &Options) -> Command;

    fn transaction_command(&self, transaction: &Transaction, options: &Options) -> Command;

    fn mark_command(&self, mark: Mark, names: &[&str]) -> Command;
}

#[derive(Clone, Debug, Default)]
pub struct Offer {
    /// What a plain install would choose.
    pub candidate: Option<String>,
    /// Newest first.
    pub versions: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Target {
    Name(String),
    Version(String, String),
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub enum Transaction {
    Install(Vec<Target>),
    Reinstall(Vec<Target>),
    /// To the newest versions. No names means every package.
    Upgrade(Vec<Target>),
    Remove(Vec<Target>),
    /// Removes the configuration too.
    Purge(Vec<Target>),
    /// Removes dependencies that nothing needs any more.
    Autoremove {
        purge: bool,
    },
}

impl Transaction {
    pub fn targets(&self) -> &[Target] {
        match self {
            Self::Install(targets)
            | Self::Reinstall(targets)
            | Self::Upgrade(targets)
            | Self::Remove(targets)
            | Self::Purge(targets) => targets,
            Self::Autoremove { .. } => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Hold,
    Unhold,
    Automatic,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// apt's target release, or the only repositories that dnf or zypper may use.
    pub from_repo: Option<String>,
    pub skip_verify: bool,
    /// Install recommended packages too. `None` leaves it to the host's settings.
    pub recommends: Option<bool>,
    /// apt: replace an edited configuration file with the package's new one.
    pub new_configuration: bool,
    /// apt and zypper: an upgrade of every package may add and remove packages.
    pub dist_upgrade: bool,
    /// Remove no dependency that was not named, and remove what is in the way.
    pub exact: bool,
    /// dnf: further flags, such as `--enablerepo=epel`.
    pub dnf_flags: Vec<String>,
    pub env: Vec<(String, String)>,
    /// How long to wait for another package manager to finish.
    pub lock_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            from_repo: None,
            skip_verify: false,
            recommends: None,
            new_configuration: false,
            dist_upgrade: false,
            exact: false,
            dnf_flags: Vec::new(),
            env: Vec::new(),
            lock_timeout: Duration::from_secs(300),
        }
    }
}

impl Options {
    pub(super) fn with_env(&self, command: Command) -> Command {
        self.env.iter().fold(command, |command, (name, value)| command.env(name, value))
    }
}
