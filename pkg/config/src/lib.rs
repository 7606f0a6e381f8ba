//! Settings, under Salt's names, from `/etc/zester` or from an existing `/etc/salt`.

mod access;
mod admission;
mod api;
mod database;
mod files;
mod git;
mod identity;
mod log;
mod master;
mod minion;
mod misspelt;
mod modules;
mod paths;
mod python;
mod reactor;
mod reader;
mod safety;
mod sources;
mod ssh;
mod table;
mod trees;
mod unsupported;

use std::path::PathBuf;

pub use access::AccessSettings;
pub use admission::{Admission, SignedMasters};
pub use api::{ApiSettings, Tls};
pub use database::DatabaseSettings;
pub use files::{MAX_FILE, expand as expand_glob};
pub use git::{GitOrigin, GitRemote, RefType, SaltenvOverride};
pub use log::LogSettings;
pub use master::MasterSettings;
pub use minion::{AccountMode, FileClient, JournalLimits, MasterAddress, MinionSettings};
pub use modules::ModuleRules;
pub use python::{PythonSettings, SaltLibrary};
pub use reactor::{ReactorMap, ReactorSettings};
pub use reader::{Roots, Setting};
pub use safety::{SAFETY_FEATURES, SafetySettings};
pub use sources::{FileBackend, GpgSettings, HiddenFiles, PillarCacheSettings, SourceSettings};
pub use ssh::read_mapping;
pub use table::{Entries, Table, beacon_options};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    /// `place` is the file and line that set it.
    #[error("{place}: the setting `{name}` {problem}")]
    Setting { place: String, name: String, problem: String },
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Minion,
    Master,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Minion => "minion",
            Self::Master => "master",
        }
    }
}

#[cfg(test)]
mod tests;
