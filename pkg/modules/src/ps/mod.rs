//! Processes, and the load on the host, in the shapes that Python's psutil gives Salt.

mod details;
mod processes;
mod resources;
mod tools;

use zester_host::process::Running;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    functions: &[
        details::PROC_INFO,
        details::TOP,
        processes::GET_PID_LIST,
        processes::KILL_PID,
        processes::PGREP,
        processes::PKILL,
        processes::STATUS,
        resources::BOOT_TIME,
        resources::CPU_PERCENT,
        resources::CPU_TIMES,
        resources::DISK_IO_COUNTERS,
        resources::DISK_PARTITIONS,
        resources::DISK_PARTITION_USAGE,
        resources::DISK_USAGE,
        resources::GET_USERS,
        resources::NETWORK_IO_COUNTERS,
        resources::NUM_CPUS,
        resources::SWAP_MEMORY,
        resources::TOTAL_PHYSICAL_MEMORY,
        resources::VIRTUAL_MEMORY,
        tools::LSOF,
        tools::NETSTAT,
        tools::PSAUX,
        tools::SS,
    ],
    ..Family::EMPTY
};

fn seconds(ticks: f64) -> f64 {
    ticks / rustix::param::clock_ticks_per_second() as f64
}

/// The name of its real user, or else the number.
pub fn owner(cx: &Context, process: &Running) -> Option<String> {
    let uid = u32::try_from(*process.status("Uid").first()?).ok()?;
    Some(cx.host.user_with_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name))
}

/// Its command line, as `ps` shows it.
pub fn title(process: &Running) -> String {
    Some(process.command_line().join(" "))
        .filter(|line| !line.is_empty())
        .unwrap_or_else(|| format!("[{}]", process.name()))
}

fn state_of(process: &Running) -> &'static str {
    match process.state() {
        "R" => "running",
        "S" => "sleeping",
        "D" => "disk-sleep",
        "T" => "stopped",
        "t" => "tracing-stop",
        "Z" => "zombie",
        "X" | "x" => "dead",
        "I" => "idle",
        "P" => "parked",
        _ => "?",
    }
}
