//! The use of processors, memory, disks and the network.

use std::path::{Path, PathBuf};
use std::time::Duration;

use zester_host::mounts::unescaped;
use zester_state::prelude::*;

use super::seconds;
use crate::status::kernel::{self, Rows, first, named};

const SECTOR: u64 = 512;

/// To one decimal place.
fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (1000.0 * part as f64 / whole as f64).round() / 10.0 }
}

/// The ticks of all processors together, or of each.
fn processors(cx: &Context, per_cpu: bool) -> Result<Vec<Vec<u64>>> {
    let rows = kernel::rows(cx, "stat")?.into_iter();
    Ok(rows.filter(|(label, _)| label.starts_with("cpu") && per_cpu == (label != "cpu")).map(|(_, it)| it).collect())
}

fn one_or_each(figures: Vec<Value>, per_cpu: bool) -> Value {
    if per_cpu { figures.into() } else { figures.into_iter().next().into() }
}

/// The seconds that the processors have spent on each kind of work.
#[function("ps.cpu_times")]
fn cpu_times(cx: &Context, #[param(default)] per_cpu: bool) -> Result<Value> {
    const KINDS: &str = "user nice system idle iowait irq softirq steal guest guest_nice";
    let describe = |ticks: &Vec<u64>| named(KINDS, ticks.iter().map(|ticks| seconds(*ticks as f64))).into();
    Ok(one_or_each(processors(cx, per_cpu)?.iter().map(describe).collect(), per_cpu))
}

/// How busy the processors are over a short time.
#[function("ps.cpu_percent")]
fn cpu_percent(
    cx: &Context,
    #[param(default = "0.1")] interval: Duration,
    #[param(default)] per_cpu: bool,
) -> Result<Value> {
    let before = processors(cx, per_cpu)?;
    std::thread::sleep(interval);
    let busy = |(before, after): (&Vec<u64>, Vec<u64>)| {
        // Guests' time, which comes last, is also counted as users'.
        let spent: Vec<_> = before.iter().zip(after).take(8).map(|(then, now)| now.saturating_sub(*then)).collect();
        let (all, idle): (u64, u64) = (spent.iter().sum(), spent.iter().skip(3).take(2).sum());
        percent(all - idle, all).into()
    };
    Ok(one_or_each(before.iter().zip(processors(cx, per_cpu)?).map(busy).collect(), per_cpu))
}

/// How many processors are online.
#[function("ps.num_cpus")]
fn num_cpus(cx: &Context) -> Result<usize> {
    Ok(processors(cx, true)?.len())
}

/// The use of memory, in bytes.
#[function("ps.virtual_memory")]
fn virtual_memory(cx: &Context) -> Result<Dict> {
    let rows = kernel::rows(cx, "meminfo")?;
    let bytes = |label| first(&rows, label).saturating_mul(1024);
    let total = bytes("MemTotal");
    // A container can show its own total beside what its host has available.
    let available = Some(bytes("MemAvailable")).filter(|it| (1..=total).contains(it)).unwrap_or(bytes("MemFree"));
    let used = total.saturating_sub(available);
    Ok(dict! {
        "total" => total,
        "available" => available,
        "percent" => percent(used, total),
        "used" => used,
        "free" => bytes("MemFree"),
        "active" => bytes("Active"),
        "inactive" => bytes("Inactive"),
        "buffers" => bytes("Buffers"),
        "cached" => bytes("Cached") + bytes("SReclaimable"),
        "shared" => bytes("Shmem"),
        "slab" => bytes("Slab"),
    })
}

/// The bytes of memory.
#[function("ps.total_physical_memory")]
fn total_physical_memory(cx: &Context) -> Result<Option<Value>> {
    Ok(virtual_memory(cx)?.get("total"))
}

/// The use of swap, in bytes.
#[function("ps.swap_memory")]
fn swap_memory(cx: &Context) -> Result<Dict> {
    let (memory, paging) = (kernel::rows(cx, "meminfo")?, kernel::rows(cx, "vmstat")?);
    let [total, free] = ["SwapTotal", "SwapFree"].map(|label| first(&memory, label).saturating_mul(1024));
    let [sin, sout] =
        ["pswpin", "pswpout"].map(|it| first(&paging, it).saturating_mul(rustix::param::page_size() as u64));
    let used = total.saturating_sub(free);
    Ok(
        dict! { "total" => total, "used" => used, "free" => free, "percent" => percent(used, total), "sin" => sin, "sout" => sout },
    )
}

