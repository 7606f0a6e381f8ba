//! The master's store.

use zester_config::MasterSettings;
use zester_state::Function;
use zester_state::prelude::*;

use crate::Seat;

pub const RUNNERS: &[Function] = &[MIGRATE];

/// Copies the key folders and the embedded store into the PostgreSQL that `database` names, and gives how much was new
/// there. It can be run again, and then brings back no key or token that has been deleted there.
#[function("store.migrate")]
fn migrate(cx: &Scope) -> Result<Dict> {
    cx.writer()?;
    // From the files: a running master may not have the setting yet, and never hands its password down.
    let settings = MasterSettings::load_for_operator(Some(&Seat::of(cx)?.settings.config_dir))?;
    let report = zester_master::migrate(&settings)?;
    cx.set_retcode(report.contains("conflicting_keys").into());
    Ok(report)
}
