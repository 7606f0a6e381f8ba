//! Who and what is running.

use zester_host::process::Command;
use zester_pattern::{Flags, Regex};
use zester_state::prelude::*;

use super::kernel::named;
use crate::ps::{owner, title};

/// Each process's `user` and `cmd`, by its id.
#[function("status.procs")]
fn procs(cx: &Context) -> Result<Dict> {
    let processes = cx.host.processes()?;
    Ok(processes.iter().map(|it| (it.pid.to_string(), dict! { "user" => owner(cx, it), "cmd" => title(it) })).collect())
}

/// The ids of the other processes whose user or command line matches a regular expression, one on each line.
#[function("status.pid")]
fn pid(cx: &Context, sig: String) -> Result<String> {
    let (regex, mut pids) = (Regex::new(&sig, Flags::default())?, Vec::new());
    for process in cx.host.processes()?.iter().filter(|process| process.pid != std::process::id()) {
        let line = format!("{} {}", owner(cx, process).unwrap_or_default(), title(process));
        pids.extend(regex.search(&line)?.map(|_| process.pid.to_string()));
    }
    Ok(pids.join("\n"))
}

/// Who is logged in, and what they are doing. It runs `w`.
#[function("status.w")]
pub fn w(cx: &Context) -> Result<Vec<Dict>> {
    let table = cx.host.ask(&Command::new("w").only_reading())?.checked()?.stdout.text();
    let mut lines = table.lines().skip(1);
    // Whether there is a column for the remote host depends on how `w` was built.
    let has_origin = lines.next().is_some_and(|heading| heading.contains("FROM"));
    let columns = if has_origin { "user tty _ login idle jcpu pcpu" } else { "user tty login idle jcpu pcpu" };
    let describe = |line: &str| {
        let mut words = line.split_whitespace();
        let session = named(columns, &mut words);
        session.insert("what", words.collect::<Vec<_>>().join(" "));
        session
    };
    Ok(lines.map(describe).collect())
}

/// How many processors this process may use.
#[function("status.nproc")]
fn nproc(cx: &Context) -> Result<u32> {
    Ok(cx.host.ask(&Command::new("nproc").only_reading())?.checked()?.stdout.text().parse()?)
}
