//! The files behind `salt://` URLs.

mod listing;

use zester_state::Family;

pub const FAMILY: Family = Family {
    states: &[],
    functions: &[
        listing::ENVS,
        listing::LIST_MASTER,
        listing::LIST_MASTER_DIRS,
        listing::LIST_MASTER_SYMLINKS,
        listing::LIST_STATES,
    ],
};
