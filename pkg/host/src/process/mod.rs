//! Running programs: by argv, in a process group of their own, with bounded output and time.

mod capture;
mod command;
pub mod environment;
mod helper;
mod identity;
mod login;
mod table;
mod undo;
mod words;

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

pub(crate) use capture::spawn_and_wait;
pub use command::{Command, Query};
pub use helper::Helper;
pub use table::{Figure, Running};
pub use undo::Effect;
pub use words::split_words;

use crate::undo::{Kind, kind};
use crate::{Error, Host, IoContext, Result, Writer};

/// What [`Writer::undone_by`] records.
pub const UNDO: &[Kind] = &[kind::<undo::UndoCommand>()];

/// Searched after `PATH`, which under cron or sudo may lack the system's own folders.
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Its whole process group was killed.
    TimedOut,
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(out, "exited with status {code}"),
            Self::Signal(signal) => write!(out, "was ended by signal {signal}"),
            Self::TimedOut => out.write_str("ran out of time"),
        }
    }
}

/// One of a program's output streams.
#[derive(Debug, Default)]
pub struct Stream {
    pub bytes: Vec<u8>,
    /// How many bytes came after the limit and were not kept.
    pub dropped: usize,
}

impl Stream {
    /// The text without its trailing white space.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_end().to_owned()
    }
}

#[derive(Debug)]
pub struct Output {
    pub program: String,
    pub pid: u32,
    pub exit: Exit,
    pub stdout: Stream,
    pub stderr: Stream,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// The status as Salt reports it: negative for a signal.
    pub fn retcode(&self) -> i32 {
        match self.exit {
            Exit::Code(code) => code,
            Exit::Signal(signal) => -signal,
            Exit::TimedOut => 1,
        }
    }

    /// Turns any status but 0 into an error that quotes the program.
    pub fn checked(self) -> Result<Self> {
        if self.succeeded() {
            return Ok(self);
        }
        let output = if self.stderr.bytes.is_empty() { self.stdout.text() } else { self.stderr.text() };
        Err(Error::Tool { program: self.program, exit: self.exit, output })
    }
}

impl Host {
    pub fn ask(&self, query: &Query) -> Result<Output> {
        capture::run(&query.0, |pid| self.set_awaited(pid))
    }
}

impl Writer<'_> {
    /// Runs a program that may write. It records nothing: the caller journals what the program is for.
    pub fn run(&self, command: &Command) -> Result<Output> {
        let output = capture::run(command, |pid| self.set_awaited(pid));
        self.forget_cached();
        output
    }

    /// Starts a program without waiting for it or reading its output, and gives its pid.
    pub fn start_in_background(&self, command: &Command) -> Result<u32> {
        if self.captures_commands() {
            self.not_revertible("the effects of a command in the background, which capture does not follow")?;
        }
        let child = command.prepare()?.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.forget_cached();
        child.map(|child| child.id()).on("run", &command.program)
    }
}

/// Where a program is, if it is installed.
pub fn which(program: &str) -> Option<PathBuf> {
    let is_executable =
        |path: &PathBuf| path.metadata().is_ok_and(|info| info.is_file() && info.permissions().mode() & 0o111 != 0);
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(is_executable);
    }
    let path = environment::variable("PATH").unwrap_or_default();
    let folders = path.split(':').chain(SYSTEM_PATH.split(':')).filter(|folder| !folder.is_empty());
    folders.map(|folder| Path::new(folder).join(program)).find(is_executable)
}

/// The account that we run as.
pub fn own_uid() -> u32 {
    nix::unistd::Uid::effective().as_raw()
}
