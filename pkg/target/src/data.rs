//! Matching `key:subkey:value` against grains or pillar.

use std::collections::HashSet;

use zester_pattern::{Flags, Regex, glob};
use zester_value::{Dict, MAX_DEPTH, Value};

use crate::Error;

/// Any delimiter may be where the value starts. A fingerprint with colons has up to 64 parts.
const MAX_PARTS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Grains,
    Pillar,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Glob,
    Regex,
    Exact,
}

#[derive(Debug, Clone)]
pub(crate) struct DataQuery {
    expression: String,
    delimiter: String,
    comparison: Comparison,
    /// Any tail of the expression may be the value, so each that is a valid regex is compiled, by its length.
    regexes: Vec<(usize, Regex)>,
}

impl DataQuery {
    pub(crate) fn new(expression: &str, delimiter: &str, comparison: Comparison) -> Result<Self, Error> {
        if delimiter.is_empty() || !expression.contains(delimiter) {
            return Err(Error::NoValue { expression: expression.into(), delimiter: delimiter.into() });
        }
        if expression.split(delimiter).count() > MAX_PARTS {
            return Err(Error::TooManyParts(MAX_PARTS));
        }
        let mut query =
            Self { expression: expression.into(), delimiter: delimiter.into(), comparison, regexes: Vec::new() };
        if comparison == Comparison::Regex {
            let flags = Flags { ignore_case: true, ..Flags::default() };
            let compiled = query.splits(expression).map(|(_, tail)| Ok((tail.len(), Regex::new(tail, flags)?)));
            let (valid, invalid): (Vec<Result<_, Error>>, Vec<_>) = compiled.partition(Result::is_ok);
            query.regexes = if valid.is_empty() { invalid } else { valid }.into_iter().collect::<Result<_, _>>()?;
        }
        Ok(query)
    }

    pub(crate) fn matches(&self, data: &Dict) -> bool {
        Search { query: self, tried: HashSet::new() }.within(&data.clone().into(), &self.expression, 0)
    }

    /// Every way to read `expression` as a path and a value.
    fn splits<'a>(&'a self, expression: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        expression
            .match_indices(&self.delimiter)
            .map(|(at, found)| (&expression[..at], &expression[at + found.len()..]))
    }

    fn scalar(&self, value: &Value, pattern: &str) -> bool {
        let text = value.to_string().to_lowercase();
        match self.comparison {
            Comparison::Glob => glob::matches(&pattern.to_lowercase(), &text),
            Comparison::Exact => pattern.to_lowercase() == text,
            Comparison::Regex => {
                let regex = self.regexes.iter().find(|(length, _)| *length == pattern.len());
                regex.is_some_and(|(_, regex)| matches!(regex.match_start(&text), Ok(Some(_))))
            }
        }
    }
}

struct Search<'a> {
    query: &'a DataQuery,
    /// Each mapping with the length of a tail that was tried on it, and whether at any depth. There are
    /// exponentially many ways to split a path that arrive at the same pair.
    tried: HashSet<(usize, usize, bool)>,
}

impl Search<'_> {
    fn within(&mut self, data: &Value, expression: &str, depth: usize) -> bool {
        let query = self.query;
        query.splits(expression).any(|(path, pattern)| match (path, data.as_dict()) {
            ("*", Some(dict)) => self.anywhere(dict, pattern, depth + 1),
            _ => data.traverse(path, &query.delimiter).is_some_and(|found| self.value(&found, pattern, depth + 1)),
        })
    }

    fn value(&mut self, value: &Value, pattern: &str, depth: usize) -> bool {
        match value.as_dict() {
            _ if depth > MAX_DEPTH => false,
            Some(dict) if !self.tried.insert((dict.identity(), pattern.len(), false)) => false,
            Some(dict) => dict.keys().any(|key| self.query.scalar(&key, pattern)) || self.within(value, pattern, depth),
            None if let Some(items) = value.to_vec() => items.iter().any(|item| self.value(item, pattern, depth + 1)),
            None => self.query.scalar(value, pattern),
        }
    }

    /// `*:value`: at any depth below `dict`.
    fn anywhere(&mut self, dict: &Dict, pattern: &str, depth: usize) -> bool {
        if depth > MAX_DEPTH || !self.tried.insert((dict.identity(), pattern.len(), true)) {
            return false;
        }
        self.value(&dict.clone().into(), pattern, depth)
            || dict.values().any(|value| match value.as_dict() {
                Some(dict) => self.anywhere(dict, pattern, depth + 1),
                None => self.value(&value, pattern, depth + 1),
            })
    }
}
