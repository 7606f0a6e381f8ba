//! Execution functions that concern the master or the minion's own jobs.

mod event;
mod jobs;
mod keys;
mod mine;
mod publish;
mod refresh;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<event::Send>("event.fire_master"),
        state::<event::Send>("event.send"),
        state::<event::Wait>("event.wait"),
    ],
    functions: &[
        event::FIRE,
        event::FIRE_MASTER,
        event::SEND,
        jobs::FIND_JOB,
        jobs::IS_RUNNING,
        jobs::KILL_ALL_JOBS,
        jobs::KILL_JOB,
        jobs::RUNNING,
        jobs::SIGNAL_JOB,
        jobs::TERM_ALL_JOBS,
        jobs::TERM_JOB,
        keys::FINGER,
        keys::FINGER_MASTER,
        keys::LIST,
        mine::DELETE,
        mine::FLUSH,
        mine::GET,
        mine::SEND,
        mine::UPDATE,
        publish::FULL_DATA,
        publish::PUBLISH,
        publish::RUNNER,
        refresh::REFRESH_GRAINS,
        refresh::REFRESH_PILLAR,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
