use std::path::{Path, PathBuf};

use zester_host::files::Content;
use zester_host::process::Command;
use zester_state::prelude::*;

use super::apt_entry::Entry;
use super::keys::Key;
use super::ppa::{self, Ppa};
use super::{FileChange, apt_files, mode, uses_apt, uses_zypper, yum_files};
use crate::pkg::{Packages, Tuning};
use zester_kit::arguments::Several;

const UNSUPPORTED: [&str; 5] = ["copr", "ppa_auth", "consolidate", "basedir", "root"];
/// Salt's arguments on zypper, and what its files call them.
const ZYPPER_NAMES: [(&str, &str); 2] = [("url", "baseurl"), ("cache", "keeppackages")];
const IMPORTS_KEY: &str = "gpgautoimport";
/// dnf takes a repository's packages from only one of these.
const LINKS: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];
/// Trees give these to apt and dnf alike.
const ONLY_FOR_OTHERS: &str = "baseurl mirrorlist metalink gpgcheck gpgkey repo_gpgcheck gpgautoimport autorefresh \
    priority failovermethod sslverify sslcacert";

/// Adds a repository, or changes its settings.
#[derive(Params)]
pub struct Managed {
    /// apt: the whole line, such as `deb URI suite main`. dnf and zypper: the repository's id.
    name: String,
    /// dnf and zypper: the repository's `name`.
    humanname: Option<String>,
    /// Whether the repository is used.
    enabled: Option<bool>,
    /// The opposite of `enabled`.
    disabled: Option<bool>,
    /// Comments to keep with the repository.
    #[param(default)]
    comments: Vec<String>,
    /// apt: the file for a new source. One that ends in `.sources` is in the deb822 format.
    file: Option<PathBuf>,
    /// apt: remove every other source from `file`.
    #[param(default)]
    clean_file: bool,
    /// apt: an Ubuntu PPA, as `owner/name`, in place of a line.
    ppa: Option<String>,
    /// apt: the suite, in place of the line's.
    dist: Option<String>,
    /// apt: the components, in place of the line's.
    comps: Option<Several<String>>,
    /// apt: the architectures, in place of the line's.
    architectures: Option<Several<String>>,
    /// apt: the file of the key that signs it, in place of the line's.
    signedby: Option<String>,
    /// apt: use it without checking signatures.
    trusted: Option<bool>,
    #[param(flatten)]
    key: Key,
    /// apt: refresh the lists of packages after a change, which is the default. zypper: its setting `autorefresh`.
    #[param(alias = "refresh_db")]
    refresh: Option<bool>,
    /// Accepted, since zester never needs `apt-key`.
    #[param(name = "aptkey")]
    _aptkey: Option<bool>,
    /// dnf and zypper: any other setting of the repository, such as `baseurl` or `gpgcheck`. An empty one is removed.
    /// On zypper, `gpgautoimport` trusts the key of a repository that is added or changed.
    #[param(rest)]
    settings: Dict,
}

pub struct Change {
    files: Vec<FileChange>,
    key_file: Option<PathBuf>,
    changes: Dict,
}

impl Managed {
    fn repo(&self) -> String {
        // Go Zester has a label in `name`, and the line in `baseurl`.
        let line = self.settings.get("baseurl").map(|line| line.to_string()).filter(|line| line.starts_with("deb"));
        ppa::repo_name(line.as_deref().unwrap_or(&self.name), self.ppa.as_deref())
    }

    fn is_enabled(&self) -> Option<bool> {
        self.enabled.or(self.disabled.map(|disabled| !disabled))
    }

    fn entry(&self) -> Result<Entry> {
        let mut entry = ppa::entry_named(&self.repo())?;
        entry.disabled = self.is_enabled().map_or(entry.disabled, |enabled| !enabled);
        entry.suite = self.dist.clone().unwrap_or(entry.suite);
        entry.components = self.comps.clone().map_or(entry.components, |comps| comps.0);
        let architectures = self.architectures.as_ref().map(|list| list.0.join(","));
        let trusted = self.trusted.filter(|trusted| *trusted).map(|_| "yes".to_owned());
        for (name, value) in [("arch", architectures), ("signed-by", self.signedby.clone()), ("trusted", trusted)] {
            value.into_iter().filter(|value| !value.is_empty()).for_each(|value| entry.set_option(name, value));
        }
        if !self.comments.is_empty() {
            entry.comment = self.comments.join(" ").trim().to_owned();
        }
        if Entry::from_line(&entry.line()).as_ref() != Some(&entry) || entry.line().contains('\n') {
            fail!("the arguments do not make up one valid line for apt");
        }
        Ok(entry)
    }

