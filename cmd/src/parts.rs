//! The parts that `zester-call` plays for a job that has started it again, or for `zester-ssh`.

use std::process::ExitCode;

use zester_config::LogSettings;
use zester_engine::rehearsal;
use zester_ssh::agent;

use crate::common::{Failure, complain};

/// The tracer of one captured command.
pub fn trace() -> Result<ExitCode, Failure> {
    match zester_trace::serve()? {}
}

/// The job inside a rehearsal's sandbox.
pub fn rehearse() -> Result<ExitCode, Failure> {
    let channel = rehearsal::enter()?;
    crate::logging::start_relayed()?;
    Ok(rehearsal::perform(channel).map(|()| ExitCode::SUCCESS)?)
}

/// The job on a host that `zester-ssh` has copied this program to. Its log is for that end to read.
pub fn serve_over_ssh() -> ExitCode {
    let word = |position| std::env::args_os().nth(position).unwrap_or_default().to_string_lossy().into_owned();
    let log = LogSettings { level: word(3), file: None, file_level: word(3) };
    zester_value::spent::leave_to_exit();
    match crate::logging::start(&log, true).and_then(|()| Ok(agent::run(&word(2))?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            complain(&failure.to_string());
            agent::REFUSED.into()
        }
    }
}
