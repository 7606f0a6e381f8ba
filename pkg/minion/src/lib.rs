//! The minion: a small daemon that listens for jobs, and a child process for each.
//!
//! The daemon's program does not even contain the engine. Whatever needs memory or can fail, it hands to a [`worker`].

#![expect(clippy::disallowed_methods, reason = "the daemon keeps stores and starts processes of its own")]

pub mod daemon;
mod grain_watch;
mod link;
mod order;
mod outcome;
mod schedule;
pub mod worker;

use std::io;
use std::path::{Path, PathBuf};

pub use grain_watch::GrainWatch;
pub use link::{Link, connect};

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
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: path.into(), cause }
}
