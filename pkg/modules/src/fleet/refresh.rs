use std::time::Duration;

use zester_config::MinionSettings;
use zester_jobs::refresh::{self, PATIENCE};
use zester_state::prelude::*;

/// Reads the pillar again: for this job, and for the targets and the schedule of the running minion.
#[function("saltutil.refresh_pillar", no_effect = "wait")]
fn refresh_pillar(
    cx: &Context,
    #[param(default = PATIENCE)] timeout: Duration,
    /// Have the master compile it, even if its `pillar_cache` has one.
    #[param(default = true)]
    clean_cache: bool,
) -> Result<bool> {
    cx.sources.master.iter().filter(|_| clean_cache).try_for_each(|master| master.distrust_cached_pillar())?;
    cx.refresh_pillar();
    let is_done = refresh::request(&cx.settings.state_dir, timeout)?;
    if !is_done {
        cx.set_retcode(1);
    }
    Ok(is_done)
}

/// Reads the grains again, and with them the pillar.
#[function("saltutil.refresh_grains", no_effect = "refresh_pillar")]
fn refresh_grains(
    cx: &Context,
    /// As `clean_cache` of `saltutil.refresh_pillar`.
    #[param(default)]
    clean_pillar_cache: bool,
) -> Result<bool> {
    let mut settings = MinionSettings::clone(&cx.settings);
    settings.grains = settings.grains_now()?;
    cx.complete_grains(crate::grains(&settings), &settings.grains);
    refresh_pillar(cx, PATIENCE, clean_pillar_cache)
}
