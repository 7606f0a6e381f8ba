//! Locales.

mod present;
mod system;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<present::Present>("locale.present"), state::<system::System>("locale.system")],
    functions: &[present::AVAIL, present::LIST_AVAIL, system::GET_LOCALE],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
