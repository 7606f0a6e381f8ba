//! The job's side of a trace.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::thread::{CapabilitySet, capabilities};

use crate::protocol::Channel;
use crate::{Answer, Event, FLAG, Gate};

/// Why commands cannot be traced here without changing how they run.
pub fn obstacle() -> Option<&'static str> {
    if !capabilities(None).is_ok_and(|held| held.effective.contains(CapabilitySet::SYS_PTRACE)) {
        return Some("tracing needs root with CAP_SYS_PTRACE");
    }
    let is_enforcing = std::fs::read("/sys/fs/selinux/enforce").is_ok_and(|mode| mode.starts_with(b"1"));
    is_enforcing.then_some("SELinux is enforcing, and may refuse a traced program its domain")
}

/// A tracer for one command. Dropping it lets the command go.
pub struct Tracing {
    tracer: Child,
    channel: Channel,
}

impl Tracing {
    /// Starts this program again, which has to [serve](crate::serve) when it is given [`FLAG`].
    pub fn start(ignored: &[PathBuf]) -> io::Result<(Self, Gate)> {
        let ((channel, its_channel), (gate, its_gate)) = (UnixStream::pair()?, UnixStream::pair()?);
        let mut command = Command::new("/proc/self/exe");
        command.arg0("zester-call").arg(FLAG).process_group(0).stderr(Stdio::null());
        let tracer = command.stdin(OwnedFd::from(its_channel)).stdout(OwnedFd::from(its_gate)).spawn()?;
        drop(command);
        let mut tracing = Self { tracer, channel: Channel::new(channel) };
        tracing.channel.send(&ignored.iter().map(|path| path.as_os_str()).collect::<Vec<&OsStr>>())?;
        Ok((tracing, Gate(gate.into())))
    }

    /// `None` if the tracer has gone.
    pub fn next_event(&mut self) -> Option<Event> {
        self.channel.receive().ok()
    }

    /// If the tracer has gone, the next event says so.
    pub fn answer(&mut self, answer: &Answer) {
        let _ = self.channel.send(answer);
    }
}

impl Drop for Tracing {
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = (self.tracer.kill(), self.tracer.wait());
    }
}
