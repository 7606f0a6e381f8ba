//! `zester`: runs a function on minions, from the master's host.

/// Writes to standard error. Unlike `eprint!` it does not panic if the reader has gone.
macro_rules! tell {
    ($($text:tt)+) => {{ _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($text)+)); }};
}

pub(crate) mod arguments;
mod progress;
mod report;
mod request;
mod revert;

use std::io;
use std::process::ExitCode;

use arguments::Arguments;
use report::Report;
pub(crate) use report::{INDETERMINATE, SEVERITY, UNREACHABLE, is_graded};
use signal_hook::consts::SIGINT;
use zester_config::MasterSettings;
use zester_fleet::short_form::NotOneName;
use zester_fleet::{Follower, Patience};
use zester_wire::Jid;
use zester_wire::operator::OperatorError;

use crate::common::{CommonFlags, Failure, complain};
use crate::login::LoginFlags;

const NO_MATCH_STATUS: u8 = 2;
const INTERRUPTED_STATUS: u8 = 130;

/// Run a function, or a state, on the minions that TARGET matches
#[derive(Debug, clap::Parser)]
#[command(name = "zester", version)]
pub struct Cli {
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    login: LoginFlags,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Fleet(#[from] zester_fleet::Error),
    #[error(transparent)]
    Master(#[from] OperatorError),
    #[error(transparent)]
    Output(#[from] io::Error),
    #[error(transparent)]
    ShortForm(#[from] NotOneName),
    #[error("{0}")]
    Login(Failure),
    #[error("{0}")]
    Usage(String),
}

type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    const NO_MATCH: Self = Self::Fleet(zester_fleet::Error::NoMatch);

    fn exit_status(&self) -> u8 {
        match self {
            Self::Fleet(zester_fleet::Error::NoMatch | zester_fleet::Error::OnlyUnknown(_))
            | Self::ShortForm(_)
            | Self::Usage(_) => NO_MATCH_STATUS,
            Self::Fleet(zester_fleet::Error::Interrupted) => INTERRUPTED_STATUS,
            _ => 1,
        }
    }
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MasterSettings::load_for_operator(cli.common.config_dir.as_deref())?;
    // The settings' warnings are the master's to log, once.
    cli.common.start_logging(&settings.log, &[])?;
    let status = command(&cli, &settings).unwrap_or_else(|error| {
        complain(&error.to_string());
        error.exit_status()
    });
    Ok(status.into())
}

/// Gives the exit status.
fn command(Cli { arguments, login, .. }: &Cli, settings: &MasterSettings) -> Result<u8> {
    let (printer, target) = (arguments.output.printer(&settings.raw)?, arguments.targeting());
    let mut calls = request::calls(arguments)?;
    let mut follower = connect(arguments, login, settings)?;
    if arguments.preview_target {
        let minions = follower.operator.preview(&target)?;
        printer.print(&minions.iter().collect(), Default::default(), false)?;
        return if minions.is_empty() { Err(Error::NO_MATCH) } else { Ok(0) };
    }
    if let Some(status) = revert::name_run(&mut calls, &target, &mut follower, &mut ())? {
        return Ok(status);
    }
    let mut report = Report::new(printer, arguments, &calls);
    let sent = follower.send(arguments.order(target, calls), &mut report);
    let status = report.finish(sent.is_ok())?;
    if let (Err(_), Some(jid)) = (&sent, follower.jid()) {
        match arguments.rollout {
            Some(_) => tell!(
                "The master goes on with it. `zester-run rollout.status {jid}` shows it, and `rollout.abort` reverts it.\n"
            ),
            None => tell!("Job {jid} goes on wherever it has started. {}\n", lookup_hint(jid)),
        }
    }
    Ok(sent.map(|()| status)?)
}

fn connect(arguments: &Arguments, login: &LoginFlags, settings: &MasterSettings) -> Result<Follower> {
    // A minion that has cut itself off is silent until it has undone the run.
    let deadline = |word: &String| word.strip_prefix("revert_unless_confirmed=")?.parse::<u32>().ok();
    let silence = std::time::Duration::from_secs(arguments.words.iter().find_map(deadline).unwrap_or(0).into());
    let timeout = arguments.timeout.unwrap_or(settings.timeout + silence);
    let patience = Patience { timeout, gather_timeout: settings.gather_job_timeout };
    let follower = Follower::new(login.connect(settings).map_err(Error::Login)?, patience);
    // A second Ctrl-C ends the program at once.
    signal_hook::flag::register_conditional_default(SIGINT, follower.interruption())?;
    signal_hook::flag::register(SIGINT, follower.interruption())?;
    Ok(follower)
}

fn lookup_hint(jid: &Jid) -> String {
    format!("To look up its returns, run:\n\nzester-run jobs.lookup_jid {jid}")
}
