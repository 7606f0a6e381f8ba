//! The words of requisites, and the items listed under them.

use std::fmt;
use std::sync::Arc;

use zester_plan::RequisiteKind::{self, *};
use zester_value::{Items, Value, dict};

use crate::Error;
use crate::error::Findings;
use crate::high::Argument;
use crate::place::Place;

/// The requisites that a state declares on others, in the order that Salt links them.
pub const DIRECT: [RequisiteKind; 11] =
    [Require, RequireAny, Watch, WatchAny, Prereq, Onfail, OnfailAny, OnfailAll, Onchanges, OnchangesAny, Listen];

pub fn direct_kind(key: &str) -> Option<RequisiteKind> {
    DIRECT.into_iter().find(|kind| kind.keyword() == key)
}

/// The requisite that a word such as `watch_in` gives to the states that it names.
pub fn reverse_kind(key: &str) -> Option<RequisiteKind> {
    direct_kind(key.strip_suffix("_in")?)
        .filter(|kind| matches!(kind, Require | Watch | Onchanges | Onfail | Prereq | Listen))
}

pub fn is_reverse(key: &str) -> bool {
    key == "use_in" || reverse_kind(key).is_some()
}

/// Whether the compiler acts on this argument, so that the state function never sees it.
pub fn needs_compiler(key: &str) -> bool {
    matches!(key, "names" | "use") || direct_kind(key).is_some() || is_reverse(key)
}

/// `file: /etc/motd`, `sls: web`, or a bare ID or name. The name may be a glob.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub module: Option<Arc<str>>,
    pub name: Arc<str>,
}

pub enum Fault {
    Shape,
    Dotted(String),
    NotText(&'static str),
}

impl Fault {
    /// `subject` names the state that has the requisite.
    pub fn explain(&self, subject: &str, place: &Place) -> Error {
        Error::new(match self {
            Self::Shape => format!("Requisite declaration in {subject} is not formed as a single key dictionary"),
            Self::Dotted(key) => format!(
                "Invalid requisite type '{key}' in {subject}. Requisite types must not contain dots, did you mean '{}'?",
                key.split('.').next().unwrap_or_default()
            ),
            Self::NotText(kind) => format!("A requisite in {subject} must have a string as the value, not {kind}"),
        })
        .at(place)
    }
}

impl Reference {
    /// `None` for an item such as `file:` that a template left without a name, which Salt skips.
    pub fn parse(item: &Value) -> Result<Option<Self>, Fault> {
        let (module, name) = match item {
            Value::Str(name) | Value::Markup(name) => return Ok(Some(Self { module: None, name: name.clone() })),
            Value::Dict(entry) => entry.only_entry().ok_or(Fault::Shape)?,
            _ => return Err(Fault::Shape),
        };
        let module = match module {
            Value::Str(module) if module.contains('.') => return Err(Fault::Dotted(module.to_string())),
            Value::Str(module) => Some(module).filter(|module| &**module != "id"),
            _ => return Err(Fault::Shape),
        };
        match name {
            Value::None => Ok(None),
            Value::Str(name) | Value::Markup(name) => Ok(Some(Self { module, name })),
            Value::Int(number) => Ok(Some(Self { module, name: number.to_string().into() })),
            other => Err(Fault::NotText(other.kind())),
        }
    }

    /// The references in an argument of the state `id`, each with its position.
    pub fn list(argument: &Argument, id: &str, findings: &mut Findings) -> Vec<(Self, usize)> {
        let items = match &argument.value {
            Value::None => Items::default(),
            Value::Dict(entries) => {
                Items::new(entries.iter().map(|(module, name)| dict! { module => name }.into()).collect())
            }
            value => value.items().unwrap_or_else(|| {
                let message = format!("{} in state '{id}' is not a list, and is skipped", argument.key);
                findings.warn(Error::new(message).at(&argument.place()));
                Items::default()
            }),
        };
        let parse = |(index, item): (usize, &Value)| match Self::parse(item) {
            Ok(reference) => Some((reference?, index)),
            Err(_) if item.is_none() => None,
            Err(fault) => {
                findings.error(fault.explain(&format!("state '{id}'"), &argument.place().child(index)));
                None
            }
        };
        items.iter().enumerate().filter_map(parse).collect()
    }

    pub fn is_file(&self) -> bool {
        self.module.as_deref() == Some("sls")
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.module.as_deref().unwrap_or("id"), self.name)
    }
}
