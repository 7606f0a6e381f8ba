//! What other programs print about a process.

use zester_host::process::Command;
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

fn lines_with(cx: &Context, command: Command, name: &str) -> Result<Vec<Value>> {
    let table = cx.host.ask(&command.only_reading())?.checked()?.stdout.text();
    Ok(vec![name.into(), table.lines().filter(|line| line.contains(name)).collect()])
}

/// The name, and what `lsof` prints for the processes whose name starts with it.
#[function("ps.lsof")]
fn lsof(cx: &Context, name: String) -> Result<Vec<String>> {
    // Its status is 1 if it finds nothing.
    let files = cx.host.ask(&Command::new("lsof").args(["-c", &name]).only_reading())?.stdout.text();
    Ok(vec![name, files])
}

/// The name, and the lines of `netstat -nap` that have it.
#[function("ps.netstat")]
fn netstat(cx: &Context, name: String) -> Result<Vec<Value>> {
    lines_with(cx, Command::new("netstat").arg("-nap"), &name)
}

/// The name, and the lines of `ss -neap` that have it.
#[function("ps.ss")]
fn ss(cx: &Context, name: String) -> Result<Vec<Value>> {
    lines_with(cx, Command::new("ss").arg("-neap"), &name)
}

/// A regular expression, the lines of `ps aux` that match it, and their number.
#[function("ps.psaux")]
fn psaux(cx: &Context, name: String) -> Result<Vec<Value>> {
    let (regex, own) = (Regex::new(&name, Flags::default())?, std::process::id().to_string());
    let table = cx.host.ask(&Command::new("ps").arg("auxww").only_reading())?.checked()?.stdout.text();
    let mut found = Vec::new();
    for line in table.lines().filter(|line| line.split_whitespace().nth(1) != Some(&own)) {
        found.extend(regex.search(line)?.map(|_| line));
    }
    let count = format!("{} occurrence(s).", found.len());
    Ok(vec![name.into(), found.into(), count.into()])
}
