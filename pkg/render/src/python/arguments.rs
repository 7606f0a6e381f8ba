use std::sync::Arc;

use zester_value::Value;

use crate::error::did_you_mean;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::wording::words;

/// A filter, a test, a method or a global function. The value is the input or the owner.
pub type Builtin = fn(&mut Run, Value, Arguments) -> Result<Value>;

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Arc<str>, Value)>,
}

/// One parameter of a built-in function, and its value if the call gave one.
pub struct Parameter {
    name: &'static str,
    pub value: Option<Value>,
}

impl From<Vec<Value>> for Arguments {
    fn from(positional: Vec<Value>) -> Self {
        Self { positional, named: Vec::new() }
    }
}

impl Arguments {
    pub fn add_named(&mut self, name: Arc<str>, value: Value) -> Result<()> {
        if self.named.iter().any(|(given, _)| *given == name) {
            fail!("got multiple values for keyword argument '{name}'");
        }
        self.named.push((name, value));
        Ok(())
    }

    pub fn take_named(&mut self, name: &str) -> Option<Value> {
        let index = self.named.iter().position(|(given, _)| **given == *name)?;
        Some(self.named.remove(index).1)
    }

    /// Matches the arguments to `names`, by position and then by keyword.
    pub fn bind<const N: usize>(mut self, names: [&'static str; N]) -> Result<[Parameter; N]> {
        if self.positional.len() > N {
            fail!("takes at most {N} argument(s), and {} were given", self.positional.len());
        }
        let mut positional = std::mem::take(&mut self.positional).into_iter();
        let parameters =
            names.map(|name| Parameter { name, value: positional.next().or_else(|| self.take_named(name)) });
        match self.named.first() {
            None => Ok(parameters),
            Some((name, _)) if names.contains(&&**name) => fail!("got multiple values for argument '{name}'"),
            Some((name, _)) => {
                Err(Fault::new(words!("got an unexpected keyword argument '{name}'"))
                    .with_hint(did_you_mean(name, names)))
            }
        }
    }

    pub fn none(self) -> Result<()> {
        self.bind([]).map(drop)
    }

    pub fn one(self, name: &'static str) -> Result<Parameter> {
        self.bind([name]).map(|[parameter]| parameter)
    }

    pub fn all_positional(mut self) -> Result<Vec<Value>> {
        let positional = std::mem::take(&mut self.positional);
        self.none().map(|()| positional)
    }
}

impl Parameter {
    fn read<T>(&self, value: &Value, read: impl FnOnce(&Value) -> Result<T>) -> Result<T> {
        super::defined(value)?;
        read(value).map_err(|fault| fault.within(|| format!("argument '{}'", self.name)))
    }

    pub fn required(&self) -> Result<Value> {
        self.value.clone().ok_or_else(|| Fault::new(words!("the argument '{}' is missing", self.name)))
    }

    pub fn or(self, default: impl Into<Value>) -> Value {
        self.value.unwrap_or_else(|| default.into())
    }

    /// The value, unless it is left out or `None`.
    pub fn given(&self) -> Option<&Value> {
        self.value.as_ref().filter(|value| !value.is_none())
    }

    pub fn text(&self) -> Result<Arc<str>> {
        match self.required()? {
            Value::Str(text) | Value::Markup(text) => Ok(text),
            other => self.read(&other, |other| super::string(other).map(Into::into)),
        }
    }

    pub fn optional_text(&self) -> Result<Option<Arc<str>>> {
        self.given().map(|_| self.text()).transpose()
    }

    pub fn text_or(&self, default: &str) -> Result<Arc<str>> {
        Ok(self.optional_text()?.unwrap_or_else(|| default.into()))
    }

    pub fn integer(&self) -> Result<i64> {
        self.read(&self.required()?, super::integer)
    }

    pub fn optional_integer(&self) -> Result<Option<i64>> {
        self.given().map(|_| self.integer()).transpose()
    }

    pub fn integer_or(&self, default: i64) -> Result<i64> {
        Ok(self.optional_integer()?.unwrap_or(default))
    }

    /// A width or a number of items. Below zero it is zero.
    pub fn size_or(&self, default: i64) -> Result<usize> {
        Ok(usize::try_from(self.integer_or(default)?).unwrap_or(0))
    }

    /// How often to do something. Left out or below zero, there is no limit.
    pub fn limit(&self) -> Result<usize> {
        Ok(usize::try_from(self.integer_or(-1)?).unwrap_or(usize::MAX))
    }

    pub fn flag(&self) -> Result<bool> {
        self.flag_or(false)
    }

    pub fn flag_or(&self, default: bool) -> Result<bool> {
        self.value.as_ref().map_or(Ok(default), super::truth)
    }
}
