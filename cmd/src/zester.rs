//! `zester`: runs a function on minions, from the master's host.

use std::process::ExitCode;

use zester_config::MasterSettings;

use crate::common::{CommonFlags, Failure, complain};

/// Run a function, or a state, on the minions that TARGET matches
#[derive(Debug, clap::Parser)]
#[command(name = "zester", version)]
pub struct Cli {
    #[command(flatten)]
    common: CommonFlags,
    #[command(flatten)]
    arguments: zester_dispatch::Arguments,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MasterSettings::load(cli.common.config_dir.as_deref())?;
    // The settings' warnings are the master's to log, once.
    cli.common.start_logging(&settings.log_level, &[])?;
    let status = zester_dispatch::run(&cli.arguments, &settings).unwrap_or_else(|error| {
        complain(&error.to_string());
        error.exit_status()
    });
    Ok(status.into())
}
