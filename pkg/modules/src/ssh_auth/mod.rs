//! The keys in a user's `authorized_keys`.

mod absent;
mod declaration;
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
    ..Family::EMPTY
};
