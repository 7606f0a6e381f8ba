use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use zeroize::Zeroizing;

use super::identity::Identity;
use crate::{Error, Result};

/// A program to run. It inherits our environment, with `LC_ALL=C` so that its messages can be parsed.
#[derive(Clone)]
pub struct Command {
    pub program: String,
    pub args: Vec<OsString>,
    pub cwd: Option<PathBuf>,
    /// Applied in order, after the account's `HOME`, `USER`, `LOGNAME` and `SHELL`.
    pub env: Vec<(OsString, OsString)>,
    /// Start from an empty environment.
    pub clean_env: bool,
    /// Without it the program reads from `/dev/null`.
    pub stdin: Option<Zeroizing<Vec<u8>>>,
    /// Run as this account, with all its groups.
    pub user: Option<String>,
    pub group: Option<String>,
    pub umask: Option<u32>,
    pub timeout: Option<Duration>,
    /// Send standard error to standard output.
    pub merge_stderr: bool,
    /// The bytes kept of each stream.
    pub output_limit: usize,
}

/// A command that is declared to change nothing. It is the only kind that a [`Host`](crate::Host) runs.
pub struct Query(pub(super) Command);

impl Command {
    /// Declares that it changes nothing but a tool's cache or a temporary file, so that a preview may run it.
    pub fn only_reading(self) -> Query {
        Query(self)
    }

    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: None,
            env: vec![("LC_ALL".into(), "C".into())],
            clean_env: false,
            stdin: None,
            user: None,
            group: None,
            umask: None,
            timeout: None,
            merge_stderr: false,
            output_limit: 64 << 20,
        }
    }

    pub fn shell(shell: &str, script: &str) -> Self {
        Self::new(shell).args(["-c", script])
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn cwd(self, cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(Zeroizing::new(input.into())), ..self }
    }

    pub fn user(self, user: Option<&str>) -> Self {
        Self { user: user.map(str::to_owned), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Everything but the output streams.
    pub(crate) fn prepare(&self) -> Result<std::process::Command> {
        let sets_path = self.env.iter().any(|(name, _)| name == "PATH");
        let found = if sets_path || self.program.contains('/') { None } else { super::which(&self.program) };
        let mut command = std::process::Command::new(found.unwrap_or_else(|| self.program.clone().into()));
        command.arg0(&self.program).args(&self.args).process_group(0);
        command.stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        for (name, value) in super::environment::changes() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        // A child that inherits this could tell systemd that our own service is ready, or stopping.
        command.env_remove("NOTIFY_SOCKET");
        if self.clean_env {
            command.env_clear();
        }
        if let Some(cwd) = &self.cwd {
            if !cwd.is_dir() {
                return Err(Error::Refused(format!("the working directory {} does not exist", cwd.display())));
            }
            command.current_dir(cwd);
        }
        Identity::look_up(self)?.apply_to(&mut command);
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        Ok(command)
    }
}
