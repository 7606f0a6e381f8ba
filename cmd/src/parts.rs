//! The parts that `zester-call` plays for a job that has started it again.

use std::process::ExitCode;

use zester_engine::rehearsal;

use crate::common::Failure;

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
