//! Keeping the daemon in step with its grains, schedule and beacons, however a job changes their files: by a function,
//! a state or a revert.

use std::path::PathBuf;

use zester_config::{MAX_FILE, MinionSettings, Table};
use zester_jobs::control::Request;
use zester_jobs::refresh;
use zester_value::file;

struct Watched {
    path: PathBuf,
    before: Option<Vec<u8>>,
}

impl Watched {
    fn new(path: PathBuf) -> Self {
        Self { before: file::read(&path, MAX_FILE).ok(), path }
    }

    fn has_changed(&self) -> bool {
        file::read(&self.path, MAX_FILE).ok() != self.before
    }
}

pub struct SettingsWatch {
    grains: Watched,
    tables: [[Watched; 2]; 2],
    state_dir: PathBuf,
}

impl SettingsWatch {
    pub fn start(settings: &MinionSettings) -> Self {
        Self {
            grains: Watched::new(settings.config_dir.join("grains")),
            tables: Table::ALL
                .map(|table| [table.saved_path(settings), table.unsaved_path(settings)].map(Watched::new)),
            state_dir: settings.state_dir.clone(),
        }
    }

    /// Call it before the job returns, so that the operator's next target already matches.
    pub fn finish(self) {
        if self.grains.has_changed() && !refresh::request(&self.state_dir, refresh::PATIENCE).unwrap_or(false) {
            tracing::warn!("the grains have changed, and the running minion has not confirmed that it has read them");
        }
        if self.tables.iter().flatten().any(Watched::has_changed)
            && let Err(error) = Request::Reload.send(&self.state_dir)
        {
            tracing::warn!("the schedule or the beacons have changed, and may not be in force yet: {error}");
        }
    }
}
