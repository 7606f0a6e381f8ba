//! Finding processes, and signalling them.

use zester_host::process::Running;
use zester_pattern::{Flags, Regex, escape};
use zester_state::prelude::*;

use super::{owner, state_of};

/// The id of every process.
#[function("ps.get_pid_list")]
fn get_pid_list(cx: &Context) -> Result<Value> {
    Ok(cx.host.processes()?.iter().map(|process| process.pid).collect())
}

/// The `pid` and `name` of each process that is in a state such as `running`, `sleeping` or `zombie`.
#[function("ps.status")]
fn status(cx: &Context, status: String) -> Result<Value> {
    let processes = cx.host.processes()?.into_iter().filter(|process| state_of(process) == status);
    Ok(processes.map(|process| dict! { "pid" => process.pid, "name" => process.name() }).collect())
}

/// This process is left out: its own command line has the pattern in it.
fn matching(cx: &Context, pattern: &str, user: Option<String>, full: bool) -> Result<Vec<Running>> {
    let (regex, mut found) = (Regex::new(pattern, Flags::default())?, Vec::new());
    for process in cx.host.processes()?.into_iter().filter(|process| process.pid != std::process::id()) {
        let text = if full { process.command_line().join(" ") } else { process.name() };
        if regex.search(&text)?.is_some() && (user.is_none() || owner(cx, &process) == user) {
            found.push(process);
        }
    }
    Ok(found)
}

/// The ids of the processes whose name has this text in it, or `None`.
#[function("ps.pgrep")]
fn pgrep(
    cx: &Context,
    pattern: String,
    user: Option<String>,
    /// Search the whole command line.
    #[param(default)]
    full: bool,
    #[param(default)] pattern_is_regex: bool,
) -> Result<Option<Vec<u32>>> {
    let found = matching(cx, &if pattern_is_regex { pattern } else { escape(&pattern) }, user, full)?;
    Ok((!found.is_empty()).then(|| found.iter().map(|process| process.pid).collect()))
}

/// Signals the processes whose name has this text in it. Gives their ids as `killed`, or `None`.
#[function("ps.pkill")]
fn pkill(
    cx: &Scope,
    pattern: String,
    user: Option<String>,
    #[param(default = 15)] signal: i32,
    /// Search the whole command line.
    #[param(default)]
    full: bool,
) -> Result<Option<Dict>> {
    if pattern.is_empty() && user.is_none() {
        fail!("An empty pattern would match every process. Give a pattern, or a user");
    }
    let (host, mut killed) = (cx.writer()?, Vec::new());
    for process in matching(cx, &escape(&pattern), user, full)? {
        killed.extend(host.signal(&process, signal)?.then_some(process.pid));
    }
    Ok((!killed.is_empty()).then(|| dict! { "killed" => killed }))
}

/// Signals one process, and gives whether there was one.
#[function("ps.kill_pid")]
fn kill_pid(cx: &Scope, pid: u32, #[param(default = 15)] signal: i32) -> Result<bool> {
    let host = cx.writer()?;
    Ok(cx.host.process(pid).map_or(Ok(false), |process| host.signal(&process, signal))?)
}
