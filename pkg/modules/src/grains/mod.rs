//! Facts about the host, and those that its settings add.

mod read;
mod source;
mod states;
mod store;

use zester_state::prelude::*;

pub use source::grains;

pub const FAMILY: Family = Family {
    states: &[
        state::<states::Absent>("grains.absent"),
        state::<states::ListPresent>("grains.append"),
        state::<states::Exists>("grains.exists"),
        state::<states::ListAbsent>("grains.list_absent"),
        state::<states::ListPresent>("grains.list_present"),
        state::<states::Present>("grains.present"),
    ],
    functions: &[
        read::EQUALS,
        read::FETCH,
        read::FILTER_BY,
        read::GET,
        read::HAS_VALUE,
        read::ITEM,
        read::ITEMS,
        read::LS,
        store::APPEND,
        store::DELKEY,
        store::DELVAL,
        store::REMOVE,
        store::SET,
        store::SETVAL,
        store::SETVALS,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
