//! The methods that cut text into parts.

use zester_value::Value;

use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::limits::MAX_ITEMS;
use crate::python::strings::{self, is_space};
use crate::python::{Arguments, string, text_like, tuple};

fn listed(run: &mut Run, owner: &Value, parts: Vec<&str>) -> Result<Value> {
    run.spend_on_items(parts.len())?;
    Ok(parts.into_iter().map(|part| text_like(owner, part)).collect())
}

pub fn split(run: &mut Run, owner: Value, arguments: Arguments, from_end: bool) -> Result<Value> {
    let [separator, limit] = arguments.bind(["sep", "maxsplit"])?;
    let (text, cuts) = (string(&owner)?, limit.limit()?.min(MAX_ITEMS));
    let mut parts = match (separator.optional_text()?.as_deref(), from_end) {
        (Some(""), _) => fail!("empty separator"),
        (Some(separator), false) => text.splitn(cuts + 1, separator).collect(),
        (Some(separator), true) => text.rsplitn(cuts + 1, separator).collect(),
        (None, _) => words(text, cuts, from_end),
    };
    if from_end {
        parts.reverse();
    }
    listed(run, &owner, parts)
}

fn words(mut rest: &str, cuts: usize, from_end: bool) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = strings::strip(rest, None, !from_end, from_end);
        let cut = if from_end {
            rest.rsplit_once(is_space).map(|(rest, word)| (word, rest))
        } else {
            rest.split_once(is_space)
        };
        let Some((word, after)) = cut.filter(|_| words.len() < cuts) else { break };
        words.push(word);
        rest = after;
    }
    words.extend((!rest.is_empty()).then_some(rest));
    words
}

pub fn lines(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    listed(run, &owner, strings::lines(string(&owner)?, arguments.one("keepends")?.flag()?))
}

pub fn partition(owner: Value, arguments: Arguments, from_end: bool) -> Result<Value> {
    let (text, separator) = (string(&owner)?, arguments.one("sep")?.text()?);
    let parts = match if from_end { text.rsplit_once(&*separator) } else { text.split_once(&*separator) } {
        _ if separator.is_empty() => fail!("empty separator"),
        Some((before, after)) => [before, &separator, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    };
    Ok(tuple(parts.map(|part| text_like(&owner, part))))
}
