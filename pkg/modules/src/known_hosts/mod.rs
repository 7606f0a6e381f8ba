//! The host keys that SSH trusts.

mod absent;
mod file;
mod functions;
mod key;
mod present;

use zester_state::prelude::*;

pub use key::fingerprint;

pub const FAMILY: Family = Family {
    states: &[state::<absent::Absent>("ssh_known_hosts.absent"), state::<present::Present>("ssh_known_hosts.present")],
    functions: &[
        functions::CHECK_KNOWN_HOST,
        functions::GET_KNOWN_HOST_ENTRIES,
        functions::RECV_KNOWN_HOST_ENTRIES,
        functions::RM_KNOWN_HOST,
        functions::SET_KNOWN_HOST,
    ],
    needs: &[Need { module: "ssh", is_met: |_| zester_host::process::which("ssh-keyscan").is_some() }],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
