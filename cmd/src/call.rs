//! `zester-call`: runs a function on this host.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;

use zester_config::{FileClient, MinionSettings};
use zester_engine::{Call, Engine, Return, on_large_stack};
use zester_minion::worker::{Worker, call_and_report};
use zester_output::{Flags, Format};
use zester_plan::Step;
use zester_value::{Value, argument, dict, spent};

use crate::common::{CommonFlags, Failure, complain};

const CLEAR_LINE: &str = "\r\x1b[K";

/// Run a function, or a state, on this host
#[derive(Debug, clap::Parser)]
#[command(name = "zester-call", version)]
pub struct Cli {
    /// An execution function such as state.apply, or a state function such as user.present
    #[arg(required_unless_present_any = ["doc", "grains", "worker"])]
    function: Option<String>,
    /// Values, and NAME=VALUE pairs
    #[arg(allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// Use local files and pillar, with no master
    #[arg(long)]
    local: bool,
    /// The folder with the states, for --local
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,
    /// The folder with the pillar, for --local
    #[arg(long, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,
    /// The minion's id
    #[arg(long)]
    id: Option<String>,
    /// Apply the strict account rules
    #[arg(long)]
    strict: bool,
    /// Undo the run if a state fails
    #[arg(long)]
    revert_on_fail: bool,
    /// Really run the states, on a throwaway view of this host
    #[arg(long, requires = "function", conflicts_with = "doc")]
    rehearse: bool,
    /// Exit with the function's own return code
    #[arg(long)]
    retcode_passthrough: bool,
    /// Keep this call out of the master's job cache and events
    #[arg(long)]
    no_return_event: bool,
    /// Show the documentation of a function, or of all
    #[arg(short, long, alias = "documentation")]
    doc: bool,
    /// Show the grains
    #[arg(short, long)]
    grains: bool,
    /// Work for the minion daemon, which writes its order to standard input
    #[arg(long, hide = true)]
    worker: bool,
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    output: Flags,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    if cli.worker {
        let worker = Worker::from_daemon()?;
        cli.common.start_logging(&worker.settings().log, &worker.settings().warnings)?;
        worker.run()?;
        return Ok(ExitCode::SUCCESS);
    }
    let settings = cli.settings()?;
    cli.common.start_logging(&settings.log, &settings.warnings)?;
    let printer = cli.output.printer(&settings.raw)?;
    let mut call = cli.call();
    if cli.rehearse {
        call = call.spelt_out();
        call.function = crate::common::rehearsal_of(&call.function)?.to_owned();
    }
    let function = call.function.clone();
    let watch = zester_minion::SettingsWatch::start(&settings);
    let Return { value, retcode, success, outputter } = on_large_stack(|| perform(settings, call, cli.is_reported()))??;
    watch.finish();
    if success {
        let format =
            outputter.and_then(|name| name.parse().ok()).unwrap_or_else(|| Format::for_return(&function, &value));
        let is_for_a_program = matches!(printer.format, Some(Format::Json | Format::Yaml));
        let has_faults = function.starts_with("state.") && retcode != 0;
        let data =
            Value::from(dict! { "local" => if is_for_a_program && has_faults { bare_faults(value) } else { value } });
        printer.print(&data, format, retcode != 0)?;
        spent::discard(data);
    } else {
        complain(&value.to_string());
    }
    let has_own_statuses = function == "state.audit" || function.starts_with("recipe.");
    let status = if cli.retcode_passthrough || has_own_statuses { retcode } else { (retcode != 0).into() };
    Ok(u8::try_from(status).unwrap_or(1).into())
}

/// Programs match on Salt's words, so they get only those. People get each fault's place on standard error.
fn bare_faults(returned: Value) -> Value {
    let Value::List(faults) = &returned else { return returned };
    let bare = |fault: Value| match fault.as_str().map(|whole| (whole, zester_engine::without_notes(whole))) {
        Some((whole, message)) if message != whole => {
            complain(whole);
            message.into()
        }
        _ => fault,
    };
    faults.to_vec().into_iter().map(bare).collect()
}

fn perform(settings: MinionSettings, call: Call, is_reported: bool) -> Result<Return, Failure> {
    let has_master = settings.file_client == FileClient::Remote && !settings.masters.is_empty();
    let (settings, shows_progress) = (Arc::new(settings), io::stderr().is_terminal());
    let timers = Rc::new(zester_minion::Timers { settings: settings.clone(), has_master, shares_log: false });
    // Before the master is tried, since an unconfirmed run may be what cuts this host off.
    if let Err(error) = Engine::new(settings.clone(), None).with_watchdog(timers.clone()).look_after_deadline() {
        tracing::error!("cannot watch the deadline of a run: {error}");
    }
    let link = has_master.then(|| zester_minion::connect(&settings)).transpose()?.map(Rc::new);
    let engine = Engine::new(settings.clone(), link.clone().map(|link| link as _)).with_watchdog(timers);
    let engine = if shows_progress { engine.with_progress(Rc::new(show_progress)) } else { engine };
    let returned = match link.filter(|_| is_reported) {
        Some(link) => call_and_report(&engine, call, &link, &settings),
        None => engine.call(call),
    };
    if shows_progress {
        write!(io::stderr(), "{CLEAR_LINE}")?;
    }
    Ok(returned)
}

fn show_progress(index: usize, count: usize, step: &Step) {
    let line = format!("[{}/{count}] {} {}", index + 1, step.qualified_function(), step.id);
    let line = zester_value::secret::Audience::Record.mask(&line);
    let line: String = zester_output::escape(&line).chars().take_while(|c| *c != '\n').take(79).collect();
    // Progress is a courtesy: a terminal that has gone must not stop the run.
    let _ = write!(io::stderr(), "{CLEAR_LINE}{line}");
}

impl Cli {
    fn settings(&self) -> Result<MinionSettings, Failure> {
        let mut settings = MinionSettings::load(self.common.config_dir.as_deref())?;
        if self.local {
            settings.use_local_files();
        }
        if let Some(id) = &self.id {
            settings.id.clone_from(id);
            settings.raw.insert("id", id);
        }
        for (name, given, roots) in [
            ("file_roots", &self.file_root, &mut settings.file_roots),
            ("pillar_roots", &self.pillar_root, &mut settings.pillar_roots),
        ] {
            if !given.is_empty() {
                let folders = given.iter().map(std::path::absolute).collect::<io::Result<Vec<_>>>()?;
                settings.raw.insert(name, dict! { "base" => folders.clone() });
                *roots = vec![("base".to_owned(), folders)];
            }
        }
        Ok(settings)
    }

    fn is_reported(&self) -> bool {
        self.function.is_some() && !self.doc && !self.no_return_event
    }

    fn call(&self) -> Call {
        let function = self.function.clone();
        if self.doc {
            return Call {
                function: "sys.doc".to_owned(),
                args: function.iter().map(Into::into).collect(),
                ..Call::default()
            };
        }
        let (args, kwargs) = argument::split(self.arguments.iter().map(Into::into).collect());
        for (name, is_set) in [("strict", self.strict), ("revert_on_fail", self.revert_on_fail)] {
            if is_set {
                kwargs.insert(name, true);
            }
        }
        Call { function: function.unwrap_or_else(|| "grains.items".to_owned()), args, kwargs }
    }
}
