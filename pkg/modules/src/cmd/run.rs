use zester_host::process::Effect;
use zester_state::prelude::*;
use zester_state::{Mode, convert};

use super::finished::Finished;
use super::options::{Line, Options};
use super::stateful::{Stateful, reinterpret};
use crate::source::Language;

const NO_UNDO: &str = "the effects of a command. The argument `revert` gives a command its undo";

/// What `cmd.run` and `cmd.script` share: how a command is started, and how its ending is judged.
#[derive(Params)]
pub(super) struct Execution {
    #[param(flatten)]
    pub options: Options,
    /// The command prints `changed=yes comment='...'`, or such JSON. A `test_name` runs in its place in a preview.
    #[param(default)]
    stateful: Stateful,
    /// Count running out of time as success.
    #[param(default)]
    ignore_timeout: bool,
}

impl Execution {
    /// `rehearse` runs a `test_name`.
    pub fn check(
        &self,
        cx: &Context,
        preview: Report,
        rehearse: impl FnOnce(&str) -> Result<Report>,
    ) -> Result<Check<()>> {
        let Some(test_name) = self.stateful.test_name.as_ref().filter(|_| cx.mode() == Mode::Test) else {
            return Ok(Check::Differs((), preview));
        };
        let report = rehearse(test_name)?;
        Ok(if report.changes.is_empty() { Check::Holds(report) } else { Check::Differs((), report) })
    }

    pub fn ensure_cwd(&self) -> Result<()> {
        match self.options.missing_cwd() {
            Some(cwd) => fail!("Desired working directory \"{cwd}\" is not available"),
            None => Ok(()),
        }
    }

    /// Outside a preview the journal first gets the state's `revert` command, or a note that it has none.
    pub fn run(&self, cx: &Context, line: &Line, comment: String) -> Result<Report> {
        let command = self.options.command(cx, line, true)?;
        let run = || self.judge(Finished::running(cx, &command, line, &self.options)?, comment);
        let Some(frame) = cx.frame().filter(|frame| frame.mode == Mode::Apply) else { return run() };
        let host = cx.host.writer();
        match frame.globals.revert.as_ref().filter(|revert| revert.as_bool().is_none()) {
            Some(revert) => {
                let undo: Line = convert("revert", revert)?;
                let options = Options { python_shell: None, ..self.options.clone() };
                host.undone_by(options.command(cx, &undo, true)?, &undo.to_string(), run, effect)?
            }
            // A run in which it changed nothing has to leave nothing in the journal, so the note comes afterwards.
            None if self.stateful.is_on => {
                let outcome = run();
                if !matches!(effect(&outcome), Effect::Unchanged) {
                    host.not_revertible(NO_UNDO)?;
                }
                outcome
            }
            None => {
                host.not_revertible(NO_UNDO)?;
                run()
            }
        }
    }

    fn judge(&self, mut finished: Finished, comment: String) -> Result<Report> {
        if finished.timed_out && self.ignore_timeout {
            finished.retcode = Some(0);
        }
        let report =
            if self.stateful.is_on { reinterpret(&finished)? } else { Report::new(comment, finished.to_dict()) };
        if finished.failed() { Err(Error::new(report.comment).with_changes(report.changes)) } else { Ok(report) }
    }
}

fn effect(outcome: &Result<Report>) -> Effect {
    match outcome {
        Ok(report) if report.changes.is_empty() => Effect::Unchanged,
        Ok(_) => Effect::Changed,
        Err(_) => Effect::Failed,
    }
}

/// Runs a command. Give `revert` a command that undoes it.
#[derive(Params)]
#[params(lenient)]
pub struct Run {
    /// The command.
    #[param(alias = "cmd", alias = "command")]
    name: Line,
    #[param(flatten)]
    execution: Execution,
    /// A template language to render the command with.
    template: Option<Language>,
}

impl Run {
    fn run(&self, cx: &Context, line: &Line) -> Result<Report> {
        self.execution.ensure_cwd()?;
        self.execution.run(cx, &line.rendered(cx, &self.template)?, format!("Command \"{line}\" run"))
    }
}

impl State for Run {
    type Change = ();
    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        let name = self.name.to_string();
        let preview = Report::new(format!("Command \"{name}\" would have been executed"), dict! { "cmd" => name });
        self.execution.check(cx, preview, |test_name| self.run(cx, &Line::Text(test_name.to_owned())))
    }

    fn apply(&self, (): (), cx: &Context, _: Writer) -> Result<Report> {
        self.run(cx, &self.name)
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<()>>> {
        self.check(cx).map(Some)
    }
}

crate::waiting::waiting! {
    /// Like `cmd.run`, but only when a watched state has changed.
    Wait for Run
}
