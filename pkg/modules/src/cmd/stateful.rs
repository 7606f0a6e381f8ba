//! Commands that say for themselves whether they changed anything.

use zester_host::process::split_words;
use zester_state::prelude::*;
use zester_value::json;

use super::finished::Finished;

#[derive(Default)]
pub struct Stateful {
    pub is_on: bool,
    /// What a preview runs in the command's place.
    pub test_name: Option<String>,
}

impl FromArg for Stateful {
    fn expected() -> String {
        "true, false, or a list with `test_name`".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        if let Some(is_on) = bool::from_arg(value) {
            return Some(Self { is_on, test_name: None });
        }
        let settings = Vec::<Dict>::from_arg(value)?;
        let test_name = settings.iter().find_map(|setting| setting.get("test_name")).map(|name| name.to_string());
        Some(Self { is_on: !settings.is_empty(), test_name })
    }
}

/// Reads a JSON object, or `name=value` pairs on the last line, from the command's output.
pub fn reinterpret(finished: &Finished) -> Result<Report> {
    if finished.stdout.is_empty() {
        return Ok(Report::unchanged(&finished.stderr));
    }
    let unreadable = |why: &str| Error::new(why).with_changes(finished.to_dict());
    let (said, other_output) = match json::load(&finished.stdout) {
        Ok(Value::Dict(said)) => (said, ""),
        Ok(_) => return Err(Error::new("script JSON output must be a JSON object (e.g., {})!")),
        Err(_) => {
            let (before, last) = finished.stdout.trim_end().rsplit_once('\n').unwrap_or(("", &finished.stdout));
            let why = "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.";
            (pairs(last).ok_or_else(|| unreadable(why))?, before)
        }
    };
    let changed = said.get("changed").unwrap_or(false.into());
    let is_changed = match changed.to_string().to_lowercase().as_str() {
        "true" | "yes" | "1" => true,
        "false" | "no" | "0" => false,
        _ => return Err(Error::new(format_args!("Failed parsing boolean value: {changed}"))),
    };
    let comment = said.remove("comment").map(|comment| comment.to_string()).unwrap_or_default();
    if !is_changed {
        return Ok(Report::unchanged(comment));
    }
    said.extend(finished.to_dict().iter().filter(|(key, _)| said.lookup(key).is_none()).collect::<Vec<_>>());
    said.insert("stdout", other_output);
    Ok(Report::new(comment, said))
}

fn pairs(line: &str) -> Option<Dict> {
    split_words(line).ok()?.iter().map(|word| word.split_once('=')).collect()
}
