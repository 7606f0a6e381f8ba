//! Which hosts there are, and which of them a target names.

mod kinds;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use zester_config::MasterSettings;
use zester_target::{DELIMITER, Kind, Subject, Target};
use zester_value::{Dict, Value, dict, yaml};

use crate::settings::get;
use crate::{Error, Host, Result, at};

pub struct Roster {
    /// The file or folder that it is read from, which may not exist.
    pub path: PathBuf,
    is_flat: bool,
    entries: BTreeMap<String, Entry>,
    defaults: Dict,
    nodegroups: Dict,
}

struct Entry {
    /// Its file, and the line if that is known.
    place: String,
    /// A mapping, or only the address.
    value: Value,
}

/// A target, and its `tgt_type`.
pub struct Selector<'a> {
    pub expression: &'a Value,
    pub kind: &'a str,
}

impl Roster {
    /// On a [large stack](zester_engine::on_large_stack), since it may be a template.
    pub fn load(settings: &MasterSettings) -> Result<Self> {
        let kind = get(&settings.raw, "roster")?.unwrap_or_else(|| "flat".to_owned());
        let (path, entries) = kinds::read(&kind, settings)?;
        Ok(Self {
            path,
            is_flat: kind == "flat",
            entries: entries.into_iter().collect(),
            defaults: get(&settings.raw, "roster_defaults")?.unwrap_or_default(),
            nodegroups: get(&settings.raw, "ssh_list_nodegroups")?.unwrap_or_default(),
        })
    }

    /// Each id with its address.
    pub fn addresses(&self) -> Dict {
        let address =
            |id: &String| self.keys_of(id).ok().and_then(|keys| keys.get("host")).unwrap_or_else(|| id.into());
        self.entries.keys().map(|id| (id, address(id))).collect()
    }

    pub fn has(&self, id: &str) -> bool {
        self.entries.contains_key(id)
    }

    /// The ids that match. One that a list names and the roster lacks is among them, so that it fails by name.
    pub fn select(&self, selector: &Selector) -> Result<Vec<String>> {
        let target = selector.target(&self.nodegroups)?;
        let nothing = Dict::new();
        let is_match = |id: &&str| target.matches(&Subject { id, grains: &nothing, pillar: &nothing });
        let lacking = target.listed_ids().into_iter().filter(|id| !self.has(id));
        Ok(self.entries.keys().map(String::as_str).filter(is_match).chain(lacking).map(str::to_owned).collect())
    }

    /// For a glob that is `host` or `user@host`: makes that host an entry, or gives its entry that user. Gives its id.
    pub fn admit(&mut self, typed: &str) -> Option<String> {
        let (user, id) = match typed.rsplit_once('@') {
            Some((user, id)) if !self.has(typed) => (Some(user), id),
            _ => (None, typed),
        };
        let bracketed = id.strip_prefix('[').and_then(|id| id.strip_suffix(']'));
        let id = bracketed.filter(|address| address.contains(':')).unwrap_or(id);
        if id.is_empty() || zester_pattern::glob::has_wildcard(id) {
            return None;
        }
        let new = || Entry { place: "the target".into(), value: id.into() };
        let entry = self.entries.entry(id.into()).or_insert_with(new);
        if let (Some(user), Some(keys)) = (user, entry.keys()) {
            keys.insert("user", user);
            entry.value = keys.into();
        }
        Some(id.into())
    }

    pub fn host(&self, id: &str, settings: &MasterSettings) -> Result<Host> {
        let host = self.keys_of(id).and_then(|keys| Host::new(id, &keys, settings));
        match self.entries.get(id) {
            Some(entry) => host.map_err(|error| Error::Invalid(format!("{}: {error}", entry.place))),
            None => host,
        }
    }

    fn keys_of(&self, id: &str) -> Result<Dict> {
        let lacking = || Error::Invalid(format!("the roster {} has no such host", self.path.display()));
        let own = self.entries.get(id).ok_or_else(lacking)?.keys();
        let own = own.ok_or_else(|| Error::Invalid("an entry must be an address, or a mapping with `host`".into()))?;
        Ok(self.defaults.iter().chain(own.iter()).collect())
    }

    /// Appends a host that was admitted to the file. Its password is never written.
    pub fn record(&self, host: &Host) -> Result<()> {
        if !self.is_flat {
            return Err(Error::Invalid("--update-roster works only with the flat roster".into()));
        }
        let keys = dict! { "host" => &host.address, "user" => host.user.clone() };
        keys.extend(host.port.map(|port| ("port".into(), port.into())));
        let text = yaml::dump(&dict! { &host.id => keys }.into(), &yaml::DumpOptions::block());
        let text = text.map_err(|error| Error::Invalid(error.to_string()))?;
        self.path.parent().map(std::fs::create_dir_all).transpose().map_err(at(&self.path))?;
        let file = File::options().append(true).create(true).mode(0o600).open(&self.path);
        let text = format!("\n# Added by zester-ssh --update-roster\n{text}");
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(at(&self.path))
    }
}

impl Entry {
    fn keys(&self) -> Option<Dict> {
        match &self.value {
            Value::Str(_) => Some(dict! { "host" => &self.value }),
            value => value.as_dict().map(Dict::shallow_copy),
        }
    }
}

impl Selector<'_> {
    fn target(&self, nodegroups: &Dict) -> Result<Target> {
        let (expression, kind) = match self.kind {
            "glob" => (self.expression.clone(), Kind::Glob),
            "pcre" => (self.expression.clone(), Kind::Pcre),
            "list" => (self.expression.clone(), Kind::List),
            "nodegroup" => {
                let unknown = || Error::Invalid(format!("`ssh_list_nodegroups` has no group {}", self.expression));
                (nodegroups.lookup(self.expression).ok_or_else(unknown)?, Kind::List)
            }
            other => {
                let refusal = format!("a roster has no {other} targets: use a glob, -E, -L or -N");
                return Err(Error::Invalid(refusal));
            }
        };
        Ok(Target::from_value(&expression, kind, &Dict::new(), DELIMITER)?)
    }
}
