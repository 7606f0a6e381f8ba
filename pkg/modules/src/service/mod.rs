//! Services.

pub(crate) mod control;
mod enabled;
mod functions;
mod listings;
mod masked;
mod running;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<running::Dead>("service.dead"),
        state::<enabled::Disabled>("service.disabled"),
        state::<enabled::Enabled>("service.enabled"),
        state::<masked::Masked>("service.masked"),
        state::<running::Running>("service.running"),
        state::<masked::Unmasked>("service.unmasked"),
    ],
    functions: &[
        functions::AVAILABLE,
        functions::DISABLE,
        functions::DISABLED,
        functions::ENABLE,
        functions::ENABLED,
        functions::FORCE_RELOAD,
        functions::GET_ALL,
        functions::MASK,
        functions::MASKED,
        functions::MISSING,
        functions::OFFLINE,
        functions::RELOAD,
        functions::RESTART,
        functions::START,
        functions::STATUS,
        functions::STOP,
        functions::SYSTEMCTL_RELOAD,
        functions::UNMASK,
        listings::EXECS,
        listings::GET_DISABLED,
        listings::GET_ENABLED,
        listings::GET_RUNNING,
        listings::GET_STATIC,
        listings::SHOW,
    ],
    undo: zester_host::services::UNDO,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
