//! `zester-master`: the daemon, and what `zester-call` does for it.

use std::process::ExitCode;

use zester_config::MasterSettings;
use zester_engine::MasterWorker;

use crate::common::{CommonFlags, Failure};

/// Run the master in the foreground
#[derive(Debug, clap::Parser)]
#[command(name = "zester-master", version)]
pub struct Cli {
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MasterSettings::load(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.log, &settings.warnings)?;
    if settings.uses_salt_config {
        tracing::warn!("using Salt's configuration in {}, with its keys and roots", settings.config_dir.display());
    }
    zester_master::serve(settings)?;
    Ok(ExitCode::SUCCESS)
}

pub fn work(cli: Cli) -> Result<ExitCode, Failure> {
    let worker = MasterWorker::from_master()?;
    cli.common.start_logging(&worker.settings.log, &[])?;
    worker.run()?;
    Ok(ExitCode::SUCCESS)
}
