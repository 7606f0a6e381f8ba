use std::collections::BTreeSet;
use std::ffi::OsStr;

use serde::{Deserialize, Serialize};
use zester_host::Host;
use zester_host::process::Command;
use zester_state::Mode;
use zester_state::prelude::*;

/// Names with their versions.
pub type Packages = BTreeSet<(String, String)>;

/// How to run a package manager. An undo record keeps it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tool {
    pub program: String,
    /// Those before the subcommand.
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub user: Option<String>,
    pub folder: String,
}

impl Tool {
    pub fn new(program: impl Into<String>, user: Option<&str>) -> Self {
        let (program, user) = (program.into(), user.map(Into::into));
        Self { program, args: Vec::new(), env: Vec::new(), user, folder: "/".into() }
    }

    pub fn command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        // Ruby takes the encoding of what it reads from the locale.
        let command = Command::new(&self.program).args(&self.args).args(args).env("LC_ALL", "C.UTF-8");
        let command = command.user(self.user.as_deref()).cwd(&self.folder);
        self.env.iter().fold(command, |command, (name, value)| command.env(name, value))
    }

    pub fn ask(&self, host: &Host, args: &[&str]) -> zester_host::Result<String> {
        Ok(host.ask(&self.command(args).only_reading())?.checked()?.stdout.text())
    }
}

pub fn require_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.starts_with('-') {
        fail!("'{name}' is not the name of a package");
    }
    Ok(())
}

/// In a preview the tool, its user or its folder may be yet to come, and then nothing is installed.
pub fn or_pending<T: Default>(cx: &Context, found: Result<T>) -> Result<T> {
    match found {
        Err(error) if cx.mode() == Mode::Test => {
            cx.warn(format!("This fails unless an earlier state mends it: {}", error.message));
            Ok(T::default())
        }
        found => found,
    }
}
