use serde::{Deserialize, Serialize};
use zester_host::files::Attributes;
use zester_host::process::{Command, split_words};
use zester_host::undo::Setting;
use zester_host::{Host, facts};
use zester_kit::edit::{TextFile, close_last_line, require_one_line};
use zester_state::Function;
use zester_state::prelude::*;

const MACHINE_INFO: &str = "/etc/machine-info";
const PRETTY_NAME: &str = "PRETTY_HOSTNAME=";
const LONGEST_NAME: usize = 64;

fn rewrite(host: Writer, path: &str, edit: impl FnOnce(&str) -> String) -> Result<()> {
    let file = TextFile::read(&host, path)?;
    file.edit(&edit(&file.text))?.map_or(Ok(()), |edit| edit.write(host, Attributes::default()))
}

/// The host's description in `/etc/machine-info`, or false.
#[function("system.get_computer_desc")]
fn get_computer_desc(cx: &Context) -> Result<Value> {
    let text = TextFile::read(&cx.host, MACHINE_INFO)?.text;
    let Some(value) = text.lines().rev().find_map(|line| line.trim().strip_prefix(PRETTY_NAME)) else {
        return Ok(false.into());
    };
    Ok(split_words(value)?.join(" ").replace("\\$", "$").replace("\\`", "`").into())
}

/// Sets the host's description.
#[function("system.set_computer_desc")]
fn set_computer_desc(cx: &Scope, desc: String) -> Result<bool> {
    require_one_line("The description", &desc)?;
    // Shell scripts read this file too.
    let escaped = |letter| "\"\\$`".contains(letter).then_some('\\').into_iter().chain([letter]);
    let line = format!("{PRETTY_NAME}\"{}\"\n", desc.chars().flat_map(escaped).collect::<String>());
    rewrite(cx.writer()?, MACHINE_INFO, |text| {
        let mut others: String = text.split_inclusive('\n').filter(|it| !it.trim().starts_with(PRETTY_NAME)).collect();
        close_last_line(&mut others);
        others + &line
    })?;
    Ok(true)
}

/// The running kernel's name for the host.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostName;

impl Setting for HostName {
    const KIND: &'static str = "host_name";

    type Value = String;

    fn subject(&self) -> String {
        "the host's name".into()
    }

    fn shown(name: &String) -> String {
        name.clone()
    }

    fn read(&self, _: &Host) -> zester_host::Result<String> {
        Ok(facts::host_name())
    }

    fn write(&self, host: Writer, _: &String, name: &String) -> zester_host::Result<()> {
        host.run(&Command::new("hostname").args(["--", name]))?.checked().map(drop)
    }
}

/// The host's name.
#[function("system.get_computer_name")]
fn get_computer_name(_: &Context) -> Result<String> {
    Ok(facts::host_name())
}

/// Renames the host: now, in `/etc/hostname`, and where `/etc/hosts` has the old name for itself.
#[function("system.set_computer_name")]
fn set_computer_name(cx: &Scope, hostname: String) -> Result<bool> {
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    if hostname.len() > LONGEST_NAME || !hostname.split('.').all(is_label) {
        fail!("A host's name has up to {LONGEST_NAME} letters, digits and hyphens, with single dots between its parts");
    }
    let (host, old) = (cx.writer()?, facts::host_name());
    host.set(&HostName, hostname.clone())?;
    rewrite(host, "/etc/hostname", |_| format!("{hostname}\n"))?;
    let renamed = |piece: &str| match piece.trim_end() {
        name if name == old && !old.starts_with("localhost") => piece.replacen(name, &hostname, 1),
        _ => piece.to_owned(),
    };
    rewrite(host, "/etc/hosts", |text| text.split_inclusive(char::is_whitespace).map(renamed).collect())?;
    Ok(true)
}

pub const MOD_HOSTNAME: Function = Function { name: "network.mod_hostname", ..SET_COMPUTER_NAME };
