//! The minion's schedule.

mod changes;
mod definition;
mod functions;
mod states;
mod turns;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<states::Absent>("schedule.absent"),
        state::<states::Disabled>("schedule.disabled"),
        state::<states::Enabled>("schedule.enabled"),
        state::<states::Present>("schedule.present"),
    ],
    functions: &[
        functions::ADD,
        functions::BUILD_SCHEDULE_ITEM,
        functions::COPY,
        functions::DELETE,
        functions::DISABLE,
        functions::DISABLE_JOB,
        functions::ENABLE,
        functions::ENABLE_JOB,
        functions::IS_ENABLED,
        functions::LIST,
        functions::MODIFY,
        functions::MOVE_JOB,
        functions::PURGE,
        functions::RELOAD,
        functions::SAVE,
        turns::JOB_STATUS,
        turns::POSTPONE_JOB,
        turns::RUN_JOB,
        turns::SHOW_NEXT_FIRE_TIME,
        turns::SKIP_JOB,
    ],
    ..Family::EMPTY
};
