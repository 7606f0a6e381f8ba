//! Git, external pillars, tops and gpg without a master. `tests/master/sources.rs` has what differs with one.
#![allow(clippy::unwrap_used)]

mod credentials;
mod git_pillar;
mod gitfs;
mod gpg;
mod pillars;

use zester_testhost::sources::{COMMIT, GPG};
use zester_testhost::{Json, TestHost};

/// Runs a script in `/srv` that may use `commit`, `keyring` and `seal`.
#[track_caller]
fn prepare(host: &TestHost, script: &str) -> String {
    host.sh(&format!("{COMMIT}{GPG}cd /srv\n{script}"))
}

/// In place of any earlier settings.
fn set<'a>(host: &'a TestHost, settings: &str) -> &'a TestHost {
    host.write("/etc/zester/minion", format!("id: web1\npython_salt: shim\n{settings}\n"))
}

#[track_caller]
fn ask(host: &TestHost, args: &[&str]) -> Json {
    host.call(args).expect_success().local()
}

/// With its secrets shown.
#[track_caller]
fn pillar(host: &TestHost, args: &[&str]) -> Json {
    ask(host, &[&["pillar.items", "unmask=True"], args].concat())
}
