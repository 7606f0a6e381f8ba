//! The `salt` variable: `salt['pillar.get']` and `salt.pillar.get`.

use std::fmt;
use std::sync::Arc;

use zester_value::{Dict, Object, Value};

use super::Run;
use crate::fault::{Fault, Result};
use crate::python::{self, Arguments, Builtin};
use crate::wording::Wording;

pub struct Salt;
pub struct SaltModule(pub String);
pub struct SaltFunction(pub String);

impl Salt {
    pub const METHODS: &[(&str, Builtin)] = &[("get", get), ("keys", keys)];
}

fn get(run: &mut Run, salt: Value, arguments: Arguments) -> Result<Value> {
    let [name, default] = arguments.bind(["key", "default"])?;
    let name = name.text()?;
    Ok(member(run, &salt, &name).filter(|_| name.contains('.')).unwrap_or_else(|| default.or(Value::None)))
}

fn keys(run: &mut Run, _: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Ok(run.setting.env.function_names().into())
}

/// The function that `owner[key]` asks for, if `owner` is `salt` or one of its modules.
pub fn function_name(owner: &Value, key: &Value) -> Option<String> {
    match owner.as_object() {
        Some(SaltModule(module)) => Some(format!("{module}.{}", key.as_str()?)),
        None => owner.as_object::<Salt>().and(key.as_str()).map(str::to_owned),
    }
}

pub fn member(run: &Run, owner: &Value, name: &str) -> Option<Value> {
    let function = match owner.as_object() {
        Some(SaltModule(module)) => format!("{module}.{name}"),
        None if owner.as_object::<Salt>().is_none() => return None,
        None if name.contains('.') => name.to_owned(),
        None => return Some(Value::Object(Arc::new(SaltModule(name.to_owned())))),
    };
    run.setting.env.has_function(&function).then(|| Value::Object(Arc::new(SaltFunction(function))))
}

impl Run<'_> {
    /// For a call that leaves the template, which this pays for.
    pub fn plain_arguments(&mut self, arguments: Arguments) -> Result<(Vec<Value>, Dict)> {
        self.spend(20)?;
        let positional = arguments.positional.iter().map(|value| self.plain(value)).collect::<Result<_>>()?;
        let named = arguments.named.iter().map(|(name, value)| Ok((name.clone(), self.plain(value)?)));
        Ok((positional, named.collect::<Result<Dict>>()?))
    }

    pub fn call_salt(&mut self, name: &str, arguments: Arguments) -> Result<Value> {
        let (positional, named) = self.plain_arguments(arguments)?;
        self.setting.env.call(name, positional, named).map_err(|problem| {
            Fault::new(Wording::private(problem, "its message may hold a secret, and is left out"))
                .within(|| format!("salt['{name}'] failed"))
        })
    }

    /// An argument in a form that functions know: a view, a set or a generator becomes a list.
    fn plain(&mut self, value: &Value) -> Result<Value> {
        let value = match value {
            Value::Object(_) if python::is_iterable(value) && !python::Held::is_among(&[value]) => {
                self.items(value)?.into()
            }
            _ => value.clone(),
        };
        self.weigh(&value)?;
        Ok(value)
    }

    /// `salt.name` exists for any name, so only the list of functions can tell whether it is a module.
    pub fn is_missing_module(&self, value: &Value) -> bool {
        value.as_object().is_some_and(|SaltModule(module)| {
            let functions = self.setting.env.function_names();
            !functions.is_empty() && functions.iter().all(|function| function.split('.').next() != Some(module))
        })
    }
}

impl Object for Salt {
    fn type_name(&self) -> &'static str {
        "salt"
    }
}

impl Object for SaltModule {
    fn type_name(&self) -> &'static str {
        "module"
    }
}

impl Object for SaltFunction {
    fn type_name(&self) -> &'static str {
        "function"
    }
}

impl fmt::Display for Salt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<salt>")
    }
}

impl fmt::Display for SaltModule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<module '{}'>", self.0)
    }
}

impl fmt::Display for SaltFunction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "<function '{}'>", self.0)
    }
}
