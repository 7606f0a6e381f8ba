//! `ext_pillar` and `master_tops`: those that are built in, and a tree's Python. One that is missing or fails, fails what
//! depends on it.

mod command;
mod decrypt;
mod file_tree;
mod git;
mod nodegroups;
mod pillar;
mod plain_jinja;
mod saltclass;
mod stack;
mod tops;

use std::path::Path;

pub use pillar::with_external_pillars;
pub use tops::tops;
use zester_python::{Kind, call_plugin, has_file, has_plugin};
use zester_state::Provider;
use zester_state::prelude::*;

/// An entry of `ext_pillar` or `master_tops`.
struct Source<'a> {
    kind: Kind,
    name: &'a str,
}

impl Source<'_> {
    fn fault(&self, problem: impl std::fmt::Display) -> Error {
        let setting = if self.kind == Kind::Pillar { "ext_pillar" } else { "master_tops" };
        Error::new(format_args!("The {setting} '{}' {problem}", self.name))
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        self.fault(format_args!("failed: {cause}"))
    }

    /// The name to look up among those that are built in. As in Salt, a tree's own file wins.
    fn built_in_name(&self, cx: &Context) -> Option<&str> {
        (!has_file(cx, self.kind, self.name)).then_some(self.name)
    }

    /// The mapping that its Python gives. An error quotes no value.
    fn ask_python(&self, cx: &Scope, args: Vec<Value>, kwargs: &Dict) -> Result<Dict> {
        let function = format!("{}.{}", self.name, if self.kind == Kind::Pillar { "ext_pillar" } else { "top" });
        match has_plugin(cx, self.kind, &function) {
            Provider::Nobody(Some(reason)) => Err(self.fault(format_args!("is not available. {reason}"))),
            Provider::Nobody(None) => {
                Err(self
                    .fault(format_args!("is not supported: it is not built in, and _{} lacks it", self.kind.name())))
            }
            _ => match call_plugin(cx, self.kind, &function, args, kwargs) {
                Ok((value, _)) => mapping(value).map_err(|problem| self.fault(format_args!("gave {problem}"))),
                Err(fault) => Err(self.failed(fault.discreet())),
            },
        }
    }
}

/// Nothing is an empty mapping. The error says what the value is instead.
fn mapping(value: Value) -> Result<Dict> {
    match value {
        Value::Dict(data) => Ok(data),
        nothing if !nothing.is_true() => Ok(Dict::new()),
        other => fail!("{}, and not a mapping", other.kind()),
    }
}

/// The error quotes nothing of the text.
fn yaml_mapping(text: &str, what: impl std::fmt::Display) -> Result<Dict> {
    match zester_value::yaml::load(text) {
        Ok(value) => mapping(value).map_err(|problem| Error::new(format_args!("{what} is {problem}"))),
        Err(error) => fail!("{what} is not YAML: {}, at its line {}", error.discreet(), error.line),
    }
}

fn copy(data: &Dict) -> Dict {
    Value::from(data.clone()).deep_copy().as_dict().cloned().unwrap_or_default()
}

fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |error| Error::new(format_args!("cannot read {}: {error}", path.display()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    zester_value::file::read(path, zester_fileserver::MAX_READ_BYTES).map_err(unreadable(path))
}

fn decoded(bytes: &[u8], what: impl std::fmt::Display) -> Result<&str> {
    zester_value::text::decode(bytes).map_err(|error| Error::new(format_args!("{what}: {}", error.discreet())))
}
