//! The operator's settings: the master's file, then the Saltfile, then the flags.

use std::path::{Path, PathBuf};

use zester_config::{MasterSettings, Setting, read_mapping};
use zester_value::{Dict, Value};

use crate::{Error, Result};

/// Passing over one of these in a Saltfile would change which hosts get the job, or what it does.
const ONLY_FLAGS: &str = "list_hosts pcre list nodegroup no_parse jid output_file rehearse strict revert_on_fail";

/// A setting that is there and not empty. The error quotes no value, since that may be a password.
pub(crate) fn get<T: Setting>(settings: &Dict, name: &str) -> Result<Option<T>> {
    let value = settings.get(name).filter(|value| !value.is_none() && *value != "");
    let invalid = || Error::Invalid(format!("`{name}` must be {}", T::WANTED));
    value.map(|value| T::parse(&value).ok_or_else(invalid)).transpose()
}

pub(crate) fn is_set(settings: &Dict, name: &str) -> Result<bool> {
    Ok(get(settings, name)?.unwrap_or(false))
}

/// With a leading `~` made the operator's home.
pub(crate) fn own_path(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(below), Some(home)) => home.join(below),
        _ => path,
    }
}

/// The `salt-ssh` section of the Saltfile, with the `zester-ssh` section over it.
pub fn saltfile(given: Option<PathBuf>) -> Result<Dict> {
    let named = given.or_else(|| std::env::var_os("SALT_SALTFILE").filter(|path| !path.is_empty()).map(Into::into));
    if let Some(missing) = named.as_ref().filter(|path| !path.is_file()) {
        return Err(Error::Invalid(format!("the Saltfile {} does not exist", missing.display())));
    }
    let usual = ["Saltfile".into(), own_path("~/.salt/Saltfile".into())];
    let Some(path) = named.into_iter().chain(usual).find(|path| path.is_file()) else { return Ok(Dict::new()) };
    let (sections, options) = (read_mapping(&path)?, Dict::new());
    for name in ["salt-ssh", "zester-ssh"] {
        let section =
            get::<Dict>(&sections, name).map_err(|error| Error::Invalid(format!("{}: {error}", path.display())));
        options.extend(section?.unwrap_or_default().iter());
    }
    match ONLY_FLAGS.split(' ').find(|name| options.get(name).is_some_and(|value| value.is_true())) {
        Some(name) => Err(Error::Invalid(format!("{}: `{name}` works only as a flag", path.display()))),
        None => Ok(options),
    }
}

/// `options` are the Saltfile's and the flags', under the names of their settings.
pub fn load_settings(config_dir: Option<&Path>, options: &Dict) -> Result<MasterSettings> {
    let configured = get(options, "config_dir")?.map(own_path);
    let options = options.shallow_copy();
    options.remove("config_dir");
    if is_set(&options, "no_color")? {
        options.insert("color", false);
    }
    let mut settings = MasterSettings::load_with(config_dir.or(configured.as_deref()), &options)?;
    // `log_file` is the daemon's.
    settings.log.file = get(&settings.raw, "ssh_log_file")?.map(own_path);
    for name in ["thin_extra_mods", "min_extra_mods", "ssh_ext_alternatives"] {
        if settings.raw.get(name).as_ref().is_some_and(Value::is_true) {
            settings
                .warnings
                .push(format!("`{name}` has no effect: a tree's Python runs with the host's own packages"));
        }
    }
    Ok(settings)
}
