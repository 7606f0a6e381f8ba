//! Keeping targets in step with the `grains` file, however a job changes it: by `grains.setval`, a state or a revert.

use std::path::PathBuf;

use zester_config::{MAX_FILE, MinionSettings};
use zester_jobs::refresh;
use zester_value::file;

pub struct GrainWatch {
    path: PathBuf,
    before: Option<Vec<u8>>,
    state_dir: PathBuf,
}

impl GrainWatch {
    pub fn start(settings: &MinionSettings) -> Self {
        let path = settings.config_dir.join("grains");
        Self { before: file::read(&path, MAX_FILE).ok(), path, state_dir: settings.state_dir.clone() }
    }

    /// Call it before the job returns, so that the operator's next target already matches.
    pub fn finish(self) {
        if file::read(&self.path, MAX_FILE).ok() != self.before
            && !refresh::request(&self.state_dir, refresh::PATIENCE).unwrap_or(false)
        {
            tracing::warn!("the grains have changed, and the running minion has not confirmed that it has read them");
        }
    }
}
