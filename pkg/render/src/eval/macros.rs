use std::fmt;
use std::sync::Arc;

use zester_value::{Dict, Object, Value};

use super::Run;
use super::scope::ScopeId;
use crate::error::did_you_mean;
use crate::fault::{Fault, Result, fail};
use crate::python::{Arguments, tuple};
use crate::syntax::ast::{Argument, Expression, Macro, Template};
use crate::wording::words;

/// A macro, with the scope that defined it.
pub struct Closure {
    definition: Arc<Macro>,
    template: Arc<Template>,
    scope: ScopeId,
    autoescape: bool,
    run: usize,
}

impl Closure {
    pub fn attribute(&self, name: &str) -> Option<Value> {
        let definition = &self.definition;
        Some(match name {
            "name" => definition.name.text.clone().into(),
            "arguments" => tuple(definition.parameters.iter().map(|(name, _)| name.text.clone().into())),
            "catch_varargs" => definition.uses_varargs.into(),
            "catch_kwargs" => definition.uses_kwargs.into(),
            "caller" => definition.uses_caller.into(),
            _ => return None,
        })
    }
}

impl Object for Closure {
    fn type_name(&self) -> &'static str {
        "Macro"
    }
}

impl fmt::Display for Closure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<Macro '{}'>", self.definition.name)
    }
}

/// A call's arguments, sorted by what the macro does with them.
struct Bound {
    parameters: Vec<Option<Value>>,
    varargs: Vec<Value>,
    kwargs: Vec<(Arc<str>, Value)>,
    caller: Option<Value>,
}

fn bind(definition: &Macro, mut arguments: Arguments) -> Result<Bound> {
    let (name, count) = (&definition.name, definition.parameters.len());
    let mut positional = std::mem::take(&mut arguments.positional).into_iter();
    let parameters =
        definition.parameters.iter().map(|(name, _)| positional.next().or_else(|| arguments.take_named(&name.text)));
    let parameters = parameters.collect();
    let caller = if definition.uses_caller { arguments.take_named("caller") } else { None };
    if let Some((keyword, _)) = arguments.named.first().filter(|_| !definition.uses_kwargs) {
        let known = definition.parameters.iter().map(|(name, _)| &*name.text);
        let fault = Fault::new(words!("macro '{name}' takes no keyword argument '{keyword}'"));
        return Err(fault.with_hint(did_you_mean(keyword, known)));
    }
    if positional.len() > 0 && !definition.uses_varargs {
        fail!("macro '{name}' takes not more than {count} argument(s)");
    }
    Ok(Bound { parameters, varargs: positional.collect(), kwargs: arguments.named, caller })
}

impl Run<'_> {
    pub(super) fn closure(&mut self, definition: &Arc<Macro>) -> Value {
        Value::Object(Arc::new(Closure {
            definition: definition.clone(),
            template: self.template.clone(),
            scope: self.scopes.keep(),
            autoescape: self.autoescape,
            run: self.id,
        }))
    }

    pub(super) fn call_block(
        &mut self,
        callee: &Expression,
        written: &[Argument],
        caller: &Arc<Macro>,
    ) -> Result<Value> {
        let function = self.evaluate(callee)?;
        let mut arguments = self.arguments(written)?;
        arguments.add_named("caller".into(), self.closure(caller))?;
        self.call(&function, arguments)
    }

    pub(super) fn call_macro(&mut self, closure: &Closure, arguments: Arguments) -> Result<Value> {
        let definition = &closure.definition;
        self.check_owner(closure.run, &definition.name.text)?;
        let bound = bind(definition, arguments)?;
        let called = self.capture(|this| {
            let outer = std::mem::replace(&mut this.autoescape, closure.autoescape);
            let flow = this.visit("called", &closure.template, |this| {
                this.scoped(Some(closure.scope), |this| {
                    this.define_parameters(definition, bound)?;
                    this.body(&definition.body)
                })
            });
            this.autoescape = outer;
            flow
        });
        Ok(called?.1)
    }

    fn define_parameters(&mut self, definition: &Macro, bound: Bound) -> Result<()> {
        let mut defaulted = Vec::new();
        for ((name, default), given) in definition.parameters.iter().zip(bound.parameters) {
            if let (None, Some(default)) = (&given, default) {
                defaulted.push((name, default));
            }
            let value = given.unwrap_or_else(|| self.undefined(format!("parameter '{name}' was not provided")));
            self.scopes.set(name, value);
        }
        if definition.uses_varargs {
            self.spend(super::NESTING_STEPS)?;
            self.scopes.set(&"varargs".into(), tuple(bound.varargs));
        }
        if definition.uses_kwargs {
            self.spend(super::NESTING_STEPS)?;
            self.scopes.set(&"kwargs".into(), Dict::from_iter(bound.kwargs).into());
        }
        if definition.uses_caller {
            let caller = bound.caller.unwrap_or_else(|| self.undefined("No caller defined"));
            self.scopes.set(&"caller".into(), caller);
        }
        for (name, default) in defaulted {
            let value = self.evaluate(default)?;
            self.scopes.set(name, value);
        }
        Ok(())
    }
}
