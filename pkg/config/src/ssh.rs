//! The settings at both ends of `zester-ssh`.

use std::io::ErrorKind;
use std::path::Path;

use zester_value::Dict;

use crate::files::Files;
use crate::paths::user_state_dir;
use crate::{Error, MasterSettings, MinionSettings, Role};

/// What a visit takes from the host's own minion, so that both have one journal, one set of grains and one identity.
const OF_THE_HOST: &str = "root_dir cachedir state_dir journal_dir journal_max_runs journal_max_days journal_max_mib \
    account_mode age_identity grains";

/// The value of `opts['__cli']` in a visit.
const VISITOR: &str = "salt-ssh";

/// A file of `name: value` lines, such as a Saltfile. A missing one is empty.
pub fn read_mapping(path: &Path) -> Result<Dict, Error> {
    Files::given(Dict::new()).read(path)
}

impl MasterSettings {
    /// As [`load`](Self::load), with these settings in place of the files' own.
    pub fn load_with(dir: Option<&Path>, overrides: &Dict) -> Result<Self, Error> {
        let files = Files::load(dir, Role::Master)?;
        files.values.extend(overrides.iter());
        Self::read(files, user_state_dir())
    }
}

impl MinionSettings {
    /// For a job that arrives over SSH: `defaults`, then what the host's own files say of where things are, then `given`.
    ///
    /// Files that cannot be read give a warning, since the job may be what mends them.
    pub fn for_visit(defaults: &Dict, given: &Dict) -> Result<Self, Error> {
        let own = Files::load(None, Role::Minion).and_then(|mut files| {
            let grains = files.read(&files.dir.join("grains"))?;
            Ok((files, grains))
        });
        let ((mut files, grains), fault) = match own {
            Ok(own) => (own, None),
            Err(error) => ((Files::given(Dict::new()), Dict::new()), Some(error)),
        };
        let own = std::mem::replace(&mut files.values, defaults.shallow_copy());
        files.values.extend(OF_THE_HOST.split_whitespace().filter_map(|name| Some((name.into(), own.get(name)?))));
        files.values.extend(given.iter());
        files.values.insert("__cli", VISITOR);
        let mut settings = Self::from_files(files, grains)?;
        let is_roots =
            |error: &Error| matches!(error, Error::Read { cause, .. } if cause.kind() == ErrorKind::PermissionDenied);
        let fault = fault.filter(|error| !is_roots(error));
        settings.warnings.extend(fault.map(|error| format!("going on without the host's own settings: {error}")));
        Ok(settings)
    }

    /// The grains that the files give by now. A visit keeps those that it brought.
    pub fn grains_now(&self) -> Result<Dict, Error> {
        match self.raw.get("__cli") {
            Some(program) if program == VISITOR => Ok(Self::for_visit(&Dict::new(), &self.raw)?.grains),
            _ if self.config_dir.exists() => Ok(Self::load(Some(&self.config_dir))?.grains),
            _ => Ok(self.grains.clone()),
        }
    }
}
