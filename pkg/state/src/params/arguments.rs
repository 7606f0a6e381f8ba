use std::collections::VecDeque;

use zester_value::{Dict, Value};

use super::{FromArg, Signature, convert, did_you_mean};
use crate::{Context, Error, Result, fail};

/// The arguments of one call. Parsing takes them out, so what remains is unknown.
pub struct Arguments {
    function: &'static str,
    positional: VecDeque<Value>,
    named: Vec<(Value, Value)>,
    /// A bit for the length of each name. Most parameters are not given, and this shows it without a search.
    lengths: u64,
    /// Names that someone other than the function reads, such as the runner.
    is_shared: fn(&str) -> bool,
}

fn length_bit(name: &str) -> u64 {
    1 << (name.len() % 64)
}

impl Arguments {
    pub fn new(function: &'static str, positional: Vec<Value>, named: impl Iterator<Item = (Value, Value)>) -> Self {
        let named: Vec<_> = named.collect();
        Self {
            function,
            positional: positional.into(),
            lengths: named.iter().filter_map(|(key, _)| key.as_str()).fold(0, |bits, name| bits | length_bit(name)),
            named,
            is_shared: |name| name.starts_with("__"),
        }
    }

    pub(crate) fn sharing(self, is_shared: fn(&str) -> bool) -> Self {
        Self { is_shared, ..self }
    }

    #[inline]
    fn may_have(&self, names: &[&'static str]) -> bool {
        !self.positional.is_empty() || names.iter().any(|name| self.lengths & length_bit(name) != 0)
    }

    /// The last spelling given wins, so an alias beats the `name` that a state takes from its ID.
    fn take(&mut self, names: &[&'static str]) -> Result<Option<(&'static str, Value)>> {
        let mut found = None;
        for name in names {
            if let Some(index) = self.named.iter().position(|(key, _)| key == name) {
                found = Some((*name, self.named.remove(index).1));
            }
        }
        match (self.positional.pop_front(), found) {
            (Some(_), Some((name, _))) => fail!("{} got two values for '{name}'", self.function),
            (Some(value), None) => Ok(names.first().map(|name| (*name, value))),
            (None, found) => Ok(found),
        }
    }

    /// Before a secret parameter is taken.
    pub fn note_secret(&self, names: &[&'static str]) {
        let named = self.named.iter().filter(|(key, _)| names.iter().any(|name| key == name)).map(|(_, value)| value);
        self.positional.front().into_iter().chain(named).for_each(zester_value::secret::note_declared);
    }

    #[inline(never)]
    pub fn optional<T: FromArg>(&mut self, names: &[&'static str]) -> Result<Option<T>> {
        if !self.may_have(names) {
            return Ok(None);
        }
        match self.take(names)? {
            None => Ok(None),
            Some((_, Value::None)) => Ok(T::null()),
            Some((name, value)) => convert(name, &value).map(Some),
        }
    }

    #[inline(never)]
    pub fn required<T: FromArg>(&mut self, names: &[&'static str]) -> Result<T> {
        self.optional(names)?.or_else(T::absent).ok_or_else(|| self.missing(names))
    }

    fn missing(&self, names: &[&'static str]) -> Error {
        Error::public(format_args!("Missing parameter {} for {}", names.first().unwrap_or(&""), self.function))
    }

    pub fn variadic<T: FromArg>(&mut self, names: &[&'static str]) -> Result<Vec<T>> {
        self.positional.drain(..).map(|value| convert(names.first().unwrap_or(&""), &value)).collect()
    }

    /// The named arguments that are not yet taken and not null.
    pub fn given(&self) -> impl Iterator<Item = &str> {
        let names = self.named.iter().filter(|(_, value)| !value.is_none()).filter_map(|(key, _)| key.as_str());
        names.filter(|name| !(self.is_shared)(name))
    }

    /// All that is left, shared or not.
    pub(crate) fn take_named(&mut self) -> Vec<(Value, Value)> {
        std::mem::take(&mut self.named)
    }

    pub fn rest(&mut self) -> Dict {
        let is_shared = self.is_shared;
        self.named.extract_if(.., |(key, _)| !key.as_str().is_some_and(is_shared)).collect()
    }

    /// Refuses, or warns of, whatever parsing left.
    pub fn finish(&mut self, signature: fn() -> Signature, cx: &Context) -> Result<()> {
        let function = self.function;
        if !self.positional.is_empty() {
            fail!("{function} got {} more positional argument(s) than it takes", self.positional.len());
        }
        self.named.retain(|(key, _)| !key.as_str().is_some_and(self.is_shared));
        if self.named.is_empty() {
            return Ok(());
        }
        let signature = signature();
        for (key, value) in self.named.drain(..) {
            let name = key.to_string();
            if signature.unsupported.contains(&name.as_str()) {
                if !value.is_none() {
                    return Err(Error::public(format_args!(
                        "zester does not support the argument '{name}' of {function}"
                    )));
                }
            } else if !signature.no_effect.contains(&name.as_str()) {
                let hint = did_you_mean(&name, signature.names().chain(crate::run::known_everywhere()));
                if !signature.lenient {
                    fail!("'{name}' is an invalid keyword argument for '{function}'.{hint}");
                }
                cx.warn(format!("'{name}' is not an argument of {function} and has no effect.{hint}"));
            }
        }
        Ok(())
    }
}
