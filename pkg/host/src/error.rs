use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    /// A tool ran and failed, so it may have changed something.
    #[error("`{program}` {exit}: {output}")]
    Tool { program: String, exit: crate::process::Exit, output: String },
    /// Nothing was changed.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Journal(#[from] zester_journal::Error),
    /// The undo could not be recorded, so the change was not made.
    #[error(
        "{0}. The change was not made. To make it without an undo, give the state `revert: false` or the run \
         `journal=False`; `state.forget` frees the space of earlier runs"
    )]
    Unrecorded(zester_journal::Error),
    /// What is known of the other run, after a colon, or nothing.
    #[error("another run is in progress on this host{0}. Try again, or pass queue=True to wait for it")]
    Busy(String),
    #[error(
        "queue=True would wait for ever: the lock is held by {0}, and that run is waiting for this command. Call the \
         function through module.run, or start the command with `bg: True`"
    )]
    Deadlock(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Names the action and the path in an I/O error: `fs::read(path).on("read", path)?`.
pub trait IoContext<T> {
    fn on(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for std::result::Result<T, E> {
    fn on(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.as_ref().to_owned(), source: source.into() })
    }
}
