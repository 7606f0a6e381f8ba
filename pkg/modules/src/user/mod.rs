//! User accounts and their passwords.

mod absent;
mod declaration;
mod functions;
mod groups;
mod info;
mod password;
mod plan;
mod present;
mod shadow;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<absent::Absent>("user.absent"), state::<declaration::Present>("user.present")],
    functions: &[
        functions::ADD,
        functions::CHFULLNAME,
        functions::CHGID,
        functions::CHGROUPS,
        functions::CHHOME,
        functions::CHHOMEPHONE,
        functions::CHOTHER,
        functions::CHROOMNUMBER,
        functions::CHSHELL,
        functions::CHUID,
        functions::CHWORKPHONE,
        functions::DELETE,
        info::GETENT,
        info::INFO,
        info::LIST_GROUPS,
        info::LIST_USERS,
        info::PRIMARY_GROUP,
        shadow::DEFAULT_HASH,
        shadow::DEL_PASSWORD,
        shadow::GEN_PASSWORD,
        shadow::INFO,
        shadow::LIST_USERS,
        shadow::LOCK_PASSWORD,
        shadow::SET_DATE,
        shadow::SET_EXPIRE,
        shadow::SET_INACTDAYS,
        shadow::SET_MAXDAYS,
        shadow::SET_MINDAYS,
        shadow::SET_PASSWORD,
        shadow::SET_WARNDAYS,
        shadow::UNLOCK_PASSWORD,
    ],
    undo: zester_host::accounts::UNDO,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
