//! YAML and TOML as one tree, in which every value knows its line.

mod toml;
mod yaml;

use std::sync::Arc;

use zester_plan::Origin;
use zester_state::did_you_mean;
use zester_value::{Dict, Value, text};

use crate::{Invalid, Result, invalid};

const MAX_DEPTH: usize = 64;

#[derive(Clone)]
pub struct Node {
    pub origin: Origin,
    pub data: Data,
}

#[derive(Clone)]
pub enum Data {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

fn at(file: &Arc<str>, line: u32) -> Origin {
    Origin { file: file.clone(), line: Some(line) }
}

/// A name that ends in `.toml`, in any case, is TOML, and any other is YAML.
pub fn parse(file: &Arc<str>, bytes: &[u8]) -> Result<Node> {
    let text = text::decode(bytes).map_err(|error| invalid(&at(file, error.line()), error.to_string()))?;
    if file.to_ascii_lowercase().ends_with(".toml") {
        toml::parse(file, &text.replace("\r\n", "\n"))
    } else {
        yaml::parse(file, text)
    }
}

impl Node {
    pub fn invalid(&self, cause: impl Into<String>) -> Invalid {
        invalid(&self.origin, cause)
    }

    pub fn value(&self) -> Value {
        match &self.data {
            Data::Scalar(value) => value.clone(),
            Data::List(items) => items.iter().map(Self::value).collect(),
            Data::Map(entries) => entries.iter().map(|(key, node)| (key, node.value())).collect::<Dict>().into(),
        }
    }

    pub fn text(&self, what: &str) -> Result<&str> {
        match &self.data {
            Data::Scalar(Value::Str(text)) if !text.is_empty() => Ok(text),
            _ => Err(self.invalid(format!("{what} must be a string that is not empty"))),
        }
    }

    pub fn items(&self, what: &str) -> Result<&[Node]> {
        if let Data::List(items) = &self.data { Ok(items) } else { Err(self.invalid(format!("{what} must be a list"))) }
    }

    pub fn entries(&self, what: &str) -> Result<&[(String, Node)]> {
        if let Data::Map(entries) = &self.data {
            Ok(entries)
        } else {
            Err(self.invalid(format!("{what} must be a mapping")))
        }
    }

    /// Refuses anything but a mapping with only these keys.
    pub fn keep_to(&self, what: &str, known: &[&str]) -> Result<()> {
        match self.entries(what)?.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, node)) => Err(node
                .invalid(format!("'{key}' is not a field of {what}.{}", did_you_mean(key, known.iter().copied())))
                .or_discreetly(format!("{what} has a field that is not known"))),
            None => Ok(()),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries("").ok()?.iter().find(|(known, _)| known == key).map(|(_, node)| node)
    }

    pub fn required(&self, key: &str) -> Result<&Node> {
        self.get(key).ok_or_else(|| self.invalid(format!("'{key}' is required")))
    }

    /// The items of a list that may be left out.
    pub fn list(&self, key: &str) -> Result<&[Node]> {
        self.get(key).map_or(Ok(&[]), |node| node.items(&format!("'{key}'")))
    }

    /// Whether `sensitive` is there and is anything but false, so that even a misspelt `true` conceals.
    pub fn may_be_sensitive(&self) -> bool {
        self.get("sensitive").is_some_and(|flag| flag.value().as_bool() != Some(false))
    }

    /// Whether any string within passes the test.
    pub fn has_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        match &self.data {
            Data::Scalar(value) => value.as_str().is_some_and(test),
            Data::List(items) => items.iter().any(|item| item.has_text(test)),
            Data::Map(entries) => entries.iter().any(|(_, node)| node.has_text(test)),
        }
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        let read =
            |node: &Node| node.value().as_bool().ok_or_else(|| node.invalid(format!("'{key}' must be true or false")));
        self.get(key).map_or(Ok(false), read)
    }
}
