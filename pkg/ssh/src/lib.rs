//! Jobs on hosts that have no minion.
//!
//! The operator's end drives the system's `ssh`, has a shell script start a copy of this program as the [`agent`], and then
//! stands in for its master on that one connection.

#![expect(clippy::disallowed_methods, reason = "it starts ssh, and keeps a cache at one end and a copy at the other")]

pub mod agent;
mod cache;
mod host;
mod mission;
mod protocol;
mod reach;
mod roster;
mod serve;
mod settings;

use std::io;
use std::path::{Path, PathBuf};

pub use host::Host;
pub use mission::{Mission, Outcome, Task};
pub use reach::Failure;
pub use roster::{Roster, Selector};
pub use settings::{load_settings, saltfile};

/// What stops a command before it reaches any host.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] zester_config::Error),
    #[error(transparent)]
    Target(#[from] zester_target::Error),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Invalid(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: path.into(), cause }
}
