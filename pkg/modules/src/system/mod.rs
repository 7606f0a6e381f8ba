//! The machine as a whole: stopping it, its clock and its names.

mod clock;
mod names;
mod power;

use zester_host::undo::{Changed, kind};
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    functions: &[
        clock::GET_SYSTEM_DATE,
        clock::GET_SYSTEM_DATE_TIME,
        clock::GET_SYSTEM_TIME,
        clock::HAS_SETTABLE_HWCLOCK,
        clock::SET_SYSTEM_DATE,
        clock::SET_SYSTEM_DATE_TIME,
        clock::SET_SYSTEM_TIME,
        names::GET_COMPUTER_DESC,
        names::GET_COMPUTER_NAME,
        names::MOD_HOSTNAME,
        names::SET_COMPUTER_DESC,
        names::SET_COMPUTER_NAME,
        power::HALT,
        power::INIT,
        power::POWEROFF,
        power::REBOOT,
        power::SHUTDOWN,
    ],
    undo: &[kind::<Changed<names::HostName>>()],
    ..Family::EMPTY
};
