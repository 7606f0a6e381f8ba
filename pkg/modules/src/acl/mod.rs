//! POSIX access control lists.

mod edit;
mod functions;
mod states;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<states::Absent>("acl.absent"),
        state::<states::ListAbsent>("acl.list_absent"),
        state::<states::ListPresent>("acl.list_present"),
        state::<states::Present>("acl.present"),
    ],
    functions: functions::ALL,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
