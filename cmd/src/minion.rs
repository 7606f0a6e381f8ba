//! `zester-minion`: the daemon. Its jobs run in `zester-call`.

use std::io::{self, Write};
use std::process::ExitCode;

use zester_config::MinionSettings;
use zester_jobs::control::Request;

use crate::common::{CommonFlags, Failure};

/// Run the jobs that a master sends to this host
#[derive(Debug, clap::Parser)]
#[command(name = "zester-minion", version)]
pub struct Cli {
    /// Start nothing, and fail unless the running minion is signed in to a master
    #[arg(long)]
    signed_in: bool,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let settings = MinionSettings::load(cli.common.config_dir.as_deref())?;
    if cli.signed_in {
        return report_sign_in(&settings);
    }
    cli.common.start_logging(&settings.log, &settings.warnings)?;
    if settings.uses_salt_config {
        tracing::warn!("using Salt's configuration and keys in {}", settings.config_dir.display());
    }
    zester_minion::daemon::run(settings)?;
    Ok(ExitCode::SUCCESS)
}

/// An upgrade that an earlier release started reads this line, so its wording stays.
fn report_sign_in(settings: &MinionSettings) -> Result<ExitCode, Failure> {
    let answer =
        Request::SignedIn.send(&settings.state_dir).map_err(|cause| format!("zester-minion is not ready: {cause}"))?;
    let answer = answer.ok_or("zester-minion is not running")?;
    let [master, id] = ["master", "id"].map(|key| answer.get(key).unwrap_or_default());
    writeln!(io::stdout(), "signed in to {master} as {id}")?;
    Ok(ExitCode::SUCCESS)
}
