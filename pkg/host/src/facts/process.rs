//! This process and its environment.

use std::env;

use nix::unistd::{getegid, geteuid};
use zester_value::{Dict, Value, dict};

use super::{Group, read};

pub(super) const GROUP: Group =
    Group { names: "cwd path systempath shell username groupname pid uid gid locale_info", find: process };

fn process() -> Dict {
    let path = env::var("PATH").unwrap_or_default();
    let locale =
        ["LC_ALL", "LC_CTYPE", "LANG"].iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()));
    let (language, encoding) = locale.as_deref().and_then(|locale| locale.split_once('.')).unwrap_or(("C", "UTF-8"));
    dict! {
        "cwd" => env::current_dir().ok(),
        "systempath" => path.split(':').collect::<Value>(),
        "path" => path,
        "shell" => env::var("SHELL").unwrap_or_else(|_| "/bin/sh".to_owned()),
        "username" => uzers::get_effective_username().map(|name| name.to_string_lossy().into_owned()),
        "groupname" => uzers::get_effective_groupname().map(|name| name.to_string_lossy().into_owned()),
        "pid" => std::process::id(),
        "uid" => geteuid().as_raw(),
        "gid" => getegid().as_raw(),
        "locale_info" => dict! {
            "defaultlanguage" => if language == "C" { "en_US" } else { language },
            "defaultencoding" => encoding,
            "detectedencoding" => encoding.to_lowercase(),
            "timezone" => read("/etc/localtime").and_then(|zone| standard_time_name(&zone)),
        },
    }
}

/// A zone file ends with a rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.
fn standard_time_name(zone_file: &str) -> Option<String> {
    let rule = zone_file.lines().last()?;
    let quoted = rule.strip_prefix('<').and_then(|rule| rule.split('>').next());
    quoted.or_else(|| rule.split(|c: char| !c.is_ascii_alphabetic()).next()).map(str::to_owned)
}

/// Trees run scripts and pip with Salt's own Python. zester has none, so the host's stands in.
pub const PYTHON: Group = Group {
    names: "pythonexecutable",
    find: || crate::process::which("python3").map(|path| ("pythonexecutable", path)).into_iter().collect(),
};
