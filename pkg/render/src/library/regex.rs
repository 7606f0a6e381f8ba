//! Salt's regular expression filters.

use std::sync::{Arc, Mutex};

use zester_pattern::{Flags, Match, Regex};
use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::{Fault, Result};
use crate::limits::{MAX_TEXT_BYTES, check_text};
use crate::python::{Arguments, Parameter, lock, string, tuple};
use crate::wording::Wording;

const MAX_CACHED: usize = 256;
const COMPILE_STEPS: usize = 2000;

pub const FILTERS: Table = &[
    ("regex_replace", replace),
    ("regex_search", |run, value, arguments| found(run, &value, arguments, Regex::search).map(groups)),
    ("regex_match", |run, value, arguments| found(run, &value, arguments, Regex::match_start).map(groups)),
    ("regex_escape", |_, value, arguments| {
        arguments.none().and_then(|()| Ok(zester_pattern::escape(string(&value)?).into()))
    }),
];

/// Compiled patterns, by their text and their two flags.
#[derive(Default)]
pub struct RegexCache(Mutex<foldhash::HashMap<Key, Arc<Regex>>>);

type Key = (Arc<str>, bool, bool);

impl From<zester_pattern::Error> for Fault {
    fn from(error: zester_pattern::Error) -> Self {
        Self::new(Wording::private(error, "a regular expression is not valid, or cannot finish"))
    }
}

pub fn compiled(run: &mut Run, key: Key) -> Result<Arc<Regex>> {
    let cache = &run.setting.renderer.regexes.0;
    if let Some(regex) = lock(cache).get(&key) {
        return Ok(regex.clone());
    }
    run.spend(COMPILE_STEPS + key.0.len())?;
    let regex = Arc::new(Regex::new(&key.0, Flags { ignore_case: key.1, multiline: key.2, ..Flags::default() })?);
    let mut cache = lock(cache);
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.insert(key, regex.clone());
    Ok(regex)
}

fn for_text(run: &mut Run, text: &str, [pattern, ignore_case, multiline]: [Parameter; 3]) -> Result<Arc<Regex>> {
    run.spend(10 + text.len() / 4)?;
    compiled(run, (pattern.text()?, ignore_case.flag()?, multiline.flag()?))
}

type Finder = for<'t> fn(&Regex, &'t str) -> std::result::Result<Option<Match<'t>>, zester_pattern::Error>;

pub fn found<'t>(run: &mut Run, value: &'t Value, arguments: Arguments, find: Finder) -> Result<Option<Match<'t>>> {
    let text = string(value)?;
    let regex = for_text(run, text, arguments.bind(["rgx", "ignorecase", "multiline"])?)?;
    Ok(find(&regex, text)?)
}

/// A pattern without groups gives the whole match as its only group.
fn groups(found: Option<Match>) -> Value {
    let Some(found) = found else { return Value::None };
    let groups = found.groups();
    if groups.is_empty() { tuple([found.as_str().into()]) } else { tuple(groups.into_iter().map(Value::from)) }
}

fn replace(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [pattern, replacement, ignore_case, multiline] = arguments.bind(["rgx", "val", "ignorecase", "multiline"])?;
    let (text, replacement) = (string(&value)?, replacement.text()?);
    let regex = for_text(run, text, [pattern, ignore_case, multiline])?;
    if (text.len() + 1).saturating_mul(replacement.len()) > MAX_TEXT_BYTES {
        let copies = replacement.matches('\\').count();
        let mut size = 0usize;
        for found in regex.find_all(text)? {
            size = size.saturating_add(replacement.len() + copies.saturating_mul(found.as_str().len()));
        }
        check_text(size)?;
    }
    Ok(regex.sub(&replacement, text, 0)?.into())
}
