//! One running `ssh`, with a thread that reads its standard error.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use serde::Serialize;

use super::Failure;
use crate::Host;
use crate::protocol::{self, MARK, Request};

/// What sudo is told to ask with.
pub const PASSWORD_PROMPT: &str = "password";
const LONGEST_LINE: u64 = 64 << 10;
const MOST_OUTPUT: u64 = 64 << 20;
/// How long ssh may take to end once its work is done.
const GRACE: Duration = Duration::from_secs(5);
/// How long its standard error is then read, which a proxy that lives on may hold open.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct Connection {
    ssh: Child,
    output: BufReader<ChildStdout>,
    shared: Arc<Shared>,
    /// It is disconnected when standard error ends.
    listener: mpsc::Receiver<()>,
}

/// Both threads write to ssh, since sudo asks on standard error.
struct Shared {
    input: Mutex<Option<ChildStdin>>,
    said: Mutex<Vec<u8>>,
}

pub struct Finished {
    /// `None` if ssh was killed.
    pub status: Option<i32>,
    pub stdout: String,
    /// Without the agent's log.
    pub stderr: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        lock(&self.input).as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(bytes)
    }

    fn note(&self, line: &[u8]) {
        let mut said = lock(&self.said);
        if (said.len() as u64) < MOST_OUTPUT {
            said.extend(line);
        }
    }

    /// `agent` is the host's id if its lines may be an agent's log.
    fn listen(&self, stderr: ChildStderr, agent: Option<&str>, mut sudo_password: Option<String>) {
        let (mut stderr, mut line, prompt) = (BufReader::new(stderr), Vec::new(), format!("{MARK}{PASSWORD_PROMPT}\n"));
        while (&mut stderr).take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            if !agent.is_some_and(|id| relay(id, &line)) {
                self.note(&line);
            }
            if agent.is_some() && line.ends_with(prompt.as_bytes()) {
                match sudo_password.take() {
                    Some(password) => _ = self.write(format!("{password}\n").as_bytes()),
                    // A second try with the same one could lock the account.
                    None => drop(lock(&self.input).take()),
                }
            }
            line.clear();
        }
    }
}

/// Logs a line of the agent's log as ours. False if it is something else.
fn relay(id: &str, line: &[u8]) -> bool {
    let entry: serde_json::Value = serde_json::from_slice(line).unwrap_or_default();
    let Some(message) = entry["fields"]["message"].as_str().map(zester_output::escape) else { return false };
    match entry["level"].as_str() {
        Some("ERROR") => tracing::error!("{id}: {message}"),
        Some("WARN") => tracing::warn!("{id}: {message}"),
        Some("INFO") => tracing::info!("{id}: {message}"),
        _ => tracing::debug!("{id}: {message}"),
    }
    true
}

impl Connection {
    /// `agents_host` is given if the connection is to start an agent.
    pub fn open(mut command: Command, agents_host: Option<&Host>) -> Result<Self, Failure> {
        let cannot = |cause: io::Error| Failure::Here(format!("cannot run ssh, the OpenSSH client: {cause}"));
        let mut ssh =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot)?;
        let (Some(output), Some(stderr)) = (ssh.stdout.take(), ssh.stderr.take()) else {
            return Err(cannot(io::ErrorKind::BrokenPipe.into()));
        };
        let shared = Arc::new(Shared { input: ssh.stdin.take().into(), said: Mutex::default() });
        let (is_listening, listener) = mpsc::channel();
        let connection = Self { ssh, output: BufReader::new(output), shared: shared.clone(), listener };
        let id = agents_host.map(|host| host.id.clone());
        let password = agents_host.filter(|host| host.sudo.is_some()).and_then(|host| host.password.clone());
        let listen = move || {
            shared.listen(stderr, id.as_deref(), password);
            drop(is_listening);
        };
        std::thread::Builder::new().spawn(listen).map_err(cannot)?;
        Ok(connection)
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.shared.write(bytes)
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        self.write(&zester_wire::operator::encode(message)?)
    }

    pub fn receive(&mut self) -> io::Result<Request> {
        protocol::receive(&mut self.output)
    }

    /// The next line that is ours, without its mark.
    pub fn next_word(&mut self, within: Duration) -> io::Result<String> {
        let (started, mut line) = (Instant::now(), Vec::new());
        loop {
            let left = within.checked_sub(started.elapsed()).ok_or(io::ErrorKind::TimedOut)?;
            if self.output.buffer().is_empty() && !self.becomes_readable(left)? {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let mut byte = [0];
            self.output.read_exact(&mut byte)?;
            match (byte, line.strip_prefix(MARK.as_bytes())) {
                ([b'\n'], Some(word)) => return Ok(String::from_utf8_lossy(word).into_owned()),
                // It may be why no word follows, as when the login's shell is `nologin`.
                ([b'\n'], None) => self.shared.note(&[std::mem::take(&mut line), byte.into()].concat()),
                _ if line.len() as u64 >= LONGEST_LINE => {}
                _ => line.extend(byte),
            }
        }
    }

    fn becomes_readable(&self, within: Duration) -> io::Result<bool> {
        let mut output = [PollFd::new(self.output.get_ref().as_fd(), PollFlags::POLLIN)];
        Ok(poll(&mut output, PollTimeout::try_from(within).unwrap_or(PollTimeout::MAX))? > 0)
    }

    /// Gives the command `input`, and waits for its end.
    pub fn converse(mut self, input: &[u8]) -> Result<Finished, Failure> {
        // If it cannot be written, ssh's status tells why.
        _ = self.write(input);
        lock(&self.shared.input).take();
        let mut stdout = Vec::new();
        let read = (&mut self.output).take(MOST_OUTPUT + 1).read_to_end(&mut stdout);
        if read.map_err(|cause| Failure::Here(format!("cannot read from ssh: {cause}")))? as u64 > MOST_OUTPUT {
            return Err(Failure::Here(format!("the command printed more than {} MiB", MOST_OUTPUT >> 20)));
        }
        Ok(Finished { stdout: String::from_utf8_lossy(&stdout).into_owned(), ..self.wait() })
    }

    /// Ends the conversation, and ssh too if that does not follow by itself.
    pub fn close(mut self) -> Finished {
        lock(&self.shared.input).take();
        let started = Instant::now();
        while self.listener.recv_timeout(LAST_WORDS) == Err(mpsc::RecvTimeoutError::Timeout)
            && matches!(self.ssh.try_wait(), Ok(None))
        {
            if started.elapsed() > GRACE {
                _ = self.ssh.kill();
            }
        }
        self.wait()
    }

    fn wait(mut self) -> Finished {
        let status = self.ssh.wait().ok().and_then(|status| status.code());
        _ = self.listener.recv_timeout(LAST_WORDS);
        let stderr = String::from_utf8_lossy(&lock(&self.shared.said)).into_owned();
        Finished { status, stdout: String::new(), stderr }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        _ = self.ssh.kill();
        _ = self.ssh.wait();
    }
}
