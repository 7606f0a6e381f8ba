//! Kernel modules, now and at the next boot.

mod boot;
mod functions;
mod kernel;
mod states;

use zester_host::undo::{Changed, kind};
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<states::Absent>("kmod.absent"), state::<states::Present>("kmod.present")],
    functions: functions::ALL,
    undo: &[kind::<Changed<kernel::Module>>()],
    ..Family::EMPTY
};
