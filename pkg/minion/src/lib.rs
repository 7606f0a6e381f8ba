//! The minion: a small daemon that listens for jobs, and a child process for each.
//!
//! The daemon runs no engine. Whatever needs memory or can fail, it hands to a [`worker`].

#![expect(clippy::disallowed_methods, reason = "the daemon keeps stores and starts processes of its own")]

pub mod daemon;
mod link;
mod order;
mod outcome;
mod settings_watch;
mod watchdog;
pub mod worker;

use std::io;
use std::path::{Path, PathBuf};

pub use link::{Link, connect};
pub use settings_watch::SettingsWatch;
pub use watchdog::Timers;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] zester_config::Error),
    #[error(transparent)]
    Wire(#[from] zester_wire::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("another zester-minion is running with the state folder {}", .0.display())]
    AlreadyRunning(PathBuf),
    #[error("cannot sign in to a master: {0}. To run without one, use --local")]
    NoMaster(String),
    #[error("cannot watch the deadline of a run: {0}")]
    Deadline(String),
    #[error("the beacon {name} does not run: {cause}")]
    Beacon { name: String, cause: String },
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: path.into(), cause }
}
