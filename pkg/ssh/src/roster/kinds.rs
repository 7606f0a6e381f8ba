//! Reading each kind of roster.

use std::path::{Path, PathBuf};

use zester_config::{MAX_FILE, MasterSettings};
use zester_pattern::glob;
use zester_value::{Value, dict, file, text};

use super::Entry;
use crate::settings::{get, own_path};
use crate::{Error, Result, at};

type Entries = Vec<(String, Entry)>;
type Reader = fn(&Path, &MasterSettings) -> Result<Entries>;

/// A roster that is not in its usual place is empty. One that the settings name has to exist.
pub(super) fn read(kind: &str, settings: &MasterSettings) -> Result<(PathBuf, Entries)> {
    let (setting, usual, reader): (_, _, Reader) = match kind {
        "flat" => ("roster_file", beside_settings(settings, "roster"), flat),
        "dir" => ("roster_dir", beside_settings(settings, "roster.d"), dir),
        "sshconfig" => ("ssh_config_file", own_path("~/.ssh/config".into()), ssh_config),
        "sshknownhosts" => ("ssh_known_hosts_file", own_path("~/.ssh/known_hosts".into()), known_hosts),
        _ => {
            let refusal =
                format!("the roster `{kind}` is not supported: there are flat, dir, sshconfig and sshknownhosts");
            return Err(Error::Invalid(refusal));
        }
    };
    match get(&settings.raw, setting)?.map(own_path) {
        None if !usual.exists() => Ok((usual, Vec::new())),
        named => {
            let path = named.unwrap_or(usual);
            reader(&path, settings).map(|entries| (path, entries))
        }
    }
}

/// A site that has used only salt-ssh may have its roster in `/etc/salt`, and no master's file there.
fn beside_settings(settings: &MasterSettings, name: &str) -> PathBuf {
    let [own, salts] = [settings.config_dir.as_path(), Path::new("/etc/salt")].map(|folder| folder.join(name));
    if settings.config_dir == Path::new("/etc/zester") && !own.exists() && salts.exists() { salts } else { own }
}

fn text_of(path: &Path) -> Result<String> {
    let bytes = file::read(path, MAX_FILE).map_err(at(path))?;
    text::decode(&bytes).map(str::to_owned).map_err(|error| invalid(path, error.discreet()))
}

fn invalid(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{}: {cause}", path.display()))
}

fn flat(path: &Path, settings: &MasterSettings) -> Result<Entries> {
    let name = path.display().to_string();
    let document = zester_engine::render_on_master(settings, &name, &text_of(path)?);
    let document = document.map_err(|error| Error::Invalid(format!("cannot read the roster: {error}")))?;
    let entry = |(id, value): (Value, Value)| {
        let place = document.line_of(&[&id]).map_or(name.clone(), |line| format!("{name}, line {line}"));
        (id.to_string(), Entry { place, value })
    };
    match &document.value {
        Value::Dict(hosts) => Ok(hosts.iter().map(entry).collect()),
        Value::None => Ok(Vec::new()),
        other => Err(invalid(path, format!("expected a mapping of ids to hosts, found {}", other.kind()))),
    }
}

fn dir(folder: &Path, settings: &MasterSettings) -> Result<Entries> {
    let (domain, mut entries) = (get::<String>(&settings.raw, "roster_domain")?, Vec::new());
    for file in std::fs::read_dir(folder).map_err(at(folder))? {
        let file = file.map_err(at(folder))?;
        let (id, place) = (file.file_name().to_string_lossy().into_owned(), file.path().display().to_string());
        if id.starts_with('.') {
            continue;
        }
        let document = zester_engine::render_on_master(settings, &place, &text_of(&file.path())?);
        let value = document.map_err(|error| Error::Invalid(format!("cannot read the roster: {error}")))?.value;
        let value = if value.is_none() { dict! {}.into() } else { value };
        if let (Some(keys), Some(domain)) = (value.as_dict().filter(|keys| !keys.contains("host")), &domain) {
            keys.insert("host", format!("{id}.{domain}"));
        }
        entries.push((id, Entry { place, value }));
    }
    Ok(entries)
}

/// Only the names: ssh itself applies the rest of its file.
fn ssh_config(path: &Path, _: &MasterSettings) -> Result<Entries> {
    let text = text_of(path)?;
    let names = text.lines().flat_map(|line| {
        let mut words = line.split('#').next().unwrap_or(line).split([' ', '\t', '=']).filter(|word| !word.is_empty());
        words.next().is_some_and(|first| first.eq_ignore_ascii_case("host")).then_some(words).into_iter().flatten()
    });
    let entry =
        |name: &str| Entry { place: path.display().to_string(), value: dict! { "host" => name, "user" => () }.into() };
    let names = names.map(|name| name.trim_matches('"')).filter(|name| is_one_host(name));
    Ok(names.map(|name| (name.to_owned(), entry(name))).collect())
}

fn known_hosts(path: &Path, _: &MasterSettings) -> Result<Entries> {
    let text = text_of(path)?;
    let lists = text.lines().filter_map(|line| line.split_whitespace().next());
    let entry = |name: &str| {
        let (address, port) = name.strip_prefix('[').and_then(|it| it.split_once("]:")).unwrap_or((name, "22"));
        let value = dict! { "host" => address, "port" => port }.into();
        is_one_host(address).then(|| (name.to_owned(), Entry { place: path.display().to_string(), value }))
    };
    Ok(lists
        .filter(|list| !list.starts_with(['#', '|', '@']))
        .flat_map(|list| list.split(','))
        .filter_map(entry)
        .collect())
}

fn is_one_host(name: &str) -> bool {
    !name.starts_with('!') && !glob::has_wildcard(name)
}