    fn apt_change(&self, cx: &Context) -> Result<Change> {
        for key in self.settings.keys().filter(|key| !ONLY_FOR_OTHERS.split_whitespace().any(|known| *key == known)) {
            cx.warn(format!("'{key}' is not an argument of pkgrepo.managed on apt and has no effect."));
        }
        let (wanted, ppa) = (self.entry()?, Ppa::named(&self.repo())?);
        let home = self.file.clone().or(ppa.as_ref().map(Ppa::file)).unwrap_or_else(|| apt_files::MAIN_LIST.into());
        let files = apt_files::read_all(cx, Some(&home))?;
        let overlapping = files.iter().flat_map(|file| file.entries().map(move |entry| (file, entry)));
        let overlapping = overlapping.filter(|(_, entry)| entry.overlaps(&wanted));
        let found = overlapping.min_by_key(|(file, entry)| (!file.has(entry, &wanted), entry.disabled));
        let holds = found.is_some_and(|(file, entry)| file.has(entry, &wanted));
        cx.note("source", !holds, || (found.map(|(_, entry)| entry.line()).into(), wanted.line().into()));

        let mut change = Change { files: Vec::new(), key_file: None, changes: Dict::new() };
        let owner = found.map_or(&*home, |(file, _)| file.path());
        for file in &files {
            let is_wanted_entry = |entry: &Entry| found.is_some_and(|(_, found)| std::ptr::eq(found, entry));
            let is_owner = file.path() == owner;
            if self.clean_file && file.path() == home {
                let has_others = file.entries().any(|entry| !entry.disabled && !is_wanted_entry(entry));
                if cx.differs("other sources in the file", has_others, false) || (is_owner && !holds) {
                    change.files.extend(file.replace_all(is_owner.then_some(&wanted))?);
                }
            } else if is_owner && !holds {
                let replace = |entry: &Entry| Some(if is_wanted_entry(entry) { &wanted } else { entry }.clone());
                change.files.extend(file.change(replace, found.is_none().then_some(&wanted))?);
            }
        }
        let key_file = self.key.destination(&wanted, ppa.is_some())?;
        let is_missing = |path: &Path| wanted.option("signed-by").is_some() && cx.differs("key", path.exists(), true);
        change.key_file = key_file.filter(|path| is_missing(path) || !holds);
        if !change.files.is_empty() || change.key_file.is_some() {
            change.changes = found
                .map(|(_, old)| differences(&old.describe(owner), &wanted.describe(owner)))
                .filter(|_| !holds)
                .unwrap_or_default();
        }
        Ok(change)
    }

    fn yum_settings(&self, is_zypper: bool) -> Result<Vec<(String, Option<String>)>> {
        let text = |value: &Value| match value {
            Value::Bool(flag) => u8::from(*flag).to_string(),
            Value::None => String::new(),
            _ => value
                .to_vec()
                .unwrap_or(vec![value.clone()])
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        };
        let given = self.settings.shallow_copy();
        if is_zypper {
            given.remove(IMPORTS_KEY);
            given.extend(self.refresh.map(|refreshes| ("autorefresh".into(), refreshes.into())));
            for (argument, setting) in ZYPPER_NAMES {
                given.extend(given.remove(argument).map(|value| (setting.into(), value)));
            }
        }
        let mut settings: Vec<_> = given.iter().map(|(key, value)| (key.to_string(), text(&value))).collect();
        let links: Vec<_> = LINKS.into_iter().filter(|link| given.get(link).is_some_and(|it| it.is_true())).collect();
        match links[..] {
            [] => {}
            [link] => settings
                .extend(LINKS.iter().filter(|other| **other != link).map(|other| (other.to_string(), String::new()))),
            _ => fail!("One and only one of {} can be used", LINKS.join(", ")),
        }
        let name = self.humanname.clone().or_else(|| (!is_zypper).then(|| self.name.clone()));
        settings.extend(name.map(|name| ("name".into(), name)));
        settings.push(("enabled".into(), text(&self.is_enabled().unwrap_or(true).into())));
        Ok(settings
            .into_iter()
            .map(|(key, value)| (key, Some(value.trim().to_owned()).filter(|it| !it.is_empty())))
            .collect())
    }

