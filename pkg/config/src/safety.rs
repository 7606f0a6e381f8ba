//! The safety arguments, and the settings for capture and rehearsal.

use std::path::PathBuf;

use crate::reader::Reader;

/// The safety arguments and functions that this release's minion honours. One that lacks an argument would ignore it, and apply.
pub const SAFETY_FEATURES: [&str; 6] =
    ["capture", "revert_on_fail", "revert_unless_confirmed", "state.confirm", "state.revert", "strict"];

#[derive(Clone, Default)]
pub struct SafetySettings {
    /// Whether a state that says nothing has its commands traced.
    pub capture: bool,
    pub capture_ignore: Vec<PathBuf>,
    /// The room for a rehearsal's changes, if it is not the default.
    pub rehearse_max_mib: Option<u64>,
    /// What a rehearsal may reach beside the package sources: `HOST` or `HOST:PORT`.
    pub rehearse_hosts: Vec<String>,
}

impl SafetySettings {
    pub(crate) fn read(reader: &mut Reader) -> Self {
        let ignored: Vec<String> = reader.given("capture_ignore").unwrap_or_default();
        if ignored.iter().any(|path| !path.starts_with('/') || path.contains(['*', '?'])) {
            reader.refuse("capture_ignore", "must list absolute paths, without patterns".into());
        }
        let rehearse_max_mib = reader.given("rehearse_max_mib");
        if rehearse_max_mib == Some(0) {
            reader.refuse("rehearse_max_mib", "must be 1 or more".into());
        }
        let rehearse_hosts: Vec<String> = reader.given("rehearse_hosts").unwrap_or_default();
        if rehearse_hosts
            .iter()
            .any(|host| host.contains(['/', '*', ' ', '@']) || crate::MasterAddress::parse(host, 0).is_none())
        {
            reader.refuse("rehearse_hosts", "must list host names or addresses, with or without `:port`".into());
        }
        Self {
            rehearse_max_mib,
            rehearse_hosts,
            capture: reader.given("capture").unwrap_or_default(),
            capture_ignore: ignored.into_iter().map(Into::into).collect(),
        }
    }
}
