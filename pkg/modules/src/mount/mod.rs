//! Mounts and swap areas, now and at the next boot.

mod devices;
mod fstab;
mod functions;
mod listed;
mod mounted;
mod options;
mod swap;
mod unmounted;

use zester_host::mounts::MountChange;
use zester_host::undo::{Changed, kind};
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<listed::Absent>("mount.fstab_absent"),
        state::<listed::Present>("mount.fstab_present"),
        state::<mounted::Mounted>("mount.mounted"),
        state::<swap::Swap>("mount.swap"),
        state::<unmounted::Unmounted>("mount.unmounted"),
    ],
    functions: functions::ALL,
    undo: &[kind::<MountChange>(), kind::<Changed<swap::Area>>()],
    rehearsed: Rehearsed::Reading(&["mount.active", "mount.is_mounted", "mount.swaps"]),
    ..Family::EMPTY
};
