use std::path::PathBuf;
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
