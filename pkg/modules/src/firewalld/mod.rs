//! firewalld's zones and services, through `firewall-cmd`.

mod functions;
mod items;
mod states;
mod tool;

use zester_host::process::which;
use zester_host::undo::{Changed, kind};
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[state::<states::Present>("firewalld.present"), state::<states::Service>("firewalld.service")],
    functions: functions::ALL,
    undo: &[kind::<Changed<tool::Running>>()],
    needs: &[Need { module: "firewalld", is_met: |_| which("firewall-cmd").is_some() }],
    ..Family::EMPTY
};
