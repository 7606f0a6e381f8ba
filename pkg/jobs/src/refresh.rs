//! Asking the daemon to read its grains and pillar again. Connecting is the request, and one byte is the answer.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn socket_path(state_dir: &Path) -> PathBuf {
    state_dir.join("minion/refresh")
}

/// Waits until it is done and says whether it worked. With no daemon there is nothing to refresh.
pub fn request(state_dir: &Path, timeout: Duration) -> io::Result<bool> {
    let mut socket = match UnixStream::connect(socket_path(state_dir)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
        Err(_) => return Ok(true),
        Ok(socket) => socket,
    };
    socket.set_read_timeout(Some(timeout.max(Duration::from_millis(1))))?;
    let mut answer = [0];
    Ok(socket.read_exact(&mut answer).is_ok() && answer == [1])
}
