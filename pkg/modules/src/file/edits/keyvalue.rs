use std::collections::HashMap;

use zester_state::prelude::*;

use zester_kit::edit::{TextFile, close_last_line, require_one_line};
use zester_kit::files::path;
use zester_kit::files::work::Work;

/// Sets keys in a file of `key=value` lines.
#[derive(Params)]
pub struct KeyValue {
    /// The file's absolute path.
    #[param(alias = "path")]
    name: String,
    /// The key.
    key: Option<String>,
    /// Its value.
    value: Option<Value>,
    /// Several keys with their values.
    #[param(alias = "entries")]
    key_values: Option<Dict>,
    /// What stands between a key and its value, spaces included.
    #[param(default = "=")]
    separator: String,
    /// Add a missing key at the end.
    #[param(default)]
    append_if_not_found: bool,
    /// Add a missing key at the start.
    #[param(default)]
    prepend_if_not_found: bool,
    /// Only say whether the file would change.
    #[param(default)]
    search_only: bool,
    /// Show the diff.
    #[param(default = true)]
    show_changes: bool,
    /// Succeed if the file is missing.
    #[param(default)]
    ignore_if_missing: bool,
    /// How many lines of a key to keep. Later ones are removed, and -1 keeps all.
    #[param(default = 1)]
    count: i64,
    /// Characters to take off the start of a line to find a key, such as `'# '`.
    uncomment: Option<String>,
    /// Compare keys whatever their case.
    #[param(default)]
    key_ignore_case: bool,
    /// Compare values whatever their case.
    #[param(default)]
    value_ignore_case: bool,
    /// Create the file if it is missing.
    #[param(default)]
    create_if_missing: bool,
    /// Remove the lines that do not start with one of the keys.
    #[param(default)]
    prune: bool,
}

struct Wanted {
    key: String,
    value: String,
    /// How many more of its lines to keep. Negative for all.
    left: i64,
    is_seen: bool,
}

/// Where each key is among the wanted ones, by its folded text.
struct Index {
    places: HashMap<String, usize>,
    longest: usize,
}

impl Index {
    /// The starts of `line` that are short enough to be a key.
    fn starts<'a>(&self, line: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        line.char_indices().map(|(at, _)| at).chain([line.len()]).take(self.longest + 1).map(|at| line.split_at(at))
    }
}

fn folded(text: &str, ignore_case: bool) -> String {
    if ignore_case { text.to_lowercase() } else { text.to_owned() }
}

impl KeyValue {
    fn wanted(&self) -> Result<Vec<Wanted>> {
        let pairs = match (self.key.as_ref().zip(self.value.as_ref()), &self.key_values) {
            (Some(_), Some(_)) => fail!("file.keyvalue can not combine key_values with key and value"),
            (Some((key, value)), None) => dict! { key => value },
            (None, Some(pairs)) if !pairs.is_empty() => pairs.clone(),
            (None, _) => fail!("file.keyvalue key and value not supplied and key_values is empty"),
        };
        require_one_line("'separator'", &self.separator)?;
        let wanted = |(key, value): (Value, Value)| {
            // A block in YAML ends with a newline.
            let (key, value) = (key.to_string(), value.to_string().trim_end_matches(['\r', '\n']).to_owned());
            require_one_line("A key", &key)?;
            require_one_line(format_args!("The value of '{key}'"), &value)?;
            Ok(Wanted { key, value, left: self.count, is_seen: false })
        };
        pairs.iter().map(wanted).collect()
    }

    /// What takes the place of a line, if it is to change.
    fn replacement(&self, line: &str, all: &mut [Wanted], index: &Index) -> Option<String> {
        let place = |key: &str| index.places.get(&folded(key, self.key_ignore_case)).copied();
        let bare = line
            .trim_start_matches(|it: char| self.uncomment.as_ref().map_or(it.is_whitespace(), |set| set.contains(it)));
        if self.prune && !index.starts(bare).any(|(start, _)| place(start).is_some()) {
            return Some(String::new());
        }
        // A key may itself hold the separator.
        let mut pairs = index.starts(bare).filter_map(|(key, rest)| Some((key, rest.strip_prefix(&self.separator)?)));
        let (key, value, at) = pairs.find_map(|(key, value)| Some((key, value, place(key)?)))?;
        let wanted = all.get_mut(at)?;
        let is_commented = bare.len() < line.len();
        if is_commented && wanted.left <= 0 {
            return None;
        }
        wanted.is_seen = true;
        if wanted.left == 0 {
            return Some(String::new());
        }
        wanted.left -= i64::from(wanted.left > 0);
        let [found, given] = [value, &wanted.value].map(|value| folded(value.trim(), self.value_ignore_case));
        let ending = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
        (is_commented || found != given).then(|| format!("{key}{}{}{ending}", self.separator, wanted.value))
    }

    /// The new text, and how many lines were changed and deleted.
    fn edited(&self, file: &TextFile, mut all: Vec<Wanted>) -> (String, usize, usize) {
        let (mut text, mut changed, mut deleted) = (String::new(), 0, 0);
        let places = all.iter().enumerate().rev().map(|(at, wanted)| (folded(&wanted.key, self.key_ignore_case), at));
        let index = Index { places: places.collect(), longest: all.iter().map(|it| it.key.len()).max().unwrap_or(0) };
        for line in file.text.split_inclusive('\n') {
            let replacement = self.replacement(line, &mut all, &index);
            replacement.iter().for_each(|new| if new.is_empty() { deleted += 1 } else { changed += 1 });
            text.push_str(replacement.as_deref().unwrap_or(line));
        }
        for wanted in all.iter().filter(|wanted| wanted.left > 0 || (wanted.left < 0 && !wanted.is_seen)) {
            let line = format!("{}{}{}\n", wanted.key, self.separator, wanted.value);
            if self.append_if_not_found || !file.exists {
                close_last_line(&mut text);
                text.push_str(&line);
            } else if self.prepend_if_not_found {
                text.insert_str(0, &line);
            } else {
                continue;
            }
            changed += 1;
        }
        (text, changed, deleted)
    }
}

impl State for KeyValue {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let (wanted, file) = (self.wanted()?, TextFile::foreseen(cx, &path::expand_home(cx, &self.name)?, None)?);
        let (name, unreadable) = (file.path.display(), format!("unable to open {}", file.path.display()));
        if !file.exists && !self.create_if_missing {
            return if self.ignore_if_missing {
                Ok(Check::holds(unreadable))
            } else {
                path::lacking(cx, &file.path, unreadable)
            };
        }
        let (text, changed, deleted) = self.edited(&file, wanted);
        let Some(mut work) = super::rewrite(cx, &file, &text, self.show_changes)? else { return Ok(Check::holds("")) };
        if self.search_only {
            return Ok(Check::holds(format!(
                "File {name} differs in {} lines, and is only searched",
                changed + deleted
            )));
        }
        work.need_parent(cx, &file.path, None, |_| format!("{name} not writable"))?;
        let preview = format!("File {name} is set to be changed ({changed} lines modified, {deleted} deleted)");
        Ok(work.proposed(preview, format!("Changed {changed}, deleted {deleted} lines")))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
