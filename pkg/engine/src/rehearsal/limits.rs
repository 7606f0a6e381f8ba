//! How much of the host's memory and processes a rehearsal may take.

use std::time::Duration;

use zester_host::process::Command;
use zester_state::prelude::*;

const USUAL_ROOM: u64 = 1 << 30;
const MOST_TASKS: u32 = 4096;
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(2);

pub fn available_memory(cx: &Context) -> Result<u64> {
    let table = String::from_utf8(cx.host.read("/proc/meminfo")?)?;
    let kib =
        table.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.trim().strip_suffix(" kB")?.parse().ok());
    kib.map(|kib: u64| kib.saturating_mul(1024)).ok_or_else(|| Error::new("/proc/meminfo has no MemAvailable"))
}

/// The bytes for its changes, which stay in memory.
pub fn room(cx: &Context, available: u64) -> u64 {
    cx.settings.safety.rehearse_max_mib.map_or(USUAL_ROOM, |mib| mib.saturating_mul(1 << 20)).min(available / 4).max(1)
}

/// Where systemd runs, puts a process and those that it starts from now on into a scope with limits. systemd removes
/// the scope when they have gone, however that happens.
pub fn confine(cx: &Scope, pid: u32, available: u64) -> Result<()> {
    if !cx.host.systemd_is_running() {
        return Ok(());
    }
    let unit = format!("zester-rehearsal-{pid}.scope");
    let request = format!(
        "call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager StartTransientUnit \
         ssa(sv)a(sa(sv)) {unit} fail 4 PIDs au 1 {pid} MemoryMax t {} TasksMax t {MOST_TASKS} \
         CollectMode s inactive-or-failed 0",
        available / 2
    );
    cx.run_command(&Command::new("busctl").args(request.split(' ')).timeout(PATIENCE))?.checked()?;
    for _ in 0..PATIENCE.div_duration_f32(PAUSE) as u32 {
        if String::from_utf8_lossy(&cx.host.read(format!("/proc/{pid}/cgroup"))?).contains(&unit) {
            return Ok(());
        }
        std::thread::sleep(PAUSE);
    }
    fail!("systemd did not start {unit}")
}
