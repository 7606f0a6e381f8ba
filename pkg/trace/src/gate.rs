//! Holds a child between fork and exec until the tracer has it.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::sync::Arc;

/// Dropping it tells the tracer that the command has ended.
pub struct Gate(pub(crate) Arc<UnixStream>);

impl Gate {
    /// If the tracer does not let the child through, starting it fails.
    pub fn hold(&self, command: &mut std::process::Command) {
        let socket = self.0.clone();
        let wait = move || -> io::Result<()> {
            (&*socket).write_all(&std::process::id().to_ne_bytes())?;
            (&*socket).read_exact(&mut [0])
        };
        // SAFETY: the closure only makes system calls on a socket from before the fork; it neither allocates nor locks.
        unsafe { command.pre_exec(wait) };
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        // It fails only if the tracer has gone already.
        let _ = self.0.shutdown(Shutdown::Write);
    }
}
