use std::time::Duration;

use zester_config::MinionSettings;
use zester_jobs::refresh::{self, PATIENCE};
use zester_state::prelude::*;

/// The kinds of Python extension that Salt copies from `salt://_KIND`.
const EXTENSIONS: &str = "beacons clouds engines executors grains log_handlers matchers modules output proxymodules \
    renderers returners sdb serializers states thorium utils";

/// Reads the pillar again: for this job, and for the targets and the schedule of the running minion.
#[function("saltutil.refresh_pillar", no_effect = "wait clean_cache")]
fn refresh_pillar(cx: &Context, #[param(default = PATIENCE)] timeout: Duration) -> Result<bool> {
    cx.refresh_pillar();
    let is_done = refresh::request(&cx.settings.state_dir, timeout)?;
    if !is_done {
        cx.set_retcode(1);
    }
    Ok(is_done)
}

/// Reads the grains again, and with them the pillar.
#[function("saltutil.refresh_grains", no_effect = "refresh_pillar clean_pillar_cache")]
fn refresh_grains(cx: &Context) -> Result<bool> {
    let mut settings = MinionSettings::clone(&cx.settings);
    if settings.config_dir.exists() {
        settings.grains = MinionSettings::load(Some(&settings.config_dir))?.grains;
    }
    cx.set_grains(Some(crate::grains(&settings)));
    refresh_pillar(cx, PATIENCE)
}

/// Does nothing: the modules are built in.
#[function("saltutil.refresh_modules", no_effect = "async")]
fn refresh_modules(_: &Context) -> Result<bool> {
    Ok(true)
}

/// What was copied, which is nothing.
fn sync(cx: &Context, kind: &str, saltenv: Option<&str>) -> Result<List> {
    let folder = format!("_{kind}/");
    if cx.files().listing(saltenv.unwrap_or(&cx.saltenv()))?.files.iter().any(|path| path.starts_with(&folder)) {
        cx.warn(format!("salt://{folder} is not loaded: Python extensions are not supported"));
    }
    Ok(List::new())
}

/// Copies nothing, since Python extensions are not supported, and then refreshes the pillar as Salt does.
#[function("saltutil.sync_all", no_effect = "extmod_whitelist extmod_blacklist clean_pillar_cache")]
fn sync_all(cx: &Context, saltenv: Option<String>, #[param(default = true)] refresh: bool) -> Result<Dict> {
    if refresh {
        refresh_grains(cx)?;
    }
    EXTENSIONS.split_whitespace().map(|kind| Ok((kind, sync(cx, kind, saltenv.as_deref())?))).collect()
}

macro_rules! sync_functions {
    ($($function:ident $name:literal $kind:literal,)+) => {$(
        /// Copies nothing, since Python extensions are not supported.
        #[function($name, no_effect = "refresh extmod_whitelist extmod_blacklist clean_pillar_cache")]
        fn $function(cx: &Context, saltenv: Option<String>) -> Result<List> {
            sync(cx, $kind, saltenv.as_deref())
        }
    )+};
}

sync_functions! {
    sync_beacons "saltutil.sync_beacons" "beacons",
    sync_grains "saltutil.sync_grains" "grains",
    sync_modules "saltutil.sync_modules" "modules",
    sync_renderers "saltutil.sync_renderers" "renderers",
    sync_returners "saltutil.sync_returners" "returners",
    sync_states "saltutil.sync_states" "states",
    sync_utils "saltutil.sync_utils" "utils",
}
