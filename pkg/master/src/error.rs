use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("the job cache failed: {0}")]
    Store(String),
    /// It names the database, and never its password.
    #[error("{0}")]
    Database(String),
    /// The peer asked for something that it may not have.
    #[error("{0}")]
    Refused(String),
    /// The caller is not who it says, or lacks the right.
    #[error("{0}")]
    Denied(String),
    /// A limit on a rate or a number is reached.
    #[error("{0}")]
    Busy(String),
    /// A child process did not do its task.
    #[error("{0}")]
    Worker(String),
    #[error(transparent)]
    Wire(#[from] zester_wire::Error),
    #[error(transparent)]
    Target(#[from] zester_target::Error),
    #[error(transparent)]
    FileServer(#[from] zester_fileserver::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a task ended early: {0}")]
    Task(#[from] tokio::task::JoinError),
    #[error("the time allowed has passed")]
    Deadline(#[from] tokio::time::error::Elapsed),
    #[error("the master is stopping")]
    Stopping(#[from] tokio::sync::AcquireError),
}

impl Error {
    pub(crate) fn file<E: ToString>(path: &Path) -> impl FnOnce(E) -> Self {
        move |cause| Self::File { path: path.into(), cause: cause.to_string() }
    }
}

macro_rules! store_errors {
    ($($source:ty),+) => {
        $(impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Store(error.to_string())
            }
        })+
    };
}

store_errors!(
    redb::StorageError,
    redb::TableError,
    redb::TransactionError,
    redb::CommitError,
    rmp_serde::decode::Error,
    rmp_serde::encode::Error,
    tokio_postgres::Error,
    zester_value::msgpack::Error
);
