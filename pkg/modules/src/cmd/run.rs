use zester_host::process::Effect as Ending;
use zester_state::prelude::*;
use zester_state::{Mode, convert};

use super::finished::Finished;
use super::options::{Line, Options};
use super::stateful::{Stateful, reinterpret};
use zester_kit::source::Language;

const NO_UNDO: &str = "the effects of a command. The argument `capture` or `revert` gives a command its undo";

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
        let check = match self.stateful.test_name.as_ref().filter(|_| cx.mode() == Mode::Test) {
            Some(test_name) => match rehearse(test_name)? {
                report if report.changes.is_empty() => Check::Holds(report),
                report => Check::Differs((), report),
            },
            None => Check::Differs((), preview),
        };
        Ok(check.foreseeing(Effect::UNKNOWN))
    }

    pub fn ensure_cwd(&self) -> Result<()> {
        match self.options.missing_cwd() {
            Some(cwd) => fail!("Desired working directory \"{cwd}\" is not available"),
            None => Ok(()),
        }
    }

    /// With a writer, the journal first gets the state's `revert` command, or a note that it has none. Without one it is
    /// the `test_name`, which its author has declared to change nothing.
    pub fn run(&self, cx: &Context, host: Option<Writer>, line: &Line, comment: String) -> Result<Report> {
        let command = self.options.command(cx, line, true)?;
        let Some(host) = host else {
            let output = cx.host.ask(&command.clone().only_reading())?;
            return self.judge(Finished::of(output, &command, line, &self.options), comment);
        };
        let run = || self.judge(Finished::running(&cx.acting(host), &command, line, &self.options)?, comment);
        match cx.frame().and_then(|frame| frame.globals.revert.clone()).filter(|revert| revert.as_bool().is_none()) {
            Some(revert) => {
                let undo: Line = convert("revert", &revert)?;
                let options = Options { python_shell: None, ..self.options.clone() };
                host.undone_by(options.command(cx, &undo, true)?, &undo.to_string(), run, effect)?
            }
            // A run in which it changed nothing has to leave nothing in the journal, so the note comes afterwards.
            None if self.stateful.is_on => {
                let recorded = host.changes_recorded();
                let outcome = run();
                let is_captured = host.changes_recorded() > recorded || host.has_captured_trees();
                if !matches!(effect(&outcome), Ending::Unchanged) && !is_captured {
                    host.not_revertible(NO_UNDO)?;
                }
                outcome
            }
            None => {
                host.announce_command(NO_UNDO)?;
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

fn effect(outcome: &Result<Report>) -> Ending {
    match outcome {
        Ok(report) if report.changes.is_empty() => Ending::Unchanged,
        Ok(_) => Ending::Changed,
        Err(_) => Ending::Failed,
    }
}

/// Runs a command. `capture`, or a command in `revert`, gives it an undo.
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
    fn run(&self, cx: &Context, host: Option<Writer>, line: &Line) -> Result<Report> {
        self.execution.ensure_cwd()?;
        self.execution.run(cx, host, &line.rendered(cx, &self.template)?, format!("Command \"{line}\" run"))
    }
}

impl State for Run {
    type Change = ();
    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        let name = self.name.to_string();
        let preview = Report::new(format!("Command \"{name}\" would have been executed"), dict! { "cmd" => name });
        self.execution.check(cx, preview, |test_name| self.run(cx, None, &Line::Text(test_name.to_owned())))
    }

    fn apply(&self, (): (), cx: &Context, host: Writer) -> Result<Report> {
        self.run(cx, Some(host), &self.name)
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<()>>> {
        self.check(cx).map(Some)
    }
}

zester_kit::waiting! {
    /// Like `cmd.run`, but only when a watched state has changed.
    Wait for Run
}
