//! Which packages a state or a function is about.

use std::fmt;

use zester_host::packages::{Database, Requirement, check_name};
use zester_state::prelude::*;

/// Names, each alone or with a value.
#[derive(Clone)]
pub struct Entries(pub Vec<(String, Option<String>)>);

impl FromArg for Entries {
    fn expected() -> String {
        "a list of names and of `name: value` pairs".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let mut entries = Vec::new();
        for item in Vec::<Value>::from_arg(value)? {
            let Some(pairs) = item.as_dict() else {
                entries.push((String::from_arg(&item)?, None));
                continue;
            };
            for (name, value) in pairs.iter() {
                entries.push((String::from_arg(&name)?, Option::from_arg(&value)?));
            }
        }
        Some(Self(entries))
    }
}

#[derive(Params)]
pub struct Selection {
    /// The package, unless there is a list of them.
    pub name: Option<String>,
    /// The version: `1.2-3`, `1.2*`, conditions such as `>=1.2,<2`, or `latest`.
    version: Option<String>,
    /// Several packages, each a name or `name: version`, handled in one transaction.
    pub pkgs: Option<Entries>,
    /// Compare versions without their epochs. By default an epoch counts if it is given, and in `<` and `>`.
    ignore_epoch: Option<bool>,
}

#[derive(Clone)]
pub enum Version {
    Any,
    Latest,
    /// With the text as it was written.
    Matching(Requirement, String),
}

#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    pub version: Version,
}

impl Version {
    pub fn exactly(version: &str) -> Result<Self> {
        let mut requirement = Requirement::parse(version)?;
        requirement.ignore_epoch = Some(false);
        Ok(Self::Matching(requirement, version.to_owned()))
    }
}

impl Selection {
    pub const NONE: Self = Self { name: None, version: None, pkgs: None, ignore_epoch: None };

    pub fn wanted(&self, database: &Database) -> Result<Vec<Wanted>> {
        let alone = || self.name.iter().map(|name| (name.clone(), self.version.clone())).collect();
        let mut wanted = Vec::new();
        for (names, version) in self.pkgs.clone().map_or_else(alone, |entries| entries.0) {
            for name in names.split(',').map(str::trim) {
                let (name, version) =
                    name.split_once('=').map_or((name, version.as_deref()), |(name, it)| (name, Some(it)));
                check_name(name)?;
                wanted.push(Wanted { name: database.normalize(name).to_owned(), version: self.version(version)? });
            }
        }
        Ok(wanted)
    }

    fn version(&self, text: Option<&str>) -> Result<Version> {
        Ok(match text.map(str::trim) {
            None | Some("") => Version::Any,
            Some("latest") => Version::Latest,
            Some(text) => {
                let mut requirement = Requirement::parse(text)?;
                requirement.ignore_epoch = self.ignore_epoch;
                Version::Matching(requirement, text.to_owned())
            }
        })
    }
}

impl Wanted {
    /// Whether one of these versions will do. `Latest` has to be resolved first.
    pub fn accepts_one_of(&self, packages: &super::Packages, versions: &[String]) -> bool {
        versions.iter().any(|version| match &self.version {
            Version::Matching(requirement, _) => requirement.accepts(packages.manager, version),
            Version::Any | Version::Latest => true,
        })
    }

    pub fn has_version(&self) -> bool {
        matches!(self.version, Version::Matching(..))
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Version::Matching(_, text) if text.starts_with(['<', '>', '=', '!']) => write!(out, "{}{text}", self.name),
            Version::Matching(_, text) => write!(out, "{}={text}", self.name),
            Version::Any | Version::Latest => out.write_str(&self.name),
        }
    }
}