    fn yum_change(&self, cx: &Context) -> Result<Change> {
        let (id, file) = (&self.name, yum_files::file_of(cx, &self.name)?);
        let (mut settings, changes) = (self.yum_settings(uses_zypper(cx)?)?, Dict::new());
        let is_link = |(key, value): &(String, Option<String>)| LINKS.contains(&key.as_str()) && value.is_some();
        if !file.has(id) && !settings.iter().any(is_link) {
            fail!("The repo does not exist and needs to be created, but none of {} was given", LINKS.join(", "));
        }
        settings.retain(|(key, new)| {
            let old = file.setting(id, key);
            let meaning =
                |value: Option<&str>| value.map(|it| bool::from_arg(&it.into()).map_or(it.into(), Value::from));
            let default = (key == "enabled" && file.has(id)).then_some("1");
            let differs = meaning(old.as_deref().or(default)) != meaning(new.as_deref());
            let [old, new] = [&old, new].map(|value| {
                Value::from(value.as_deref().map(|it| if key.contains("password") { "(hidden)" } else { it }))
            });
            cx.note(key, differs, || (old.clone(), new.clone()));
            changes
                .extend((differs && file.has(id)).then(|| (key.into(), dict! { "old" => old, "new" => new }.into())));
            differs
        });
        Ok(Change { files: Vec::from_iter(file.set(id, &settings, &self.comments)?), key_file: None, changes })
    }

    fn write(&self, change: &Change, key: Option<(&PathBuf, Vec<u8>)>, host: Writer) -> Result<()> {
        if let Some((path, key)) = key {
            host.make_parents(path, mode(0o755))?;
            host.write(path, Content::Bytes(&key), mode(0o644))?;
        }
        change.files.iter().try_for_each(|file| file.make(host))
    }
}

fn differences(old: &Dict, new: &Dict) -> Dict {
    let sides = new.iter().map(|(key, new)| (key.clone(), old.lookup(&key).unwrap_or_default(), new));
    sides
        .filter(|(_, old, new)| old != new)
        .map(|(key, old, new)| (key, dict! { "old" => old, "new" => new }))
        .collect()
}

impl State for Managed {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let name = &self.name;
        if let Some(argument) = UNSUPPORTED.iter().find(|it| self.settings.get(it).is_some_and(|it| it.is_true())) {
            return Err(Error::public(format_args!(
                "zester does not support the argument '{argument}' of pkgrepo.managed"
            )));
        }
        if self.enabled.is_some() && self.disabled.is_some() {
            fail!("Only one of enabled/disabled is allowed");
        }
        zester_kit::edit::require_one_line("The name", name.trim())?;
        let change = if uses_apt(cx)? { self.apt_change(cx) } else { self.yum_change(cx) };
        let change = change.map_err(|error| error.context(format!("Failed to configure repo '{name}'")))?;
        if change.files.is_empty() && change.key_file.is_none() {
            return Ok(Check::holds(format!("Package repo '{name}' already configured")));
        }
        if change.changes.is_empty() {
            change.changes.insert("repo", if uses_apt(cx)? { self.repo() } else { name.clone() });
        }
        let changes = change.changes.clone();
        let effects: Vec<_> =
            change.files.iter().map(FileChange::effect).chain(change.key_file.clone().map(Effect::Entry)).collect();
        Ok(Check::differs(change, format!("Package repo '{name}' would be configured."), changes).foreseeing(effects))
    }

    fn apply(&self, change: Change, cx: &Context, host: Writer) -> Result<Report> {
        let failed = |error: Error| error.context(format!("Failed to configure repo '{}'", self.name));
        let fetch = |path| self.key.content(cx, path, Ppa::named(&self.repo())?.as_ref());
        let key = change.key_file.as_deref().map(fetch).transpose().map_err(failed)?;
        self.write(&change, change.key_file.as_ref().zip(key), host).map_err(failed)?;
        if uses_zypper(cx)?
            && self.settings.get(IMPORTS_KEY).is_some_and(|it| it.is_true())
            && self.is_enabled() != Some(false)
        {
            host.not_revertible(format!("any signing key that rpm got for the repository {}", self.name))?;
            let import = Command::new("zypper").args(["--non-interactive", "--gpg-auto-import-keys", "refresh", "--"]);
            let imported = host.run(&import.arg(&self.name)).and_then(|output| output.checked());
            imported.map_err(|error| failed(error.into()).with_changes(change.changes.clone()))?;
        } else if self.refresh != Some(false) && uses_apt(cx)? {
            let refreshed = Packages::new(cx, &Tuning::default())?.refresh_now();
            refreshed.map_err(|error| failed(error).with_changes(change.changes.clone()))?;
        }
        Ok(Report::new(format!("Configured package repo '{}'", self.name), change.changes))
    }
}
