use std::io;
use std::path::{Path, PathBuf};

use zester_value::msgpack;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Network(#[from] io::Error),
    #[error("the peer closed the connection")]
    Closed,
    #[error("the peer did not answer in time")]
    TimedOut,
    #[error("the peer sent more than {0} bytes without finishing a message")]
    OverBudget(usize),
    #[error("the message is {size} bytes long, and the limit is {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the peer broke the ZeroMQ protocol: {0}")]
    Framing(String),
    #[error(transparent)]
    Encoding(#[from] msgpack::Error),
    #[error("the field `{0}` is missing or has the wrong type")]
    Field(&'static str),
    #[error("{0}")]
    Protocol(String),
    #[error("{text:?} is not a valid {what}")]
    Name { what: &'static str, text: String },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("a cryptographic operation failed: {0}")]
    Crypto(#[from] openssl::error::ErrorStack),
    #[error(
        "this host's OpenSSL does not allow SHA-1 signatures; set `signing_algorithm: PKCS1v15-SHA224` on the minion \
        and `publish_signing_algorithm: PKCS1v15-SHA224` on the master ({0})"
    )]
    Sha1Banned(String),
    /// Also what a rotated key looks like.
    #[error("the message is not encrypted with the expected key")]
    WrongKey,
    #[error("{0} is not authentic")]
    Forged(&'static str),
    #[error("the master's key is not the expected one: {0}")]
    UnknownMaster(String),
    #[error("the master has not accepted this minion's key yet")]
    Pending,
    #[error("the master has rejected this minion's key, or holds another key for its id")]
    Rejected,
    #[error("the master has reached its `max_minions`")]
    Full,
    #[error("the master refused the request")]
    Refused,
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }

    /// Whether the connection failed, so that the same request may work on another.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Network(_) | Self::Closed | Self::TimedOut)
    }
}
