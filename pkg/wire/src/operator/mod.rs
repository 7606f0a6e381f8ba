//! The master's local socket, through which the commands, the runners and the API reach it.
//!
//! Each message is a four-byte length and then MessagePack. Every [`Command`] gets one [`Reply`], in order, and
//! [`Notice`]s may come between them.

mod callers;
mod client;
mod messages;
mod rollout;
mod runs;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use callers::{Behalf, Credentials, Login, Password};
pub use client::{Operator, OperatorError};
pub use messages::{
    Command, Event, JobRecord, Key, KeyChange, MinionData, Notice, Presence, Publish, Published, Reply, own_user,
};
pub use rollout::{Rollout, RolloutPlan, Stage};
pub use runs::{Client, RunnerCall, RunnerEnd, RunnerJob};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What the tags of the API's webhooks start with.
pub const HOOK_TAG: &str = "salt/netapi/hook";
pub const SOCKET_NAME: &str = "zester-operator.sock";

/// Calls `open` with a path to the socket in `folder` that fits a socket address, however long `folder` is.
pub fn with_socket_path<T>(folder: &Path, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let path = folder.join(SOCKET_NAME);
    if path.as_os_str().len() < 108 {
        return open(path);
    }
    let folder = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{SOCKET_NAME}", folder.as_raw_fd()).into())
}

/// Whether this process runs as root, or as the user of the master in `folder` if there is one.
pub fn is_masters_own(folder: &Path) -> bool {
    let own = nix::unistd::geteuid();
    own.is_root() || folder.join(SOCKET_NAME).metadata().ok().is_none_or(|socket| socket.uid() == own.as_raw())
}

/// A message with its length.
pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = rmp_serde::to_vec_named(message).map_err(io::Error::other)?;
    Ok([&u32::try_from(body.len()).map_err(io::Error::other)?.to_be_bytes()[..], &body].concat())
}

/// Collects what is read from the socket and gives whole messages.
#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    consumed: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend(bytes);
    }

    /// The length that the next message claims.
    pub fn announced(&self) -> usize {
        self.buffer[self.consumed..].first_chunk().map_or(0, |length| u32::from_be_bytes(*length) as usize)
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some((length, rest)) = self.buffer[self.consumed..].split_first_chunk() else { return Ok(None) };
        let Some(body) = rest.get(..u32::from_be_bytes(*length) as usize) else { return Ok(None) };
        self.consumed += length.len() + body.len();
        rmp_serde::from_slice(body).map(Some).map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))
    }
}