/// The mounted disks.
#[function("ps.disk_partitions")]
fn disk_partitions(
    cx: &Context,
    /// Also file systems without a device, such as tmpfs.
    #[param(default)]
    all: bool,
) -> Result<Vec<Dict>> {
    let types = kernel::file(cx, "filesystems")?;
    let is_on_disk = |fstype: &str| fstype == "zfs" || types.lines().any(|line| line.trim() == fstype);
    let describe = |line: &str| {
        let [device, point, fstype, options, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let fields = [if device == "none" { "" } else { device }, point, fstype, options];
        (all || is_on_disk(fstype)).then(|| named("device mountpoint fstype opts", fields.map(unescaped)))
    };
    Ok(kernel::file(cx, "self/mounts")?.lines().filter_map(describe).collect())
}

/// The use of the file system that holds a path, in bytes.
#[function("ps.disk_usage")]
fn disk_usage(cx: &Context, path: PathBuf) -> Result<Dict> {
    let space = cx.host.usage(&path)?;
    let (used, free) = (space.total_bytes.saturating_sub(space.free_bytes), space.available_bytes);
    Ok(
        dict! { "total" => space.total_bytes, "used" => used, "free" => free, "percent" => percent(used, used.saturating_add(free)) },
    )
}

/// `ps.disk_partitions`, each with its `ps.disk_usage`.
#[function("ps.disk_partition_usage")]
fn disk_partition_usage(cx: &Context, #[param(default)] all: bool) -> Result<Vec<Dict>> {
    let partitions = disk_partitions(cx, all)?;
    for partition in &partitions {
        match disk_usage(cx, partition.get("mountpoint").unwrap_or_default().to_string().into()) {
            Ok(usage) => partition.extend(usage.iter()),
            Err(error) => cx.warn(error.message),
        }
    }
    Ok(partitions)
}

/// The sum of one column.
fn total(rows: &Rows, column: usize) -> u64 {
    rows.iter().filter_map(|(_, numbers)| numbers.get(column)).fold(0, |sum, it| sum.saturating_add(*it))
}

/// The traffic of all interfaces, or of one. It is `False` for one that does not exist.
#[function("ps.network_io_counters")]
fn network_io_counters(cx: &Context, interface: Option<String>) -> Result<Value> {
    let mut rows = kernel::interfaces(cx)?;
    rows.retain(|(name, _)| interface.as_ref().is_none_or(|wanted| wanted == name));
    let names = "bytes_recv packets_recv errin dropin _ _ _ _ bytes_sent packets_sent errout dropout";
    Ok(if rows.is_empty() { false.into() } else { named(names, (0..).map(|column| total(&rows, column))).into() })
}

/// The reads and writes of all disks, or of one device. It is `False` for one that does not exist.
#[function("ps.disk_io_counters")]
fn disk_io_counters(cx: &Context, device: Option<String>) -> Result<Value> {
    let mut rows = kernel::disks(cx)?;
    // A disk's counters include its partitions'.
    let is_whole_disk = |name: &str| Path::new("/sys/block").join(name.replace('/', "!")).exists();
    rows.retain(|(name, _)| device.as_ref().map_or_else(|| is_whole_disk(name), |wanted| wanted == name));
    let names = "_ _ read_count read_merged_count read_bytes read_time write_count write_merged_count write_bytes \
        write_time _ busy_time";
    let figure = |column| total(&rows, column).saturating_mul(if matches!(column, 4 | 8) { SECTOR } else { 1 });
    Ok(if rows.is_empty() && device.is_some() { false.into() } else { named(names, (0..).map(figure)).into() })
}

/// When the host started, in seconds since 1970.
#[function("ps.boot_time")]
fn boot_time(
    cx: &Context,
    /// A `strftime` format, to give it as local time.
    time_format: Option<String>,
) -> Result<Value> {
    let boot = first(&kernel::rows(cx, "stat")?, "btime");
    let Some(format) = time_format else { return Ok(boot.into()) };
    kernel::local_time(jiff::Timestamp::from_second(boot.try_into()?)?, &format).map(Into::into)
}

/// Who is logged in.
#[function("ps.get_users")]
fn get_users(cx: &Context) -> Result<Value> {
    let describe = |login: kernel::Login| {
        dict! {
            "name" => login.user,
            "terminal" => Some(login.terminal).filter(|terminal| !terminal.is_empty()),
            "host" => login.host,
            "started" => f64::from(login.since),
            "pid" => login.pid,
        }
    };
    Ok(kernel::logins(cx)?.into_iter().map(describe).collect())
}
