use std::sync::Arc;

use zester_value::Value;

use super::import::Module;
use super::inherit::{BlockCall, OwnBlocks};
use super::loops::LoopState;
use super::macros::Closure;
use super::salt::SaltFunction;
use super::{Run, salt};
use crate::fault::{Result, fail};
use crate::python::{self, Arguments, Builtin, Function, methods};
use crate::syntax::ast::{Argument, Expression, ExpressionKind};

pub fn is_callable(value: &Value) -> bool {
    matches!(value, Value::Undefined(_))
        || value.as_object::<Closure>().is_some()
        || value.as_object::<SaltFunction>().is_some()
        || value.as_object::<Function>().is_some()
        || value.as_object::<BlockCall>().is_some()
        || value.as_object::<LoopState>().is_some()
        || value.as_object::<python::Joiner>().is_some()
        || value.as_object::<python::Held>().is_some_and(|held| held.known("callable").is_true())
}

/// An attribute of one of the objects that the evaluator makes.
pub fn template_attribute(run: &mut Run, owner: &Value, name: &str) -> Result<Option<Value>> {
    if let Some(state) = owner.as_object::<LoopState>() {
        return state.attribute(run, name);
    }
    Ok(if let Some(module) = owner.as_object::<Module>() {
        module.exports.get(name)
    } else if let Some(closure) = owner.as_object::<Closure>() {
        closure.attribute(name)
    } else if owner.as_object::<OwnBlocks>().is_some() {
        run.block_call(&name.into(), 0)
    } else if let Some(block) = owner.as_object::<BlockCall>() {
        (name == "super").then(|| run.block_call(&block.name, block.level + 1)).flatten()
    } else {
        salt::member(run, owner, name)
    })
}

impl Run<'_> {
    pub(super) fn arguments(&mut self, written: &[Argument]) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for argument in written {
            match argument {
                Argument::Positional(value) => arguments.positional.push(self.evaluate(value)?),
                Argument::Named(name, value) => arguments.add_named(name.text.clone(), self.evaluate(value)?)?,
                Argument::Spread(values) => {
                    let values = self.evaluate(values)?;
                    arguments.positional.extend(self.items(&values)?);
                }
                Argument::SpreadNamed(values) => {
                    let values = self.evaluate(values)?;
                    self.spread_named(&values, &mut arguments)?;
                }
            }
        }
        Ok(arguments)
    }

    fn spread_named(&mut self, values: &Value, arguments: &mut Arguments) -> Result<()> {
        let Value::Dict(dict) = python::defined(values)? else {
            fail!("the argument after ** must be a mapping, not {}", values.type_name());
        };
        for (key, value) in dict.iter() {
            let (Value::Str(name) | Value::Markup(name)) = key else { fail!("keywords must be strings") };
            self.spend(1 + arguments.named.len() / 16)?;
            arguments.add_named(name, value)?;
        }
        Ok(())
    }

    pub(super) fn call_expression(&mut self, callee: &Expression, written: &[Argument], line: u32) -> Result<Value> {
        let function = match &callee.kind {
            ExpressionKind::Attribute(owner, name) => {
                let owner = self.evaluate(owner)?;
                if let Some((name, method)) = methods::find(&owner, &name.text) {
                    let arguments = self.arguments(written)?;
                    return self.method(name, method, owner, arguments);
                }
                self.attribute(&owner, &name.text)?
            }
            _ => self.evaluate(callee)?,
        };
        python::usable(&function)?;
        let arguments = self.arguments(written)?;
        self.line = line;
        self.call(&function, arguments)
    }

    pub fn call(&mut self, function: &Value, arguments: Arguments) -> Result<Value> {
        if let Some(SaltFunction(name)) = function.as_object() {
            self.call_salt(name, arguments)
        } else if let Some(closure) = function.as_object::<Closure>() {
            self.call_macro(closure, arguments)
        } else if let Some(Function { name, builtin, owner }) = function.as_object() {
            self.method(name, *builtin, owner.clone(), arguments)
        } else if let Some(state) = function.as_object::<LoopState>() {
            self.recurse(state, arguments)
        } else if let Some(block) = function.as_object::<BlockCall>() {
            arguments.none()?;
            self.call_block_again(block)
        } else if let Some(joiner) = function.as_object::<python::Joiner>() {
            Ok(joiner.next())
        } else if python::Held::is_among(&[function]) {
            self.in_python("call", &[function], arguments)
        } else {
            fail!("'{}' object is not callable", python::usable(function)?.type_name())
        }
    }

    fn method(&mut self, name: &str, method: Builtin, owner: Value, arguments: Arguments) -> Result<Value> {
        let outcome = self.builtin(method, owner, arguments);
        if name == "raise" { outcome } else { outcome.map_err(|fault| fault.within(|| format!("{name}()"))) }
    }

    /// Calls a filter, a test or a method, and pays for the text that it reads and makes.
    pub fn builtin(&mut self, function: Builtin, subject: Value, arguments: Arguments) -> Result<Value> {
        let size = |value: &Value| value.as_bytes().map_or(0, <[u8]>::len);
        self.spend_on_text(size(&subject))?;
        let result = function(self, subject, arguments)?;
        self.spend_on_text(size(&result))?;

        Ok(result)
    }

    /// Calls a filter or a test on behalf of another, as `map` and `select` do.
    pub fn apply(&mut self, function: Builtin, subject: Value, arguments: &Arguments) -> Result<Value> {
        self.spend(arguments.positional.len() + arguments.named.len())?;
        self.node(self.line, |this| this.builtin(function, subject, arguments.clone()))
    }

    pub(super) fn check_owner(&self, run: usize, name: &Arc<str>) -> Result<()> {
        if run != self.id {
            fail!("'{name}' belongs to another template's render and cannot be used here");
        }
        Ok(())
    }
}
