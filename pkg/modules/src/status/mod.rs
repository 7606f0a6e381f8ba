//! How the host is doing, and its environment.

use std::time::Duration;

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use zester_state::prelude::*;

pub const FAMILY: Family =
    Family { functions: &[GET, HAS_VALUE, ITEM, ITEMS, LOADAVG, MEMINFO, TIME, UPTIME, USAGE], ..Family::EMPTY };

/// The size of a record of `/run/utmp`, and the type of one for a login.
const UTMP_RECORD: usize = 384;
const USER_PROCESS: i16 = 7;

fn kernel_file(cx: &Context, name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&cx.host.read(format!("/proc/{name}"))?).into_owned())
}

/// The host's local time.
#[function("status.time")]
fn time(
    _cx: &Context,
    /// A `strftime` format.
    #[param(default = "%A, %d. %B %Y %I:%M%p")]
    format: String,
) -> Result<String> {
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    Ok(BrokenDownTime::from(&jiff::Zoned::now()).to_string_with_config(&config, format.replace("%f", "%6f"))?)
}

/// How long the host has been running, and how many people are logged in.
#[function("status.uptime")]
fn uptime(cx: &Context) -> Result<Dict> {
    let seconds: u64 = kernel_file(cx, "uptime")?.split('.').next().unwrap_or_default().parse()?;
    let since = jiff::Timestamp::now().checked_sub(Duration::from_secs(seconds))?;
    let logins = cx.host.read_if_present("/run/utmp")?.unwrap_or_default();
    Ok(dict! {
        "seconds" => seconds,
        "since_iso" => since.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string(),
        "since_t" => since.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
        "users" => logins.chunks(UTMP_RECORD).filter(|record| record.starts_with(&USER_PROCESS.to_ne_bytes())).count(),
    })
}

/// The load over 1, 5 and 15 minutes.
#[function("status.loadavg")]
fn loadavg(cx: &Context) -> Result<Dict> {
    let loads = kernel_file(cx, "loadavg")?;
    ["1-min", "5-min", "15-min"]
        .into_iter()
        .zip(loads.split(' '))
        .map(|(span, load)| Ok((span, load.parse::<f64>()?)))
        .collect()
}

/// The kernel's figures on memory.
#[function("status.meminfo")]
fn meminfo(cx: &Context) -> Result<Dict> {
    let figure = |text: &str| ["value", "unit"].into_iter().zip(text.split_whitespace()).collect::<Dict>();
    Ok(kernel_file(cx, "meminfo")?
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(name, text)| (name, figure(text)))
        .collect())
}

/// The space on each mounted file system, in KiB.
#[function("disk.usage", unsupported = "args")]
fn usage(cx: &Context) -> Result<Dict> {
    let describe = |mount: zester_host::mounts::Mount| {
        // As df does, leave out what has no space or cannot be asked.
        let space = cx.host.usage(&mount.point).ok().filter(|space| space.total_bytes > 0)?;
        let (used, available) =
            (space.total_bytes.saturating_sub(space.free_bytes) / 1024, space.available_bytes / 1024);
        let entry = dict! {
            "filesystem" => mount.device,
            "1K-blocks" => (space.total_bytes / 1024).to_string(),
            "used" => used.to_string(),
            "available" => available.to_string(),
            "capacity" => format!("{}%", (100 * used).div_ceil((used + available).max(1))),
        };
        Some((mount.point, entry))
    };
    Ok(cx.host.mounts()?.into_iter().filter_map(describe).collect())
}

/// A variable of the minion's environment.
#[function("environ.get")]
fn get(_: &Context, key: String, #[param(default = "")] default: Value) -> Result<Value> {
    Ok(std::env::var(key).map_or(default, Into::into))
}

/// Whether the minion's environment has a variable, with this value if one is given.
#[function("environ.has_value")]
fn has_value(_: &Context, key: String, value: Option<String>) -> Result<bool> {
    Ok(std::env::var(key).is_ok_and(|found| value.is_none_or(|value| value == found)))
}

/// Some variables of the minion's environment.
#[function("environ.item")]
fn item(cx: &Context, keys: Vec<String>, #[param(default = "")] default: Value) -> Result<Dict> {
    keys.into_iter().map(|key| Ok((key.clone(), get(cx, key, default.clone())?))).collect()
}

/// The minion's environment.
#[function("environ.items")]
fn items(_: &Context) -> Result<Dict> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    Ok(std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect())
}
