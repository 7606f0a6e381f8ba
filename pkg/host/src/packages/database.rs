use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What the host knows of its packages. One for another architecture is `name:arch` on apt and `name.arch` on dnf.
#[derive(Debug, Default)]
pub struct Database {
    pub packages: BTreeMap<String, Package>,
    /// The endings that name the host's own architecture, such as `:amd64`.
    pub(super) native_suffixes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    /// Oldest first. Only rpm installs more than one, as it does with kernels.
    pub versions: Vec<String>,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    #[default]
    Absent,
    Installed,
    /// Removed, but not purged.
    ConfigurationOnly,
    /// An installation or a removal stopped half-way.
    Broken,
}

impl Package {
    /// The versions, if it is installed.
    pub fn installed(&self) -> &[String] {
        if self.status == Status::Installed { &self.versions } else { &[] }
    }

    pub(super) fn at(version: &str, status: Status) -> Self {
        Self { versions: vec![version.to_owned()], status }
    }
}

/// One package, before and after a transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub old: Package,
    pub new: Package,
}

impl Database {
    /// The name without the host's own architecture.
    pub fn normalize<'a>(&self, name: &'a str) -> &'a str {
        self.native_suffixes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
    }

    pub fn get(&self, name: &str) -> &Package {
        static ABSENT: Package = Package { versions: Vec::new(), status: Status::Absent };
        self.packages.get(self.normalize(name)).unwrap_or(&ABSENT)
    }

    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        let names: BTreeSet<_> = self.packages.keys().chain(later.packages.keys()).collect();
        let changed = names.into_iter().filter(|name| self.get(name) != later.get(name));
        changed.map(|name| self.change(name, later.get(name).clone())).collect()
    }

    pub(super) fn change(&self, name: &str, new: Package) -> Change {
        Change { name: self.normalize(name).to_owned(), old: self.get(name).clone(), new }
    }
}
