//! Rehearsals, on disposable hosts. Their guards are tried only on what a test has made there itself.
//!
//! They need `age`, `curl` and `systemd-container`.

#![allow(clippy::disallowed_methods, clippy::unwrap_used)]

mod diffs;
mod fleet;
mod guards;
mod network;
mod services;

use zester_testhost::{Reply, TestHost};

/// Rehearses `sls`, and insists that the host did not change.
#[track_caller]
fn rehearse(host: &TestHost, sls: &str) -> Reply {
    let before = host.write("/srv/salt/case.sls", sls).snapshot();
    let reply = host.call(&["state.rehearse", "case"]);
    host.assert_is(&before);
    reply
}
