//! Finding the configuration folder and merging its files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use zester_pattern::glob;
use zester_value::{Dict, Value, file, merge, text, yaml};

use crate::{Error, Role, Table};

pub(crate) const OUR_DIR: &str = "/etc/zester";
pub(crate) const SALT_DIR: &str = "/etc/salt";
const MAX_INCLUDE_DEPTH: usize = 10;
/// The most bytes in a file of settings or grains.
pub const MAX_FILE: u64 = 16 << 20;

/// What the files of one folder say.
pub(crate) struct Files {
    pub dir: PathBuf,
    pub values: Dict,
    /// Each file that was read, with its text, in order.
    sources: Vec<(PathBuf, String)>,
}

impl Files {
    pub fn given(values: Dict) -> Self {
        Self { dir: OUR_DIR.into(), values, sources: Vec::new() }
    }

    pub fn load(dir: Option<&Path>, role: Role) -> Result<Self, Error> {
        let dir = match dir {
            Some(dir) => std::fs::read_dir(dir).and_then(|_| std::path::absolute(dir)).map_err(unreadable(dir))?,
            None if !is_configured(OUR_DIR, role) && is_configured(SALT_DIR, role) => SALT_DIR.into(),
            None => OUR_DIR.into(),
        };
        let main = dir.join(role.name());
        let mut files = Self { dir, values: Dict::new(), sources: Vec::new() };
        let values = files.read(&main)?;
        let default_include = values.get("default_include").unwrap_or_else(|| default_include(role).into());
        for include in [Some(default_include), values.get("include")].into_iter().flatten() {
            values.extend(files.included(&include, &main, 0)?.iter());
        }
        Ok(Self { values, ..files })
    }

    pub fn is_salts(&self) -> bool {
        self.dir == Path::new(SALT_DIR)
    }

    /// A missing or empty file is an empty mapping.
    pub fn read(&mut self, path: &Path) -> Result<Dict, Error> {
        let invalid = |cause: String| Error::File { path: path.into(), cause };
        let bytes = match file::read(path, MAX_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Dict::new()),
            read => read.map_err(unreadable(path))?,
        };
        let text = text::decode(&bytes).map_err(|error| invalid(error.to_string()))?;
        let value = yaml::load(text).map_err(|error| invalid(error.to_string()))?;
        self.sources.push((path.into(), text.to_string()));
        match value {
            Value::Dict(values) => Ok(values),
            Value::None => Ok(Dict::new()),
            other => Err(invalid(format!("expected `name: value` lines, found {}", other.kind()))),
        }
    }

    /// Included files merge deeply with each other, and then replace whole settings of the file that names them.
    fn included(&mut self, patterns: &Value, from: &Path, depth: usize) -> Result<Dict, Error> {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(Error::File { path: from.into(), cause: "`include` goes round in a circle".into() });
        }
        let merged = Dict::new();
        for pattern in patterns.to_vec().unwrap_or_else(|| vec![patterns.clone()]).iter().filter(|p| p.is_true()) {
            for path in expand(&from.with_file_name(pattern.to_string()))? {
                let values = match self.read(&path) {
                    // These are the daemon's alone, since a job's arguments can be secret.
                    Err(Error::Read { cause, .. })
                        if cause.kind() == ErrorKind::PermissionDenied
                            && Table::ALL.iter().any(|table| path.ends_with(table.file_name())) =>
                    {
                        continue;
                    }
                    read => read?,
                };
                if let Some(nested) = values.get("include") {
                    values.extend(self.included(&nested, &path, depth + 1)?.iter());
                }
                merge::update(&merged, &values, true);
            }
        }
        Ok(merged)
    }

    /// The file and line that set `name` last.
    pub fn place_of(&self, name: &str) -> String {
        let sets_it = |line: &str| {
            let key = line.split_once(':').map_or("", |(key, _)| key.trim_end());
            key == name || key.trim_start().trim_matches(['"', '\'']) == name && key.ends_with(['"', '\''])
        };
        let place = self.sources.iter().rev().find_map(|(path, text)| {
            text.lines().position(sets_it).map(|index| format!("{}, line {}", path.display(), index + 1))
        });
        place.unwrap_or_else(|| self.dir.display().to_string())
    }
}

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Read { path: path.into(), cause }
}

fn default_include(role: Role) -> String {
    format!("{}.d/*.conf", role.name())
}

fn is_configured(dir: &str, role: Role) -> bool {
    let dir = Path::new(dir);
    dir.join(role.name()).exists() || expand(&dir.join(default_include(role))).is_ok_and(|found| !found.is_empty())
}

/// The paths that a pattern names, sorted. Any of its components may hold wildcards.
pub fn expand(pattern: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let wildcard = part.to_str().filter(|part| glob::has_wildcard(part));
        let mut next = Vec::new();
        for parent in found {
            match wildcard.filter(|_| !parent.join(part).exists()) {
                Some(wildcard) => next.extend(children_matching(&parent, wildcard)?),
                None => next.push(parent.join(part)),
            }
        }
        found = next;
    }
    found.sort();
    Ok(found)
}

fn children_matching(dir: &Path, wildcard: &str) -> Result<Vec<PathBuf>, Error> {
    let entries = match std::fs::read_dir(dir) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        entries => entries.and_then(|entries| entries.collect::<Result<Vec<_>, _>>()).map_err(unreadable(dir))?,
    };
    let is_wanted = |name: &str| glob::matches(wildcard, name) && (wildcard.starts_with('.') || !name.starts_with('.'));
    Ok(entries
        .iter()
        .filter(|entry| is_wanted(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect())
}
