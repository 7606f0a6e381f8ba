//! Running `firewall-cmd`, with the undo of what it changes.

use serde::{Deserialize, Serialize};
use zester_host::process::{Command, Exit, Output};
use zester_host::undo::Setting;
use zester_host::{Error, Host, Result, Writer};

use super::items::{Description, List, descriptions};

const FOLDER: &str = "/etc/firewalld";
/// A firewalld that is not running reads its files when it starts.
const RELOAD: &str = "! firewall-cmd --quiet --state || firewall-cmd --reload";
const DBUS_ERROR: i32 = 36;
const INVALID_SERVICE: i32 = 101;
const INVALID_ZONE: i32 = 112;
const NOT_RUNNING: i32 = 252;

/// Whether firewalld is not installed, or it or its bus is not running.
pub fn is_unreachable(error: &Error) -> bool {
    error.is_not_found() || matches!(error, Error::Tool { exit: Exit::Code(DBUS_ERROR | NOT_RUNNING), .. })
}

fn command(arguments: &[impl AsRef<str>]) -> Command {
    Command::new("firewall-cmd").args(arguments.iter().map(AsRef::as_ref))
}

/// Given several items, it only warns of those that it refuses.
fn accepted(output: Output) -> Result<String> {
    let (output, harmless) = (output.checked()?, ["ALREADY_ENABLED", "NOT_ENABLED", "ALREADY_SET"]);
    let is_refusal = |line: &&str| line.starts_with("Warning: ") && !harmless.iter().any(|it| line.contains(it));
    match output.stderr.text().lines().find(is_refusal) {
        Some(refusal) => Err(Error::Tool { program: output.program, exit: output.exit, output: refusal.into() }),
        None => Ok(output.stdout.text()),
    }
}

pub fn ask(host: &Host, arguments: &[impl AsRef<str>]) -> Result<String> {
    Ok(host.ask(&command(arguments).only_reading())?.checked()?.stdout.text())
}

/// It records nothing.
pub fn run(host: Writer, arguments: &[impl AsRef<str>]) -> Result<String> {
    accepted(host.run(&command(arguments))?)
}

/// `None` if there is no such zone or service.
pub fn describe(host: &Host, arguments: &[impl AsRef<str>]) -> Result<Option<Description>> {
    let output = host.ask(&command(arguments).only_reading())?;
    if [INVALID_SERVICE, INVALID_ZONE].contains(&output.retcode()) {
        return Ok(None);
    }
    Ok(descriptions(&output.checked()?.stdout.text()).pop())
}

/// Journals a change to the permanent configuration. A revert puts back its files, with all in its order, and reloads.
pub fn permanently<T>(host: Writer, change: impl FnOnce() -> Result<T>) -> Result<T> {
    host.guarding_then(&[FOLDER], Command::shell("/bin/sh", RELOAD), "firewall-cmd --reload", change)
}

/// One list of a zone in the running firewall.
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub zone: String,
    pub list: List,
}

impl Setting for Running {
    const KIND: &'static str = "firewalld_runtime";

    type Value = Vec<String>;

    fn subject(&self) -> String {
        format!("the running {} list of firewalld's zone {}", self.list.word(), self.zone)
    }

    fn shown(items: &Vec<String>) -> String {
        format!("{items:?}")
    }

    fn read(&self, host: &Host) -> Result<Vec<String>> {
        let described = describe(host, &[&format!("--zone={}", self.zone), "--list-all"])?;
        let mut items = described.map(|described| self.list.within(&described)).unwrap_or_default();
        items.sort();
        Ok(items)
    }

    fn write(&self, host: Writer, now: &Vec<String>, wanted: &Vec<String>) -> Result<()> {
        for (verb, items, others) in [("remove", now, wanted), ("add", wanted, now)] {
            for item in items.iter().filter(|item| !others.contains(item)) {
                run(host, &[format!("--zone={}", self.zone), self.list.flag(verb, item)])?;
            }
        }
        Ok(())
    }
}
