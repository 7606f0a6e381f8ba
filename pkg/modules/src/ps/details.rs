//! What is known of one process.

use std::collections::HashMap;
use std::time::Duration;

use zester_host::process::{Figure, Running};
use zester_state::did_you_mean;
use zester_state::prelude::*;

use super::{owner, seconds, state_of};
use crate::status::kernel::{self, named};

/// `environ` is not among them: it often holds secrets, so it has to be asked for.
const USUAL: &str = "pid ppid name exe cmdline cwd status username uids gids create_time nice num_threads num_fds \
    num_ctx_switches cpu_num cpu_times memory_info memory_percent io_counters";

fn cpu_times(process: &Running) -> Vec<f64> {
    use Figure::{ChildrenSystemTicks, ChildrenUserTicks, SystemTicks, UserTicks, WaitTicks};
    let times = [UserTicks, SystemTicks, ChildrenUserTicks, ChildrenSystemTicks, WaitTicks];
    times.map(|time| seconds(process.figure(time) as f64)).to_vec()
}

/// In bytes, with the resident size first.
fn memory(process: &Running) -> Vec<u64> {
    let pages = process.file("statm").unwrap_or_default();
    let mut pages: Vec<u64> = pages.split_whitespace().flat_map(str::parse).collect();
    pages.resize(7, 0);
    pages.swap(0, 1);
    pages.iter().map(|count| count.saturating_mul(rustix::param::page_size() as u64)).collect()
}

fn io_counters(process: &Running) -> Option<Value> {
    let table = process.file("io")?;
    let counter = |key| table.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": ")?.parse::<u64>().ok());
    Some(["syscr", "syscw", "read_bytes", "write_bytes", "rchar", "wchar"].into_iter().map(counter).collect())
}

/// `None` for what has ended, or is closed to us.
fn attribute(cx: &Context, process: &Running, name: &str) -> Result<Value> {
    let ids = |key| process.status(key).into_iter().take(3).collect::<Value>();
    Ok(match name {
        "pid" => process.pid.into(),
        "ppid" => process.figure(Figure::Parent).into(),
        "name" => process.name().into(),
        "exe" | "cwd" => process.link(name).into(),
        "cmdline" => process.command_line().into(),
        "status" => state_of(process).into(),
        "username" => owner(cx, process).into(),
        "uids" => ids("Uid"),
        "gids" => ids("Gid"),
        "create_time" => {
            let boot = kernel::first(&kernel::rows(cx, "stat")?, "btime");
            (boot as f64 + seconds(process.figure(Figure::StartTicks) as f64)).into()
        }
        "nice" => process.figure(Figure::Nice).into(),
        "num_threads" => process.figure(Figure::Threads).into(),
        "num_fds" => process.descriptors().map(|all| all.len()).into(),
        "num_ctx_switches" => ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]
            .iter()
            .flat_map(|key| process.status(key))
            .collect(),
        "cpu_num" => process.figure(Figure::Processor).into(),
        "cpu_times" => cpu_times(process).into(),
        "memory_info" => memory(process).into(),
        "memory_percent" => {
            let total = kernel::first(&kernel::rows(cx, "meminfo")?, "MemTotal").max(1) as f64 * 1024.0;
            memory(process).first().map(|resident| 100.0 * *resident as f64 / total).into()
        }
        "io_counters" => io_counters(process).into(),
        "environ" => {
            process.file(name).map(|all| all.split('\0').filter_map(|it| it.split_once('=')).collect::<Dict>()).into()
        }
        _ => fail!("zester has no process attribute '{name}'.{}", did_you_mean(name, USUAL.split_whitespace())),
    })
}

/// What is known of a process, under psutil's names.
#[function("ps.proc_info")]
fn proc_info(
    cx: &Context,
    pid: u32,
    /// Only these. `environ` is given only if it is named.
    #[param(default)]
    attrs: Vec<String>,
) -> Result<Dict> {
    let Some(process) = cx.host.process(pid) else { fail!("process PID not found (pid={pid})") };
    let names = if attrs.is_empty() { USUAL.split_whitespace().map(str::to_owned).collect() } else { attrs };
    names.iter().map(|name| Ok((name, attribute(cx, &process, name)?))).collect()
}

/// The processes that use the most processor time.
#[function("ps.top")]
fn top(
    cx: &Context,
    #[param(default = 5)] num_processes: usize,
    /// How long to watch them.
    #[param(default = "3")]
    interval: Duration,
) -> Result<Vec<Dict>> {
    let ticks = |process: &Running| process.figure(Figure::UserTicks) + process.figure(Figure::SystemTicks);
    let before: HashMap<_, _> = cx.host.processes()?.iter().map(|process| (process.pid, ticks(process))).collect();
    std::thread::sleep(interval);
    let mut processes = cx.host.processes()?;
    processes.sort_by_cached_key(|process| before.get(&process.pid).unwrap_or(&0) - ticks(process));
    let describe = |process: &Running| {
        let words = Some(process.command_line()).filter(|words| !words.is_empty());
        Ok(dict! {
            "cmd" => words.map_or_else(|| process.name().into(), Value::from),
            "user" => owner(cx, process),
            "status" => state_of(process),
            "pid" => process.pid,
            "create_time" => attribute(cx, process, "create_time")?,
            "cpu" => named("user system children_user children_system iowait", cpu_times(process)),
            "mem" => named("rss vms shared text lib data dirty", memory(process)),
        })
    };
    processes.iter().take(num_processes).map(describe).collect()
}
