//! Execution functions as states.

mod calls;
mod run;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<run::Run>("module.run"), state::<run::Wait>("module.wait"), state::<run::Wait>("module.watch")],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
