//! These record nothing in the journal, so a command from the command line is not a run.

use std::path::PathBuf;

use zester_host::process;
use zester_state::prelude::*;

use super::finished::Finished;
use super::options::{Line, Options};
use zester_kit::source::Language;

#[derive(Params)]
struct Call {
    /// The command.
    #[param(alias = "command")]
    cmd: Line,
    #[param(flatten)]
    options: Options,
    /// A template language to render the command with.
    template: Option<Language>,
}

impl Call {
    fn merging_stderr(mut self) -> Self {
        self.options.redirect_stderr.get_or_insert(true);
        self
    }

    fn finish(&self, cx: &Scope) -> Result<Finished> {
        finish(cx, &self.cmd.rendered(cx, &self.template)?, &self.options)
    }
}

/// Runs a command, and makes its exit status the job's.
pub(super) fn finish(cx: &Scope, line: &Line, options: &Options) -> Result<Finished> {
    let finished = Finished::running(cx, &options.command(cx, line, cx.is_called_directly())?, line, options)?;
    cx.set_retcode(finished.retcode.filter(|_| !options.ignore_retcode).unwrap_or(0));
    Ok(finished)
}

/// Runs a command and returns its output, standard error included.
#[function("cmd.run", lenient)]
fn run(
    cx: &Scope,
    #[param(flatten)] call: Call,
    /// Make a failure of the command an error, which stops a template.
    #[param(default)]
    raise_err: bool,
) -> Result<String> {
    let call = call.merging_stderr();
    let finished = call.finish(cx)?;
    if raise_err && finished.failed() && !call.options.ignore_retcode {
        return Err(Error::new(finished.stdout));
    }
    Ok(finished.stdout)
}

/// Like `cmd.run`, but a shell reads the command in a template too.
#[function("cmd.shell", lenient)]
fn shell(
    cx: &Scope,
    #[param(flatten)] mut call: Call,
    /// Make a failure of the command an error, which stops a template.
    #[param(default)]
    raise_err: bool,
) -> Result<String> {
    call.options.python_shell.get_or_insert(true);
    run(cx, call, raise_err)
}

/// Runs a command and returns its `pid`, `retcode`, `stdout` and `stderr`.
#[function("cmd.run_all", lenient)]
fn run_all(cx: &Scope, #[param(flatten)] call: Call) -> Result<Dict> {
    Ok(call.finish(cx)?.to_dict())
}

/// Runs a command and returns its standard output.
#[function("cmd.run_stdout", lenient)]
fn run_stdout(cx: &Scope, #[param(flatten)] call: Call) -> Result<String> {
    Ok(call.finish(cx)?.stdout)
}

/// Runs a command and returns its standard error.
#[function("cmd.run_stderr", lenient)]
fn run_stderr(cx: &Scope, #[param(flatten)] call: Call) -> Result<String> {
    Ok(call.finish(cx)?.stderr)
}

/// Starts a command in the background and returns its `pid`.
#[function("cmd.run_bg", lenient)]
fn run_bg(cx: &Scope, #[param(flatten)] mut call: Call) -> Result<Dict> {
    call.options.bg = true;
    Ok(dict! { "pid" => call.finish(cx)?.pid })
}

/// Runs a command and returns its exit status.
#[function("cmd.retcode", lenient)]
fn retcode(cx: &Scope, #[param(flatten)] call: Call) -> Result<Option<i32>> {
    Ok(call.merging_stderr().finish(cx)?.retcode)
}

/// The path of a program, or `None`.
#[function("cmd.which")]
fn which(
    _: &Context,
    /// The program's name.
    cmd: String,
) -> Result<Option<PathBuf>> {
    Ok(process::which(&cmd))
}

/// The path of the first of these programs that is installed, or `None`.
#[function("cmd.which_bin")]
fn which_bin(
    _: &Context,
    /// The programs' names.
    cmds: Vec<String>,
) -> Result<Option<PathBuf>> {
    Ok(cmds.iter().find_map(|cmd| process::which(cmd)))
}

/// Whether a program is installed.
#[function("cmd.has_exec")]
fn has_exec(
    _: &Context,
    /// The program's name.
    cmd: String,
) -> Result<bool> {
    Ok(process::which(&cmd).is_some())
}

/// The login shells in `/etc/shells`.
#[function("cmd.shells")]
fn shells(cx: &Context) -> Result<Value> {
    let listing = zester_kit::edit::TextFile::read(&cx.host, "/etc/shells")?.text;
    Ok(listing.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect())
}
