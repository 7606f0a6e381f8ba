//! The policy's store, which `semanage`, `semodule` and `setsebool -P` change.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zester_host::Host;
use zester_host::process::{Command, Output, which};
use zester_kit::edit::TextFile;
use zester_state::Mode;
use zester_state::prelude::*;

pub const CONFIG: &str = "/etc/selinux/config";
pub const KERNEL: &str = "/sys/fs/selinux";

/// What an administrator has added to the distribution's policy. All else in the store is built from it.
const LOCAL: [&str; 5] = ["booleans.local", "file_contexts.local", "ports.local", "modules/400", "modules/disabled"];
/// A rebuild leaves these behind when the store no longer has them.
const INSTALLED: [&str; 2] = ["contexts/files/file_contexts.local", "contexts/files/file_contexts.local.bin"];

pub fn configured(file: &TextFile, name: &str) -> Option<String> {
    let value = |line: &str| Some(line.trim().strip_prefix(name)?.strip_prefix('=')?.trim().to_owned());
    file.text.lines().find_map(value)
}

fn local_files(host: &Host) -> Result<Vec<PathBuf>> {
    let policy = configured(&TextFile::read(host, CONFIG)?, "SELINUXTYPE").unwrap_or_else(|| "targeted".into());
    let [usual, installed] = ["/var/lib/selinux", "/etc/selinux"].map(|root| Path::new(root).join(&policy));
    let Some(store) = [&usual, &installed].into_iter().map(|it| it.join("active")).find(|it| it.is_dir()) else {
        fail!("The store of the SELinux policy '{policy}' is in neither /var/lib/selinux nor /etc/selinux");
    };
    Ok(LOCAL.iter().map(|name| store.join(name)).chain(INSTALLED.iter().map(|name| installed.join(name))).collect())
}

/// Runs a command that changes the store. A revert puts back the local files, and rebuilds the policy.
pub fn change(host: Writer, command: &Command) -> Result<Output> {
    let rebuild = Command::new("semodule").arg("--build");
    Ok(host.guarding_then(&local_files(&host)?, rebuild, "semodule --build", || host.run(command)?.checked())?)
}

/// As Salt's functions report a command.
pub fn reported(output: &Output) -> Dict {
    let (stdout, stderr) = (output.stdout.text(), output.stderr.text());
    dict! { "pid" => output.pid, "retcode" => output.retcode(), "stdout" => stdout, "stderr" => stderr }
}

/// semanage takes a second to start.
#[derive(Default)]
struct Listings(RefCell<HashMap<Vec<&'static str>, String>>);

/// What a program lists. A preview takes a host that has yet to get it for one with an empty list.
pub fn listing(cx: &Context, program: &'static str, arguments: &[&'static str]) -> Result<String> {
    if is_yet_to_come(cx, program) {
        return Ok(String::new());
    }
    let (kept, key) = (cx.host.cached(|| Ok(Listings::default()))?, [&[program], arguments].concat());
    if let Some(text) = kept.0.borrow().get(&key) {
        return Ok(text.clone());
    }
    let text = cx.host.ask(&Command::new(program).args(arguments).only_reading())?.checked()?.stdout.text();
    kept.0.borrow_mut().insert(key, text.clone());
    Ok(text)
}

pub fn is_yet_to_come(cx: &Context, program: &str) -> bool {
    let is_missing = cx.mode() == Mode::Test && which(program).is_none();
    is_missing.then(|| cx.warn(format!("This fails unless {program} is installed by then"))).is_some()
}

/// A command for the store, with what to report once it has run.
pub struct Step(pub Command, pub Report);

impl Step {
    pub fn proposed(command: Command, preview: String, done: String, changes: Dict) -> Result<Check<Self>> {
        Ok(Check::differs(Self(command, Report::new(done, changes.clone())), preview, changes))
    }

    pub fn perform(self, host: Writer) -> Result<Report> {
        change(host, &self.0).map(|_| self.1)
    }
}
