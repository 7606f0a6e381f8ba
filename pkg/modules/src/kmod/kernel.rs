//! The modules that the running kernel has, and those that it could load.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zester_host::process::Command;
use zester_host::undo::Setting;
use zester_host::{Host, Result, Writer};
use zester_state::FromArg;
use zester_value::Value;

/// The kernel writes `_` wherever a file's name has `-`.
pub fn plain(name: &str) -> String {
    name.replace('-', "_")
}

fn name_of_file(path: &Path) -> Option<String> {
    Some(plain(path.file_name()?.to_str()?.split_once(".ko")?.0))
}

fn folder() -> PathBuf {
    Path::new("/lib/modules").join(&*rustix::system::uname().release().to_string_lossy())
}

/// The lines of `lsmod`, in words.
pub fn table(host: &Host) -> Result<Vec<Vec<String>>> {
    let listing = host.ask(&Command::new("lsmod").only_reading())?.checked()?.stdout.text();
    Ok(listing.lines().skip(1).map(|line| line.split_whitespace().map(str::to_owned).collect()).collect())
}

pub fn loaded(host: &Host) -> Result<BTreeSet<String>> {
    Ok(table(host)?.into_iter().filter_map(|words| words.into_iter().next()).collect())
}

pub fn built_in(host: &Host) -> Result<BTreeSet<String>> {
    let list = host.read_if_present(folder().join("modules.builtin"))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&list).lines().filter_map(|line| name_of_file(line.as_ref())).collect())
}

pub fn available(host: &Host) -> Result<BTreeSet<String>> {
    let files = if folder().is_dir() { host.walk(folder())? } else { Vec::new() };
    Ok(files.iter().filter_map(|(path, _)| name_of_file(path)).chain(built_in(host)?).collect())
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Module {
    pub name: String,
    /// They may be secret, and a revert has no use for them.
    #[serde(skip)]
    pub parameters: Vec<String>,
}

impl FromArg for Module {
    fn expected() -> String {
        "a module's name, and perhaps its parameters".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value)?;
        let mut words = text.split_whitespace().map(str::to_owned);
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let name = words.next().filter(|name| !name.starts_with('-') && name.chars().all(is_allowed))?;
        Some(Self { name: plain(&name), parameters: words.collect() })
    }
}

impl Module {
    /// Gives the names of those that it loaded. What it needs is loaded first, so that each has its own undo.
    pub fn load(&self, host: Writer) -> Result<Vec<String>> {
        let (before, query) = (loaded(&host)?, Command::new("modprobe").args(["--show-depends", "--", &self.name]));
        let plan = host.ask(&query.only_reading())?.checked()?.stdout.text();
        let needed =
            plan.lines().filter_map(|line| name_of_file(line.strip_prefix("insmod ")?.split(' ').next()?.as_ref()));
        for name in needed.take_while(|name| *name != self.name) {
            host.set(&Self { name, parameters: Vec::new() }, true)?;
        }
        host.set(self, true)?;
        Ok(loaded(&host)?.difference(&before).cloned().collect())
    }
}

impl Setting for Module {
    const KIND: &'static str = "kernel_module";

    type Value = bool;

    fn subject(&self) -> String {
        format!("kernel module {}", self.name)
    }

    fn shown(is_loaded: &bool) -> String {
        if *is_loaded { "loaded" } else { "not loaded" }.into()
    }

    fn read(&self, host: &Host) -> Result<bool> {
        Ok(loaded(host)?.contains(&self.name))
    }

    fn write(&self, host: Writer, _: &bool, loads: &bool) -> Result<()> {
        let (program, parameters) = if *loads { ("modprobe", &self.parameters[..]) } else { ("rmmod", &[][..]) };
        host.run(&Command::new(program).args(["--", &self.name]).args(parameters))?.checked().map(drop)
    }
}
