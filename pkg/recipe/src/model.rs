//! A recipe that has passed every static check.

use std::collections::HashMap;
use std::sync::Arc;

use zester_plan::Origin;
use zester_value::{Dict, Value};

use crate::expression::{Evaluated, Expression, Interpolated, Reference};
use crate::schema::Type;

#[derive(Default)]
pub struct Recipe {
    pub(crate) saltenv: Arc<str>,
    pub(crate) vars: HashMap<String, Var>,
    /// Loops are expanded, and the order is the one they run in.
    pub(crate) resources: Vec<Resource>,
    pub(crate) handlers: Vec<Handler>,
    pub warnings: Vec<String>,
    /// The sealed content of each secret that it names.
    pub sealed: Vec<Vec<u8>>,
}

pub(crate) struct Var {
    pub value: Value,
    pub is_sensitive: bool,
}

/// An id that a resource names, with where it does.
pub(crate) type Mention = (String, Origin);

pub(crate) struct Resource {
    pub id: String,
    pub kind: Type,
    pub origin: Origin,
    /// The loop's index and item.
    pub item: Option<(usize, Value)>,
    /// The path, program or name.
    pub name: String,
    pub with: Vec<(&'static str, Interpolated)>,
    pub when: Option<Expression>,
    pub changed_when: Option<Expression>,
    pub register: Option<String>,
    pub template_vars: Dict,
    pub depends_on: Vec<Mention>,
    /// The positions of `depends_on`, once the resources are in order.
    pub dependencies: Vec<usize>,
    pub notify: Vec<Mention>,
    pub is_sensitive: bool,
}

pub(crate) struct Handler {
    pub id: String,
    pub origin: Origin,
    pub service: String,
    pub action: String,
    pub is_sensitive: bool,
}

impl Recipe {
    /// The numbers of resources, handlers and variables.
    pub fn counts(&self) -> [usize; 3] {
        [self.resources.len(), self.handlers.len(), self.vars.len()]
    }
}

impl Resource {
    pub fn subject(&self) -> String {
        format!("resource '{}'", self.id)
    }

    pub fn notifies(&self, handler: &str) -> bool {
        self.notify.iter().any(|(id, _)| id == handler)
    }

    pub fn field(&self, name: &str) -> Option<&Interpolated> {
        self.with.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn references(&self) -> Vec<&Reference> {
        let conditions = self.when.iter().chain(&self.changed_when).flat_map(Expression::references);
        self.with.iter().flat_map(|(_, value)| value.references()).chain(conditions).collect()
    }

    /// What is known without a host. Everything else is unknown.
    pub fn constant(&self, vars: &HashMap<String, Var>, reference: &Reference) -> Evaluated {
        let found = match reference {
            Reference::Var(name) => {
                vars.get(name).map(|var| var.value.clone()).ok_or_else(|| format!("vars.{name} is not declared"))
            }
            Reference::Item => {
                self.item.clone().map(|(_, item)| item).ok_or_else(|| "'item' is used outside a loop".into())
            }
            Reference::Template(name) => {
                self.template_vars.get(name).ok_or_else(|| format!("template.{name} is not declared"))
            }
            _ => return Ok(None),
        };
        found.map(Some)
    }
}
