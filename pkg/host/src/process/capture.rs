//! Feeds a child and reads its output on one thread, until it ends or its time does.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{Command, Exit, Output, Stream};
use crate::{IoContext, Result};

/// `awaiting` is told the child's pid, and `None` once it has ended.
pub(super) fn run(command: &Command, awaiting: impl Fn(Option<u32>)) -> Result<Output> {
    // Arguments may be secret, so only the program is logged.
    tracing::debug!(program = command.program, "running");
    let output = spawn_and_wait(command.prepare()?, command, |pid| awaiting(Some(pid)));
    awaiting(None);
    output.on("run", &command.program)
}

pub(crate) fn spawn_and_wait(
    mut prepared: std::process::Command,
    command: &Command,
    started: impl Fn(u32),
) -> io::Result<Output> {
    let ((out, out_end), (err, err_end)) = (io::pipe()?, io::pipe()?);
    prepared.stderr(if command.merge_stderr { out_end.try_clone()? } else { err_end.try_clone()? }).stdout(out_end);
    let mut child = prepared.spawn()?;
    drop((prepared, err_end));
    started(child.id());

    let deadline = command.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let mut pipes = Pipes {
        input: child.stdin.take().map(non_blocking).transpose()?,
        unsent: command.stdin.as_deref().map_or(&[], Vec::as_slice),
        outputs: [Some(non_blocking(out)?), Some(non_blocking(err)?)],
        streams: Default::default(),
        limit: command.output_limit,
    };
    let exit = match pipes.exchange(deadline).and_then(|()| wait(&mut child, deadline)) {
        Ok(exit) => exit,
        Err(error) => {
            // The group may already be gone.
            let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
            child.wait()?;
            if error.kind() == ErrorKind::TimedOut { Exit::TimedOut } else { return Err(error) }
        }
    };
    let [stdout, stderr] = pipes.streams;
    Ok(Output { program: command.program.clone(), pid: child.id(), exit, stdout, stderr })
}

fn non_blocking(pipe: impl Into<OwnedFd>) -> io::Result<File> {
    let pipe = File::from(pipe.into());
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(pipe)
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    deadline.checked_duration_since(Instant::now()).ok_or_else(|| ErrorKind::TimedOut.into())
}

fn wait(child: &mut Child, deadline: Option<Instant>) -> io::Result<Exit> {
    let status = loop {
        let Some(deadline) = deadline else { break child.wait()? };
        if let Some(status) = child.try_wait()? {
            break status;
        }
        std::thread::sleep(time_left(deadline)?.min(Duration::from_millis(2)));
    };
    Ok(status.code().map_or_else(|| Exit::Signal(status.signal().unwrap_or(0)), Exit::Code))
}

struct Pipes<'a> {
    input: Option<File>,
    unsent: &'a [u8],
    outputs: [Option<File>; 2],
    streams: [Stream; 2],
    limit: usize,
}

impl Pipes<'_> {
    fn exchange(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        while self.input.is_some() || self.outputs.iter().any(Option::is_some) {
            let readable = self.outputs.iter().flatten().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN));
            let writable = self.input.iter().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
            let left = deadline.map(time_left).transpose()?;
            let timeout = left.map_or(PollTimeout::NONE, |left| left.try_into().unwrap_or(PollTimeout::MAX));
            match poll(&mut readable.chain(writable).collect::<Vec<_>>(), timeout) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            self.send();
            self.receive()?;
        }
        Ok(())
    }

    fn send(&mut self) {
        let Some(input) = &mut self.input else { return };
        match input.write(self.unsent) {
            Ok(sent) => self.unsent = &self.unsent[sent..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            // A program may end without reading its input. Its status tells whether that matters.
            Err(_) => self.unsent = &[],
        }
        if self.unsent.is_empty() {
            self.input = None;
        }
    }

    fn receive(&mut self) -> io::Result<()> {
        let mut buffer = [0; 1 << 16];
        for (output, stream) in self.outputs.iter_mut().zip(&mut self.streams) {
            match output.as_mut().map(|pipe| pipe.read(&mut buffer)) {
                None | Some(Ok(0)) => *output = None,
                Some(Ok(count)) => {
                    let kept = count.min(self.limit.saturating_sub(stream.bytes.len()));
                    stream.bytes.extend_from_slice(&buffer[..kept]);
                    stream.dropped += count - kept;
                }
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                Some(Err(error)) => return Err(error),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_input_passes_through_and_output_is_bounded() {
        let command = Command { output_limit: 1000, ..Command::new("cat").stdin(vec![b'x'; 1 << 20]) };
        let output = run(&command, drop).unwrap();
        assert_eq!(
            (output.exit, output.stdout.bytes.len(), output.stdout.dropped),
            (Exit::Code(0), 1000, (1 << 20) - 1000)
        );
    }

    #[test]
    fn a_timeout_ends_a_program_whose_child_holds_the_pipes() {
        let command = Command::shell("sh", "sleep 600 & wait").timeout(Duration::from_millis(50));
        assert_eq!(run(&command, drop).unwrap().exit, Exit::TimedOut);
    }
}
