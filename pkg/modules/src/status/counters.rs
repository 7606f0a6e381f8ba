//! The kernel's counters, under Salt's names.

use zester_pattern::glob;
use zester_state::prelude::*;

use super::kernel::{self, named};

/// The processors' time in ticks, and the counts of interrupts and processes.
#[function("status.cpustats")]
pub fn cpustats(cx: &Context) -> Result<Dict> {
    let describe = |(label, numbers): (String, Vec<u64>)| {
        let (first, rest) = (numbers.first().copied(), numbers.get(1..).unwrap_or_default().to_vec());
        let value: Value = match label.as_str() {
            "cpu" => named("user nice system idle iowait irq softirq steal", numbers).into(),
            "intr" => dict! { "total" => first, "irqs" => rest }.into(),
            "softirq" => dict! { "total" => first, "softirqs" => rest }.into(),
            _ => first.into(),
        };
        (label, value)
    };
    Ok(kernel::rows(cx, "stat")?.into_iter().map(describe).collect())
}

/// What the kernel says of the last processor.
#[function("status.cpuinfo")]
pub fn cpuinfo(cx: &Context) -> Result<Dict> {
    let info = kernel::file(cx, "cpuinfo")?;
    let value =
        |key: &str, text: &str| if key == "flags" { text.split_whitespace().collect() } else { Value::from(text) };
    Ok(info
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(key, it)| (key.trim(), value(key.trim(), it.trim())))
        .collect())
}

/// Each block device's reads and writes.
#[function("status.diskstats")]
pub fn diskstats(cx: &Context) -> Result<Dict> {
    const COLUMNS: &str = "major minor reads_issued reads_merged sectors_read ms_spent_reading writes_completed \
        writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io";
    Ok(tabulated(kernel::disks(cx)?, "device", COLUMNS))
}

/// Each interface's traffic.
#[function("status.netdev")]
pub fn netdev(cx: &Context) -> Result<Dict> {
    const COLUMNS: &str = "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast \
        tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";
    Ok(tabulated(kernel::interfaces(cx)?, "iface", COLUMNS))
}

fn tabulated(rows: kernel::Rows, label_key: &str, columns: &str) -> Dict {
    let describe = |(label, numbers): (String, Vec<u64>)| {
        let row = named(columns, numbers);
        row.insert(label_key, &label);
        (label, row)
    };
    rows.into_iter().map(describe).collect()
}

/// The counters of the network protocols.
#[function("status.netstats")]
pub fn netstats(cx: &Context) -> Result<Dict> {
    let table = kernel::file(cx, "net/netstat")?;
    let lines: Vec<_> = table.lines().filter_map(|line| line.split_once(':')).collect();
    let pairs = lines.as_chunks().0.iter();
    Ok(pairs
        .map(|[(label, names), (_, it)]| (*label, named(names, it.split_whitespace().flat_map(str::parse::<i128>))))
        .collect())
}

/// The counters of virtual memory.
#[function("status.vmstats")]
pub fn vmstats(cx: &Context) -> Result<Dict> {
    Ok(kernel::rows(cx, "vmstat")?.into_iter().map(|(label, numbers)| (label, numbers.first().copied())).collect())
}

/// The `total` and `available` bytes of file systems. The default is all that are mounted.
#[function("status.diskusage")]
pub fn diskusage(
    cx: &Context,
    /// Paths, and globs for types of file system.
    #[param(variadic)]
    args: Vec<String>,
) -> Result<Dict> {
    let (paths, types): (Vec<_>, Vec<_>) = args.iter().partition(|given| given.starts_with('/'));
    let mounts = cx.host.mounts()?.into_iter();
    let mounts = mounts.filter(|it| args.is_empty() || types.iter().any(|wanted| glob::matches(wanted, &it.fstype)));
    let chosen = paths.into_iter().map(Into::into).chain(mounts.map(|mount| mount.point)).filter(|path| path.exists());
    let describe = |path: std::path::PathBuf| {
        let (available, total) = cx.host.usage(&path).ok().map(|it| (it.available_bytes, it.total_bytes)).unzip();
        (path, dict! { "available" => available, "total" => total })
    };
    Ok(chosen.map(describe).collect())
}
