//! Facts about the host, and those that its settings add.

mod read;
mod source;

use zester_state::Family;

pub use source::grains;

pub const FAMILY: Family = Family {
    states: &[],
    functions: &[
        read::EQUALS,
        read::FETCH,
        read::FILTER_BY,
        read::GET,
        read::HAS_VALUE,
        read::ITEM,
        read::ITEMS,
        read::LS,
    ],
};
