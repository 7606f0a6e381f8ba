//! The two settings that functions change while the minion runs: `schedule` and `beacons`.
//!
//! A change is either saved among the settings, in the file that Salt uses, or kept beside them as unsaved.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use zester_value::{Dict, Value, dict, file, yaml};

use crate::files::Files;
use crate::{Error, MAX_FILE, MinionSettings, Role};

/// The first line of a file of unsaved changes. YAML follows, with `was` and `now` under each name.
const UNSAVED_FORMAT: &str = "zester unsaved 1\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Schedule,
    Beacons,
}

/// A table's entries, less the pillar's.
pub struct Entries {
    /// What all the files of settings give.
    pub configured: Dict,
    /// What the saved file has, or must have once it exists, since it then hides the main file's entries.
    pub saved: Dict,
    unsaved: Dict,
}

impl Table {
    pub const ALL: [Self; 2] = [Self::Schedule, Self::Beacons];

    /// The setting, and the pillar's key.
    pub fn name(self) -> &'static str {
        if self == Self::Schedule { "schedule" } else { "beacons" }
    }

    pub(crate) fn file_name(self) -> &'static str {
        if self == Self::Schedule { "_schedule.conf" } else { "beacons.conf" }
    }

    pub fn saved_path(self, settings: &MinionSettings) -> PathBuf {
        let include = settings.raw.get("default_include").map_or("minion.d/*.conf".into(), |it| it.to_string());
        settings.config_dir.join(include).with_file_name(self.file_name())
    }

    pub fn unsaved_path(self, settings: &MinionSettings) -> PathBuf {
        settings.state_dir.join("minion").join(format!("{}.unsaved", self.name()))
    }

    /// The table among `values`, which come from `place`.
    pub fn within(self, values: &Dict, place: &str) -> Result<Dict, Error> {
        match values.get(self.name()).filter(Value::is_true) {
            None => Ok(Dict::new()),
            Some(Value::Dict(entries)) => Ok(entries),
            Some(other) => Err(Error::Setting {
                place: place.into(),
                name: self.name().into(),
                problem: format!("must be a mapping, not {}", other.kind()),
            }),
        }
    }

    /// From the files as they are now.
    pub fn read(self, settings: &MinionSettings) -> Result<Entries, Error> {
        let folder = &settings.config_dir;
        let mut files =
            if folder.exists() { Files::load(Some(folder), Role::Minion)? } else { Files::given(Dict::new()) };
        let place = files.place_of(self.name());
        let configured = self.within(&files.values, &place)?;
        let (main, saved) = (files.read(&folder.join("minion"))?, files.read(&self.saved_path(settings))?);
        let is_mains = !saved.contains(self.name()) && main.get(self.name()) == files.values.get(self.name());
        let saved = self.within(if is_mains { &main } else { &saved }, &place)?;
        // A change lapses once someone edits the entry that it was made to.
        let stands = |(name, change): &(Value, Value)| change.get("was") == Some(configured.lookup(name).into());
        let unsaved = read_unsaved(&self.unsaved_path(settings))?.iter().filter(stands).collect();
        Ok(Entries { configured, saved, unsaved })
    }
}

fn read_unsaved(path: &Path) -> Result<Dict, Error> {
    let bytes = match file::read(path, MAX_FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Dict::new()),
        read => read.map_err(|cause| Error::Read { path: path.into(), cause })?,
    };
    match String::from_utf8_lossy(&bytes).strip_prefix(UNSAVED_FORMAT).map(yaml::load) {
        Some(Ok(Value::Dict(changes))) => Ok(changes),
        _ => Err(Error::File { path: path.into(), cause: "it is damaged or of another format; remove it".into() }),
    }
}

impl From<Dict> for Entries {
    fn from(configured: Dict) -> Self {
        Self { configured, saved: Dict::new(), unsaved: Dict::new() }
    }
}

impl Entries {
    /// Each name that has an unsaved change, with its entry unless that is deleted.
    pub fn unsaved(&self) -> impl Iterator<Item = (Value, Option<Value>)> + use<> {
        self.unsaved.iter().map(|(name, change)| (name, change.get("now").filter(|now| !now.is_none())))
    }

    /// With the unsaved changes. Salt keeps housekeeping of its own under the names that are left out.
    pub fn current(&self) -> Dict {
        let current: Dict = self.configured.iter().filter(|(name, _)| !name.to_text().starts_with("__")).collect();
        for (name, entry) in self.unsaved() {
            match entry {
                Some(entry) => current.insert(name, entry),
                None => current.take(&name),
            };
        }
        current
    }

    /// Notes an entry as unsaved, unless the files have it so.
    pub fn set_unsaved(&self, name: &Value, entry: Option<Value>) {
        match self.configured.lookup(name) {
            was if was == entry => self.unsaved.take(name),
            was => self.unsaved.insert(name, dict! { "was" => was, "now" => entry }),
        };
    }

    /// What the file of unsaved changes should hold. `None` if there are none.
    pub fn unsaved_text(&self) -> Result<Option<String>, yaml::Error> {
        let dump =
            || yaml::dump(&self.unsaved.clone().into(), &Self::style()).map(|it| UNSAVED_FORMAT.to_owned() + &it);
        (!self.unsaved.is_empty()).then(dump).transpose()
    }

    pub fn saved_text(&self, table: Table) -> Result<String, yaml::Error> {
        yaml::dump(&dict! { table.name() => self.saved.clone() }.into(), &Self::style())
    }

    fn style() -> yaml::DumpOptions {
        yaml::DumpOptions { anchors: false, ..yaml::DumpOptions::block() }
    }
}

/// A beacon's list of mappings, as one.
pub fn beacon_options(definition: &Value) -> Dict {
    let items = definition.to_vec().unwrap_or_else(|| vec![definition.clone()]);
    items.iter().filter_map(Value::as_dict).flat_map(Dict::iter).collect()
}
