//! The `zester` command: send a job to the minions that a target matches, and show what they return.

/// Writes to standard error. Unlike `eprint!` it does not panic if the reader has gone.
macro_rules! tell {
    ($($text:tt)+) => {{ _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($text)+)); }};
}

mod arguments;
mod batch;
mod follow;
mod progress;
mod report;
mod request;

use std::io;

pub use arguments::Arguments;
use follow::{Answer, Follower};
use report::Report;
use zester_config::MasterSettings;
use zester_wire::operator::OperatorError;
use zester_wire::{Call, Jid, Targeting};

const NO_MATCH_STATUS: u8 = 2;
const INTERRUPTED_STATUS: u8 = 130;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Master(#[from] OperatorError),
    #[error(transparent)]
    Output(#[from] io::Error),
    #[error("{0}")]
    Usage(String),
    #[error("No minions matched the target. No command was sent, no jid was assigned.")]
    NoMatch,
    #[error("interrupted")]
    Interrupted,
}

type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::NoMatch | Self::Usage(_) => NO_MATCH_STATUS,
            Self::Interrupted => INTERRUPTED_STATUS,
            _ => 1,
        }
    }
}

/// Gives the exit status.
pub fn run(arguments: &Arguments, settings: &MasterSettings) -> Result<u8> {
    let (printer, target) = (arguments.output.printer(&settings.raw)?, arguments.targeting());
    let mut calls = request::calls(arguments)?;
    let mut follower = Follower::connect(settings, arguments.timeout.unwrap_or(settings.timeout))?;
    if arguments.preview_target {
        let minions = follower.operator.preview(&target)?;
        printer.print(&minions.iter().collect(), Default::default(), false)?;
        return if minions.is_empty() { Err(Error::NoMatch) } else { Ok(0) };
    }
    if !request::name_run_to_revert(&mut calls, &target, &mut follower.operator)? {
        tell!("Nothing to revert: the job cache has no run that changed or failed on this target.\n");
        return Ok(0);
    }
    let mut report = Report::new(printer, arguments, &calls);
    let sent = send(arguments, target, calls, &mut follower, &mut report);
    let status = report.finish(sent.is_ok())?;
    if let (Err(_), Some(jid)) = (&sent, &follower.jid) {
        tell!("Job {jid} goes on wherever it has started. {}\n", lookup_hint(jid));
    }
    sent.map(|()| status)
}

fn lookup_hint(jid: &Jid) -> String {
    format!("To look up its returns, run:\n\nzester-run jobs.lookup_jid {jid}")
}

fn send(
    arguments: &Arguments,
    mut target: Targeting,
    calls: Vec<Call>,
    follower: &mut Follower,
    report: &mut Report,
) -> Result<()> {
    // Only the minions themselves know for certain whether they match, so they are asked before any is named in a list.
    if arguments.batch.is_some() || arguments.subset.is_some() {
        let (mut minions, silent) = follower.roll_call(target)?;
        match arguments.subset {
            Some(size) if !minions.is_empty() => minions = fastrand::choose_multiple(minions, size.get()),
            _ => silent.into_iter().try_for_each(|(minion, answer)| report.show(minion, answer, follower))?,
        }
        if minions.is_empty() {
            return Ok(());
        }
        if let Some(size) = arguments.batch {
            return batch::run(arguments, size, minions, &calls, follower, report);
        }
        target = Targeting::list(&minions);
    }
    let jid = follower.publish(arguments.publish(target, calls))?;
    if arguments.asynchronous {
        report.printer.write(&format!("Executed command with job ID: {jid}\n"))?;
        follower.stop_waiting();
    } else {
        report.announce(&jid);
    }
    while let Some((minion, answer)) = follower.next_answer(None)? {
        report.show(minion, answer, follower)?;
    }
    Ok(())
}

impl Answer {
    fn is_failure(&self) -> bool {
        !matches!(self, Self::Returned(returned) if returned.retcode == 0 && returned.success)
    }
}
