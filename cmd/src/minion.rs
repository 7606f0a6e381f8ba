//! `zester-minion`: the daemon. Its jobs run in `zester-call`.

use std::process::ExitCode;

use zester_config::MinionSettings;

use crate::common::{CommonFlags, Failure};

/// Run the jobs that a master sends to this host
#[derive(Debug, clap::Parser)]
#[command(name = "zester-minion", version)]
pub struct Cli {
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MinionSettings::load(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&settings.log, &settings.warnings)?;
    if settings.uses_salt_config {
        tracing::warn!("using Salt's configuration and keys in {}", settings.config_dir.display());
    }
    zester_minion::daemon::run(settings)?;
    Ok(ExitCode::SUCCESS)
}
