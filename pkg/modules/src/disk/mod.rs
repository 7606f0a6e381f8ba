//! Questions about file systems and the devices that hold them.

use zester_host::process::Command;
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use crate::status::kernel::named;

pub const FAMILY: Family = Family {
    functions: &[BLKID, INODEUSAGE, PERCENT, USAGE],
    rehearsed: Rehearsed::Reading(&["disk.blkid", "disk.inodeusage", "disk.percent", "disk.usage"]),
    ..Family::EMPTY
};

/// A row of `df -P`. The device and the mount point may have spaces in them.
const ROW: &str = r"^(.*?) +([\d.-]+[A-Za-z]?) +([\d.-]+[A-Za-z]?) +([\d.-]+[A-Za-z]?) +(\d+%|-) +(/.*)$";

/// df's table by mount point, with its first five columns under these names.
fn df(cx: &Context, function: &str, flags: &str, columns: &str) -> Result<Dict> {
    if flags.contains(|flag| !"ahHiklPv".contains(flag)) {
        fail!("Invalid flag passed to {function}: it takes the letters a, h, H, i, k, l, P and v");
    }
    let output = cx.host.ask(&Command::new("df").arg(format!("-kP{flags}")).only_reading())?;
    // df fails if it cannot ask one file system, and still lists the others.
    let table = if output.stdout.bytes.is_empty() { output.checked()? } else { output }.stdout.text();
    let (row, by_point) = (Regex::new(ROW, Flags::default())?, Dict::new());
    for line in table.lines() {
        if let Some(found) = row.search(line)? {
            by_point.insert(found.group(6), named(columns, found.groups()));
        }
    }
    Ok(by_point)
}

/// The space on each mounted file system, in KiB.
#[function("disk.usage")]
fn usage(
    cx: &Context,
    /// Letters of df's options, such as `l` for local file systems.
    #[param(default)]
    args: String,
) -> Result<Dict> {
    df(cx, "disk.usage", &args, "filesystem 1K-blocks used available capacity")
}

/// The inodes of each mounted file system.
#[function("disk.inodeusage")]
fn inodeusage(
    cx: &Context,
    /// Letters of df's options.
    #[param(default)]
    args: String,
) -> Result<Dict> {
    df(cx, "disk.inodeusage", &(args + "i"), "filesystem inodes used free use")
}

/// How full each mounted file system is, as text such as `42%`.
#[function("disk.percent")]
fn percent(
    cx: &Context,
    /// A mount point, to give only its figure.
    args: Option<String>,
) -> Result<Value> {
    let all: Dict = usage(cx, String::new())?.iter().map(|(point, row)| (point, row.get("capacity"))).collect();
    let Some(point) = args else { return Ok(all.into()) };
    Ok(all.get(&point).unwrap_or_else(|| {
        cx.warn(format!("Partition '{point}' does not exist!"));
        Dict::new().into()
    }))
}

/// The UUID, label and type of each block device.
#[function("disk.blkid")]
fn blkid(
    cx: &Context,
    device: Option<String>,
    /// Only devices with this attribute, as `TYPE=ext4`.
    token: Option<String>,
) -> Result<Dict> {
    let command = Command::new("blkid").args(token.iter().flat_map(|token| ["-t", token])).arg("--").args(device);
    let output = cx.host.ask(&command.only_reading())?;
    // Status 2 says that nothing was found.
    let listing = if output.retcode() == 2 { output } else { output.checked()? }.stdout.text();
    let describe = |(device, rest): (&str, &str)| {
        let words = zester_host::process::split_words(rest)?;
        Ok((device.to_owned(), words.iter().filter_map(|word| word.split_once('=')).collect::<Dict>()))
    };
    listing.lines().filter_map(|line| line.split_once(": ")).map(describe).collect()
}
