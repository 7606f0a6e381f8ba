//! Block devices: their file systems and their settings.

mod formatted;
mod tuned;

use zester_host::undo::{Changed, kind};
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<formatted::Formatted>("blockdev.formatted"), state::<tuned::Tuned>("blockdev.tuned")],
    functions: &[formatted::FORMAT, formatted::FSTYPE, tuned::DUMP, tuned::TUNE],
    undo: &[kind::<Changed<tuned::Knob>>()],
    ..Family::EMPTY
};
