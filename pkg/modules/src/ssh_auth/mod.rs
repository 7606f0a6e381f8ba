//! The keys in a user's `authorized_keys`.

mod absent;
mod declaration;
mod functions;
mod identities;
mod key;
mod keyring;
mod manage;
mod present;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<absent::Absent>("ssh_auth.absent"),
        state::<manage::Manage>("ssh_auth.manage"),
        state::<present::Present>("ssh_auth.present"),
    ],
    functions: &[
        functions::AUTH_KEYS,
        functions::CHECK_KEY,
        functions::CHECK_KEY_FILE,
        functions::RM_AUTH_KEY,
        functions::RM_AUTH_KEY_FROM_FILE,
        functions::SET_AUTH_KEY,
        functions::SET_AUTH_KEY_FROM_FILE,
        identities::HOST_KEYS,
        identities::USER_KEYS,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
