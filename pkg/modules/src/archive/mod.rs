//! Tar and zip archives.

mod extracted;
mod format;
mod layout;
mod list;
mod options;
mod stamp;
mod tools;
mod transform;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<extracted::Extracted>("archive.extracted")],
    functions: tools::ALL,
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};
