//! Python packages and virtual environments.

mod install;
mod installed;
mod pip;
mod removed;
mod virtualenv;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<installed::Installed>("pip.installed"),
        state::<removed::Removed>("pip.removed"),
        state::<virtualenv::Managed>("virtualenv.manage"),
        state::<virtualenv::Managed>("virtualenv.managed"),
    ],
    undo: &[zester_host::undo::kind::<pip::PipChange>()],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
