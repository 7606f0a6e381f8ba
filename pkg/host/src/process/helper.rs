//! A program that stays for a while, and is talked to a line at a time.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::{Command, Exit};
use crate::{IoContext, Result, Writer};

const LONGEST_MESSAGE: usize = 256 << 20;
const CHUNK: usize = 64 << 10;
/// A process that it forked may keep the socket open, so its end has to be looked for too.
const LOOK_EVERY_MS: u8 = 200;
/// How long it gets to end by itself, or to say where it is.
const GRACE: Duration = Duration::from_millis(500);

/// Its standard input is a socket that carries messages both ways. Its output goes elsewhere, and cannot mix with them.
pub struct Helper {
    child: Child,
    socket: UnixStream,
    output: Option<PipeReader>,
    chunk: Box<[u8]>,
    received: Vec<u8>,
    printed: Vec<u8>,
}

/// Told each line that the helper prints.
pub type Listener<'a> = &'a mut dyn FnMut(&str);

impl Writer<'_> {
    /// It records nothing of what the program does.
    pub fn start_helper(&self, command: &Command) -> Result<Helper> {
        let mut prepared = command.prepare()?;
        let mut start = || {
            let ((socket, its_socket), (output, its_output)) = (UnixStream::pair()?, io::pipe()?);
            socket.set_write_timeout(command.timeout)?;
            prepared.stdin(OwnedFd::from(its_socket)).stdout(its_output.try_clone()?).stderr(its_output);
            let (child, chunk) = (prepared.spawn()?, vec![0; CHUNK].into());
            io::Result::Ok(Helper { child, socket, output: Some(output), chunk, received: vec![], printed: vec![] })
        };
        start().on("run", &command.program)
    }
}

impl Helper {
    /// `message` has no newline. If it cannot be delivered, [`Self::receive`] says why.
    pub fn send(&mut self, mut message: String) {
        message.push('\n');
        if self.socket.write_all(message.as_bytes()).is_err() {
            let _ = self.socket.shutdown(Shutdown::Both);
        }
    }

    /// The next message, or else how the helper ended. At the deadline it gets SIGUSR1, and then its group is killed.
    pub fn receive(&mut self, deadline: Option<Instant>, listener: Listener) -> std::result::Result<Vec<u8>, Exit> {
        let mut searched = 0;
        loop {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                let _ = kill(self.pid(), Signal::SIGUSR1);
                self.end(listener);
                return Err(Exit::TimedOut);
            }
            if let Some(at) = self.received.iter().skip(searched).position(|byte| *byte == b'\n') {
                let rest = self.received.split_off(searched + at + 1);
                self.hear_the_rest(listener);
                return Ok(std::mem::replace(&mut self.received, rest));
            }
            searched = self.received.len();
            if searched > LONGEST_MESSAGE || !self.wait_for_more(listener).unwrap_or(false) {
                return Err(self.end(listener));
            }
        }
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Whether there may be more to come.
    fn wait_for_more(&mut self, listener: Listener) -> io::Result<bool> {
        let [has_message, has_output] = self.readable(LOOK_EVERY_MS.into())?;
        if has_output {
            self.hear(listener);
        }
        if !has_message {
            return Ok(self.child.try_wait()?.is_none() || self.readable(PollTimeout::ZERO)?[0]);
        }
        match self.socket.read(&mut self.chunk) {
            Ok(count) => {
                self.received.extend(self.chunk.iter().take(count));
                Ok(count > 0)
            }
            Err(error) => Ok(error.kind() == ErrorKind::Interrupted),
        }
    }

    /// Of the socket, and of the output.
    fn readable(&self, patience: PollTimeout) -> io::Result<[bool; 2]> {
        let sources = [self.socket.as_fd()].into_iter().chain(self.output.as_ref().map(AsFd::as_fd));
        let mut polled: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        match poll(&mut polled, patience) {
            Ok(_) => Ok([0, 1].map(|at| polled.get(at).is_some_and(|source| source.any() != Some(false)))),
            Err(Errno::EINTR) => Ok([false; 2]),
            Err(error) => Err(error.into()),
        }
    }

    fn hear(&mut self, listener: Listener) {
        match self.output.as_mut().map(|output| output.read(&mut self.chunk)) {
            Some(Ok(count @ 1..)) => self.printed.extend(self.chunk.iter().take(count)),
            _ => self.output = None,
        }
        let whole_lines = self.printed.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        self.tell(if self.printed.len() > CHUNK { self.printed.len() } else { whole_lines }, listener);
    }

    fn tell(&mut self, length: usize, listener: Listener) {
        String::from_utf8_lossy(self.printed.drain(..length).as_slice()).lines().for_each(listener);
    }

    /// What was printed before a message belongs with it. One read empties a pipe.
    fn hear_the_rest(&mut self, listener: Listener) {
        if self.readable(PollTimeout::ZERO).is_ok_and(|[_, has_output]| has_output) {
            self.hear(listener);
        }
        self.tell(self.printed.len(), listener);
    }

    fn ends_in_time(&mut self) -> bool {
        let started = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) {
            if started.elapsed() > GRACE {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }

    fn end(&mut self, listener: Listener) -> Exit {
        if !self.ends_in_time() {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            // It may have left its group.
            let _ = self.child.kill();
        }
        let status = self.child.wait().ok();
        self.hear_the_rest(listener);
        let signal = || Exit::Signal(status.and_then(|status| status.signal()).unwrap_or(0));
        status.and_then(|status| status.code()).map_or_else(signal, Exit::Code)
    }
}

/// Hanging up asks it to end. What it started on purpose, such as a daemon, lives on.
impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        if !self.ends_in_time() {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
