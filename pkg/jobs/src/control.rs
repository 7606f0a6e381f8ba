//! Asking the daemon about its schedule, its beacons and its master. One line of text is the request, and MessagePack the answer.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use zester_value::{Value, msgpack};

use crate::refresh::PATIENCE;

/// The daemon reads its tables again before it answers any but the last of these.
pub enum Request<'a> {
    Reload,
    /// Start this scheduled job now.
    Run(&'a str),
    /// Tell of this scheduled job's turns.
    Status(&'a str),
    /// Tell the `id` that it is signed in with, and its `master`.
    SignedIn,
}

impl<'a> Request<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(' ')? {
            ("reload", _) => Some(Self::Reload),
            ("run", name) => Some(Self::Run(name)),
            ("status", name) => Some(Self::Status(name)),
            ("signed-in", _) => Some(Self::SignedIn),
            _ => None,
        }
    }

    /// `None` if no daemon is running. An answer with an `error` is an error.
    pub fn send(&self, state_dir: &Path) -> io::Result<Option<Value>> {
        let mut socket = match UnixStream::connect(socket_path(state_dir)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            Err(_) => return Ok(None),
            Ok(socket) => socket,
        };
        let (verb, name) = match *self {
            Self::Reload => ("reload", ""),
            Self::Run(name) => ("run", name),
            Self::Status(name) => ("status", name),
            Self::SignedIn => ("signed-in", ""),
        };
        let mut answer = Vec::new();
        socket.set_read_timeout(Some(PATIENCE))?;
        write!(socket, "{verb} {name}")?;
        socket.shutdown(Shutdown::Write)?;
        let answer = socket.read_to_end(&mut answer).ok().and_then(|_| msgpack::unpack(&answer).ok());
        let answer = answer.ok_or_else(|| io::Error::other("the running minion does not answer"))?;
        answer.get("error").map_or(Ok(Some(answer)), |error| Err(io::Error::other(error.to_string())))
    }
}

pub fn socket_path(state_dir: &Path) -> PathBuf {
    state_dir.join("minion/control")
}
