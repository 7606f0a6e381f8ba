use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use nix::unistd::Uid;

use super::Command;
use crate::Host;

/// Sets the variables apart from whatever a profile prints.
const REPORT: &str = r"printf '\0zester-environment\0'; exec /usr/bin/env -0";

/// A profile that hangs must not hang the run.
const PATIENCE: Duration = Duration::from_secs(10);

impl Host {
    /// The variables that `user` has after logging in with `shell`. Empty where nobody can log in as them.
    pub fn login_environment(&self, user: &str, shell: &str) -> Vec<(OsString, OsString)> {
        if !Uid::effective().is_root() {
            return Vec::new();
        }
        let su = Command::new("su").args(["--login", "--shell", shell, "--command", REPORT, "--", user]);
        let Ok(output) = self.ask(&su.timeout(PATIENCE).only_reading()) else { return Vec::new() };
        let entries = output.stdout.bytes.split(|byte| *byte == 0).skip_while(|entry| *entry != b"zester-environment");
        let variable = |entry: &[u8]| {
            let mut halves = entry.splitn(2, |byte| *byte == b'=').map(|half| OsStr::from_bytes(half).to_owned());
            halves.next().zip(halves.next())
        };
        entries.filter_map(variable).collect()
    }
}
