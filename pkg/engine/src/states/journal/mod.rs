//! The functions that read the journal, and those that act on its runs.

mod choice;
mod history;
mod past;
mod revert;

use zester_state::Family;

pub const FAMILY: Family = Family {
    functions: &[
        history::HISTORY,
        history::LATEST_RUN,
        history::RUNS,
        history::SHOW_RUN,
        revert::FORGET,
        revert::HOLD,
        revert::RELEASE,
        revert::REVERT,
    ],
    rehearsed: zester_state::Rehearsed::Yes,
    ..Family::EMPTY
};
