//! `zester-api`: the REST API.

use std::process::ExitCode;

use zester_config::ApiSettings;

use crate::common::{CommonFlags, Failure};

/// Serve the master's REST API in the foreground, as the master's section rest_cherrypy says
#[derive(Debug, clap::Parser)]
#[command(name = "zester-api", version)]
pub struct Cli {
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let (master, settings) = ApiSettings::load(cli.common.config_dir.as_deref())?;
    cli.common.start_logging(&master.log, &settings.warnings)?;
    // The port and the TLS key may be root's alone.
    let door = zester_api::Door::open(&settings)?;
    zester_master::account::become_user(&master)?;
    zester_api::serve(door, settings, master)?;
    Ok(ExitCode::SUCCESS)
}
