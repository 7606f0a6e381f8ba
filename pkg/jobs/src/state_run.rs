//! The sign that states are running, for the beacons that keep quiet meanwhile.
//!
//! A run keeps one empty file open and locked. So inotify reports its start and its end in order with its writes.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub fn path(state_dir: &Path) -> PathBuf {
    state_dir.join("minion/state-run")
}

/// The run is on until this is dropped. Where no beacon has ever asked, there is no file.
pub fn announce(state_dir: &Path) -> Option<File> {
    File::open(path(state_dir)).ok().filter(|sign| sign.lock_shared().is_ok())
}

pub struct Lookout(File);

impl Lookout {
    /// It opens the file for writing, so that its own end is not taken for a run's.
    pub fn new(state_dir: &Path) -> io::Result<Self> {
        File::options().append(true).create(true).open(path(state_dir)).map(Self)
    }

    pub fn sees_run(&self) -> bool {
        self.0.try_lock().map(|()| self.0.unlock()).is_err()
    }
}
