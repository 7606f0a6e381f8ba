//! Arguments from a command line, read as Salt reads them.

use crate::{Dict, Value, yaml};

/// Marks the mapping that carries keyword arguments in a list of arguments.
pub const KEYWORD_MARK: &str = "__kwarg__";

/// One word as YAML. It is a list or a mapping only if it starts with a bracket, and text if it is not valid.
pub fn parse(word: &str) -> Value {
    let is_spaced_digits = word.contains('_') && word.trim().chars().all(|c| c == '_' || c.is_ascii_digit());
    if matches!(word.trim(), "" | "---" | "..." | "|" | "!") || is_spaced_digits || word.contains(['\t', '\r', '\n']) {
        return word.into();
    }
    if word == "None" {
        return Value::None;
    }
    match yaml::load(word) {
        Ok(value @ Value::Dict(_)) if word.starts_with('{') => value,
        Ok(value @ Value::List(_)) if word.starts_with('[') => value,
        Ok(value @ (Value::Bool(_) | Value::Int(_) | Value::Float(_))) => value,
        Ok(value @ (Value::None | Value::Str(_))) if !word.contains('#') => value,
        _ => word.into(),
    }
}

/// The name and the text of `name=text`. The text may have several lines.
pub fn keyword(word: &str) -> Option<(&str, &str)> {
    let (name, text) = word.split_once('=')?;
    let is_name = name.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.' | '-'));
    (is_name && !text.starts_with('=')).then_some((name, text))
}

/// Parses words from a command line into positional and keyword arguments. Other values stay as they are.
pub fn split(arguments: Vec<Value>) -> (Vec<Value>, Dict) {
    separate(arguments, parse)
}

/// As [`split`], for arguments that the sender has parsed already: a positional string stays a string.
pub fn split_parsed(arguments: Vec<Value>) -> (Vec<Value>, Dict) {
    separate(arguments, |word| word.into())
}

fn separate(arguments: Vec<Value>, parse_positional: fn(&str) -> Value) -> (Vec<Value>, Dict) {
    let (mut positional, keywords) = (Vec::new(), Dict::new());
    for argument in arguments {
        match &argument {
            Value::Str(word) => match keyword(word) {
                Some((name, text)) => _ = keywords.insert(name, parse(text)),
                None => positional.push(parse_positional(word)),
            },
            Value::Dict(dict) if dict.get(KEYWORD_MARK) == Some(true.into()) => {
                keywords.extend(dict.iter().filter(|(key, _)| *key != KEYWORD_MARK));
            }
            _ => positional.push(argument),
        }
    }
    (positional, keywords)
}

/// One list, as a job carries its arguments.
pub fn join(mut positional: Vec<Value>, keywords: &Dict) -> Vec<Value> {
    if !keywords.is_empty() {
        let marked = crate::dict! { KEYWORD_MARK => true };
        marked.extend(keywords.iter());
        positional.push(marked.into());
    }
    positional
}
