//! Matching `key:subkey:value` against grains or pillar.

use zester_pattern::{Flags, Regex, glob};
use zester_value::{Dict, MAX_DEPTH, Value};

use crate::Error;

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
        self.within(&data.clone().into(), &self.expression, 0)
    }

    /// Every way to read `expression` as a path and a value.
    fn splits<'a>(&'a self, expression: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        expression
            .match_indices(&self.delimiter)
            .map(|(at, found)| (&expression[..at], &expression[at + found.len()..]))
    }

    fn within(&self, data: &Value, expression: &str, depth: usize) -> bool {
        self.splits(expression).any(|(path, pattern)| match (path, data.as_dict()) {
            ("*", Some(dict)) => self.anywhere(dict, pattern, depth + 1),
            _ => data.traverse(path, &self.delimiter).is_some_and(|found| self.value(&found, pattern, depth + 1)),
        })
    }

    fn value(&self, value: &Value, pattern: &str, depth: usize) -> bool {
        match (value.as_dict(), value.to_vec()) {
            _ if depth > MAX_DEPTH => false,
            (Some(dict), _) => dict.keys().any(|key| self.scalar(&key, pattern)) || self.within(value, pattern, depth),
            (_, Some(items)) => items.iter().any(|item| self.value(item, pattern, depth + 1)),
            _ => self.scalar(value, pattern),
        }
    }

    /// `*:value`: at any depth below `dict`.
    fn anywhere(&self, dict: &Dict, pattern: &str, depth: usize) -> bool {
        let below = |value: Value| match value.as_dict() {
            Some(dict) => self.anywhere(dict, pattern, depth + 1),
            None => self.value(&value, pattern, depth + 1),
        };
        depth <= MAX_DEPTH && (self.value(&dict.clone().into(), pattern, depth) || dict.values().any(below))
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
