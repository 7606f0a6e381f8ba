//! How the host is doing.

mod activity;
mod counters;
pub(crate) mod kernel;

use std::time::Duration;

use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    functions: &[
        ALL_STATUS,
        CUSTOM,
        LOADAVG,
        MEMINFO,
        TIME,
        UPTIME,
        VERSION,
        activity::NPROC,
        activity::PID,
        activity::PROCS,
        activity::W,
        counters::CPUINFO,
        counters::CPUSTATS,
        counters::DISKSTATS,
        counters::DISKUSAGE,
        counters::NETDEV,
        counters::NETSTATS,
        counters::VMSTATS,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// What most of the other `status` functions give, each under its name.
#[function("status.all_status")]
fn all_status(cx: &Context) -> Result<Dict> {
    let names = "cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats w";
    names.split(' ').map(|name| Ok((name, cx.query(&format!("status.{name}"), Vec::new(), &Dict::new())?))).collect()
}

/// The figures that settings such as `status.meminfo.custom: [MemFree]` pick from other functions.
#[function("status.custom")]
fn custom(cx: &Scope) -> Result<Dict> {
    let (picked, settings) = (Dict::new(), cx.query("config.dot_vals", vec!["status".into()], &Dict::new())?);
    for (setting, keys) in settings.as_dict().into_iter().flat_map(Dict::iter) {
        let setting = setting.to_string();
        let Some(function) = setting.strip_suffix(".custom").filter(|function| *function != "status") else { continue };
        let all = cx.call(function, Vec::new(), &Dict::new())?;
        let keys: Vec<String> = zester_state::convert(&setting, &keys)?;
        picked.extend(keys.iter().map(|key| (key.into(), all.get(key).unwrap_or("UNKNOWN".into()))));
    }
    Ok(picked)
}

/// The kernel's version, and how it was built.
#[function("status.version")]
fn version(cx: &Context) -> Result<String> {
    Ok(kernel::file(cx, "version")?.trim().to_owned())
}

/// The host's local time.
#[function("status.time")]
fn time(
    _cx: &Context,
    /// A `strftime` format.
    #[param(default = "%A, %d. %B %Y %I:%M%p")]
    format: String,
) -> Result<String> {
    kernel::local_time(jiff::Timestamp::now(), &format)
}

/// How long the host has been running, and how many people are logged in.
#[function("status.uptime")]
fn uptime(cx: &Context) -> Result<Dict> {
    let seconds: u64 = kernel::file(cx, "uptime")?.split('.').next().unwrap_or_default().parse()?;
    let since = jiff::Timestamp::now().checked_sub(Duration::from_secs(seconds))?;
    Ok(dict! {
        "seconds" => seconds,
        "since_iso" => since.strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string(),
        "since_t" => since.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
        "users" => kernel::logins(cx)?.len(),
    })
}

/// The load over 1, 5 and 15 minutes.
#[function("status.loadavg")]
fn loadavg(cx: &Context) -> Result<Dict> {
    let loads = kernel::file(cx, "loadavg")?;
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
    Ok(kernel::file(cx, "meminfo")?
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(name, text)| (name, figure(text)))
        .collect())
}
