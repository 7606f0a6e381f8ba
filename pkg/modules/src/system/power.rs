//! Each gives what its program said. The host may go down before the answer has been sent.

use zester_host::process::Command;
use zester_state::prelude::*;

fn run(cx: &Scope, program: &str, arguments: &[&str]) -> Result<String> {
    let (host, line) = (cx.writer()?, [&[program], arguments].concat().join(" "));
    host.not_revertible(format!("`{line}`"))?;
    Ok(host.run(&Command { merge_stderr: true, ..Command::new(program).args(arguments) })?.checked()?.stdout.text())
}

/// When, as `shutdown` takes it.
struct When(String);

impl FromArg for When {
    fn expected() -> String {
        "a number of minutes, now, or a time such as '23:30'".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value)?;
        let is_time =
            text.split_once(':').is_some_and(|(hour, minute)| [hour, minute].iter().all(|it| it.parse::<u8>().is_ok()));
        let minutes = text.parse::<u32>().ok().map(|minutes| format!("+{minutes}"));
        minutes.or((is_time || text == "now").then_some(text)).map(Self)
    }
}

/// Reboots the host, now or later.
#[function("system.reboot")]
fn reboot(cx: &Scope, #[param(default = "now")] at_time: When) -> Result<String> {
    run(cx, "shutdown", &["-r", &at_time.0])
}

/// Shuts the host down, now or later.
#[function("system.shutdown")]
fn shutdown(cx: &Scope, #[param(default = "now")] at_time: When) -> Result<String> {
    run(cx, "shutdown", &["-h", &at_time.0])
}

/// Halts the host.
#[function("system.halt")]
fn halt(cx: &Scope) -> Result<String> {
    run(cx, "halt", &[])
}

/// Switches the host off.
#[function("system.poweroff")]
fn poweroff(cx: &Scope) -> Result<String> {
    run(cx, "poweroff", &[])
}

/// Changes the run level.
#[function("system.init")]
fn init(cx: &Scope, runlevel: String) -> Result<String> {
    if runlevel.len() != 1 || !"0123456SsQqUu".contains(&runlevel) {
        fail!("A run level is a digit up to 6, or S, Q or U");
    }
    run(cx, "init", &[&runlevel])
}
