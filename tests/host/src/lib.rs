//! A disposable copy of this machine, for tests that run the real programs against the real tools.
//!
//! Each host has its own files, processes and loopback, and nothing done on it reaches the machine. It needs root.

#![allow(clippy::disallowed_methods)]

mod booted;
pub mod debs;
mod fleet;
mod host;
mod reply;
mod snapshot;
pub mod sources;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use fleet::{Fleet, Vendor};
pub use host::TestHost;
pub use reply::Reply;
pub use serde_json::{Value as Json, json};
pub use snapshot::Snapshot;

/// The folder with the programs under test.
pub fn programs() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).expect("tests run from target/PROFILE/deps").to_owned()
}

/// The project's top folder.
pub fn project() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The folder with real Salt's programs.
pub fn salt_programs() -> PathBuf {
    std::env::var_os("ZESTER_TEST_SALT")
        .expect("ZESTER_TEST_SALT must name Salt's bin folder; `make test` sets it")
        .into()
}

/// Waits for something that has to happen. The deadline only ends a test that would otherwise hang.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    let mut pause = Duration::from_millis(20);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(500));
    }
}
