//! Variables. Scopes live in one stack, so that a macro can point at the scope that holds it without a cycle.

use zester_value::{Dict, Value};

use super::Run;
use super::salt::Salt;
use crate::fault::{Result, fail};
use crate::library;
use crate::limits::MAX_SCOPES;
use crate::syntax::ast::Name;

pub type ScopeId = usize;

#[derive(Clone)]
struct Variable {
    name: Name,
    value: Value,
    /// Imported names are not exported again.
    is_exported: bool,
}

struct Scope {
    variables: Vec<Variable>,
    parent: Option<ScopeId>,
}

#[derive(Default)]
pub struct Scopes {
    stack: Vec<Scope>,
    pub current: ScopeId,
    /// This many scopes stay when they end, because a macro may still read them.
    kept: usize,
}

impl Scopes {
    pub fn enter(&mut self, parent: Option<ScopeId>) -> Result<()> {
        if self.stack.len() >= MAX_SCOPES {
            fail!("the template defines macros or call blocks more than {} times", MAX_SCOPES);
        }
        self.current = self.stack.len();
        self.stack.push(Scope { variables: Vec::new(), parent });
        Ok(())
    }

    /// The current scope, for something that outlives it.
    pub fn keep(&mut self) -> ScopeId {
        self.kept = self.kept.max(self.current + 1);
        self.current
    }

    pub fn set(&mut self, name: &Name, value: Value) {
        self.define(name, value, true);
    }

    pub fn define(&mut self, name: &Name, value: Value, is_exported: bool) {
        let Some(scope) = self.stack.get_mut(self.current) else { return };
        match scope.variables.iter_mut().find(|variable| variable.name == *name) {
            Some(variable) => (variable.value, variable.is_exported) = (value, is_exported),
            None => scope.variables.push(Variable { name: name.clone(), value, is_exported }),
        }
    }

    fn outwards(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(self.stack.get(self.current), |scope| self.stack.get(scope.parent?))
    }

    fn find(&self, name: &Name) -> Option<&Value> {
        self.outwards().find_map(|scope| Some(&scope.variables.iter().find(|variable| variable.name == *name)?.value))
    }

    /// Every variable in reach, innermost first. A name that is shadowed comes again.
    pub fn visible(&self) -> impl Iterator<Item = (&Name, &Value)> {
        self.outwards().flat_map(|scope| &scope.variables).map(|variable| (&variable.name, &variable.value))
    }

    pub fn exports(&self) -> Dict {
        let variables = self.outwards().take(1).flat_map(|scope| &scope.variables);
        let exported = variables.filter(|variable| variable.is_exported && !variable.name.text.starts_with('_'));
        exported.map(|variable| (variable.name.text.clone(), variable.value.clone())).collect()
    }
}

impl Run<'_> {
    pub(super) fn scoped<T>(&mut self, parent: Option<ScopeId>, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.scopes.current;
        self.scopes.enter(parent)?;
        let inner = self.scopes.current;
        let outcome = run(self);
        self.scopes.current = outer;
        self.scopes.stack.truncate(inner.max(self.scopes.kept));
        outcome
    }

    pub(super) fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scoped(Some(self.scopes.current), run)
    }

    /// Runs in a copy of all that is in reach now, which later assignments here do not change.
    pub(super) fn in_snapshot<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let copy: Vec<_> = self.scopes.outwards().flat_map(|scope| &scope.variables).cloned().collect();
        self.spend(copy.len())?;
        self.scoped(None, |this| {
            if let Some(scope) = this.scopes.stack.last_mut() {
                scope.variables = copy;
            }
            run(this)
        })
    }

    pub(super) fn variable(&mut self, name: &Name) -> Value {
        if let Some(value) = self.scopes.find(name) {
            return value.clone();
        }
        let global = self.setting.variables.get(&name.text).or_else(|| match &*name.text {
            "salt" => Some(Value::Object(std::sync::Arc::new(Salt))),
            "self" => Some(self.own_blocks()),
            other => library::global(other),
        });
        global.unwrap_or_else(|| self.undefined_variable(name))
    }

    /// Every variable in reach, without the built-in ones.
    pub fn context(&self) -> Dict {
        let context = self.setting.variables.shallow_copy();
        let visible: Vec<_> = self.scopes.visible().collect();
        context.extend(visible.into_iter().rev().map(|(name, value)| (name.text.clone().into(), value.clone())));
        context
    }
}
