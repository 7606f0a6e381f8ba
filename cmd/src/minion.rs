//! `zester-minion`: the daemon, and its worker processes.

use std::process::ExitCode;

use zester_config::MinionSettings;
use zester_minion::worker::Worker;

use crate::common::{CommonFlags, Failure};

/// Run the jobs that a master sends to this host
#[derive(Debug, clap::Parser)]
#[command(name = "zester-minion", version)]
pub struct Cli {
    #[command(flatten)]
    common: CommonFlags,
    /// Set by the daemon for its children
    #[arg(long, hide = true)]
    worker: bool,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    if cli.worker {
        let worker = Worker::from_daemon()?;
        cli.common.start_logging(&worker.settings().log_level, &worker.settings().warnings)?;
        worker.run()?;
        return Ok(ExitCode::SUCCESS);
    }
    let settings = MinionSettings::load(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.log_level, &settings.warnings)?;
    if settings.uses_salt_config {
        tracing::warn!("using Salt's configuration and keys in {}", settings.config_dir.display());
    }
    zester_minion::daemon::run(settings)?;
    Ok(ExitCode::SUCCESS)
}
