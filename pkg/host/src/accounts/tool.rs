//! Running shadow-utils.

use std::time::{Duration, Instant};

use super::lock::Lock;
use super::undo::Accounts;
use crate::process::{Command, Exit};
use crate::{Error, Result, Writer};

/// How long a tool is started again while it finds the account files locked.
const PATIENCE: Duration = Duration::from_secs(8);
/// The status of `useradd` and `groupadd` when the name exists.
const NAME_IN_USE: Exit = Exit::Code(9);
/// A prefix other than "/" makes a tool ignore the name service.
pub(super) const LOCAL_FILES_ONLY: [&str; 2] = ["--prefix", "/."];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    ByUs,
    /// The account appeared after the caller looked. Nothing was changed.
    BySomeoneElse,
}

impl Writer<'_> {
    pub(super) fn run_tool(&self, command: &Command) -> Result<()> {
        let (_mark, deadline) = (Lock::for_tool()?, Instant::now() + PATIENCE);
        loop {
            let output = self.run(command)?;
            if output.succeeded() || !output.stderr.text().contains("cannot lock") || Instant::now() > deadline {
                return output.checked().map(drop);
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// Journals whatever `tools` do to the records that `undo` names.
    pub(super) fn changing_accounts<T>(&self, undo: Accounts, tools: impl FnOnce() -> Result<T>) -> Result<T> {
        let undo = undo.with_records_as_found()?;
        undo.holders().for_each(|(id, name)| self.remember_holder(id, name));
        self.journalled(undo, |undo| {
            let result = tools();
            match &result {
                Err(Error::Tool { exit: NAME_IN_USE, .. }) => undo.disown(),
                _ => undo.observe(),
            }
            result
        })
    }
}

/// Tells a lost race from other failures of a creation. `exists` looks again.
pub(super) fn creation_outcome(result: Result<()>, exists: impl FnOnce() -> Result<bool>) -> Result<Created> {
    match result {
        Err(error) if lost_race(&error) && exists()? => Ok(Created::BySomeoneElse),
        result => result.map(|()| Created::ByUs),
    }
}

pub(super) fn lost_race(error: &Error) -> bool {
    matches!(error, Error::Tool { exit: NAME_IN_USE, .. })
}

pub(super) fn require_root() -> Result<()> {
    if super::is_root() { Ok(()) } else { Err(Error::Refused("only root can change users and groups".into())) }
}

impl Command {
    /// Adds `--option=value`, since the tools take even a value for an option if it is a word such as `--root`.
    pub(super) fn option(self, option: &str, value: Option<impl std::fmt::Display>) -> Self {
        self.args(value.map(|value| format!("--{option}={value}")))
    }

    pub(super) fn flag(self, flag: &str, is_set: bool) -> Self {
        self.args(is_set.then_some(flag))
    }

    /// Ends the options, and names the account.
    pub(super) fn account(self, name: &str) -> Self {
        self.args(["--", name])
    }
}
