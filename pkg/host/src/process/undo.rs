use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Command;
use crate::undo::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{Result, Writer};

/// The command that a user gave for undoing another, with all that it needs to run as that one did.
#[derive(Serialize, Deserialize)]
pub(crate) struct UndoCommand {
    /// As the user wrote it.
    line: String,
    program: String,
    args: Vec<String>,
    cwd: Option<PathBuf>,
    env: Vec<(String, String)>,
    clean_env: bool,
    user: Option<String>,
    group: Option<String>,
    umask: Option<u32>,
    timeout: Option<Duration>,
    /// `None` until the first command has ended.
    effect: Option<Effect>,
}

/// What came of a command that has an undo.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Effect {
    Changed,
    Unchanged,
    Failed,
}

impl Writer<'_> {
    /// Records that `undo`, written as `line`, takes back what `change` does. `effect` judges its outcome.
    pub fn undone_by<T>(
        &self,
        undo: Command,
        line: &str,
        change: impl FnOnce() -> T,
        effect: impl FnOnce(&T) -> Effect,
    ) -> Result<T> {
        let text = |text: &std::ffi::OsString| text.to_string_lossy().into_owned();
        let Command { program, args, cwd, env, clean_env, user, group, umask, timeout, .. } = undo;
        let (line, args) = (line.to_owned(), args.iter().map(text).collect());
        let env = env.iter().map(|(name, value)| (text(name), text(value))).collect();
        let record =
            UndoCommand { line, program, args, cwd, env, clean_env, user, group, umask, timeout, effect: None };
        self.journalled(record, |record| {
            let outcome = change();
            record.effect = Some(effect(&outcome));
            Ok(outcome)
        })
    }

    /// As [`Self::guarding`], for files that a program has to be told about. A revert that has put any of them back runs
    /// `reload`, which is written as `line`.
    pub fn guarding_then<T>(
        &self,
        paths: &[impl AsRef<Path>],
        reload: Command,
        line: &str,
        tool: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let found = self.contents_below(paths)?;
        let is_as_found = || self.contents_below(paths).is_ok_and(|left| left == found);
        let effect = |_: &Result<T>| if is_as_found() { Effect::Unchanged } else { Effect::Changed };
        self.undone_by(reload, line, || self.guarding(paths, tool), effect)?
    }

    /// The hash of each file.
    fn contents_below(&self, tops: &[impl AsRef<Path>]) -> Result<Vec<(PathBuf, String)>> {
        let mut entries = Vec::new();
        for top in tops.iter().map(AsRef::as_ref) {
            match self.lstat(top)? {
                Some(found) if found.is_dir() => entries.extend(self.walk(top)?),
                found => entries.extend(found.map(|found| (top.to_owned(), found))),
            }
        }
        let files = entries.into_iter().filter(|(_, found)| found.is_file());
        files.map(|(path, _)| self.sha256(&path).map(|hash| (path, hash))).collect()
    }
}

impl Undo for UndoCommand {
    const KIND: &'static str = "command";

    fn subject(&self) -> String {
        format!("the effects that `{}` undoes", self.line)
    }

    fn touched(&self) -> Vec<Touched> {
        match self.effect {
            Some(Effect::Unchanged) => Vec::new(),
            Some(Effect::Failed) => vec![Sort::Other.whole(self.subject(), "the command failed")],
            _ => vec![Sort::Command.whole(&self.line, "undoes the command that ran")],
        }
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        match self.effect {
            Some(Effect::Unchanged) => return Ok(Reverted::Already),
            // `mkdir x` fails where x was there before, and then `rm -r x` would destroy it.
            Some(Effect::Failed) if !reverting.force => {
                return Ok(Reverted::NotRevertible(format!("the command failed, so `{}` was not run", self.line)));
            }
            _ => {}
        }
        if !reverting.test {
            let command = Command {
                cwd: self.cwd.clone(),
                env: self.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
                clean_env: self.clean_env,
                user: self.user.clone(),
                group: self.group.clone(),
                umask: self.umask,
                timeout: self.timeout,
                ..Command::new(&self.program).args(&self.args)
            };
            reverting.writer()?.run(&command)?.checked()?;
        }
        Ok(Reverted::restored(format!("Ran `{}`", self.line)))
    }
}
