//! The host keys that SSH trusts.

mod absent;
mod file;
mod key;
mod present;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<absent::Absent>("ssh_known_hosts.absent"), state::<present::Present>("ssh_known_hosts.present")],
    functions: &[key::RECV_KNOWN_HOST_ENTRIES],
    needs: &[Need { module: "ssh", is_met: |_| zester_host::process::which("ssh-keyscan").is_some() }],
    ..Family::EMPTY
};
