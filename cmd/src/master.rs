//! `zester-master`: the daemon.

use std::process::ExitCode;

use zester_config::MasterSettings;
use zester_engine::PillarRequest;
use zester_master::PillarQuery;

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
    let for_pillar = settings.clone();
    let compile = move |PillarQuery { id, grains, saltenv, pillarenv, overrides }| {
        let (saltenv, pillarenv) = (saltenv.as_deref(), pillarenv.as_deref());
        let request = PillarRequest { id: &id, grains: &grains, saltenv, pillarenv, overrides: &overrides };
        zester_engine::compile_pillar(&for_pillar, &request)
    };
    let for_tops = settings.clone();
    let tops = move |id: &str, grains: &_| zester_engine::master_tops(&for_tops, id, grains);
    zester_master::serve(settings, Box::new(compile), Box::new(tops))?;
    Ok(ExitCode::SUCCESS)
}
