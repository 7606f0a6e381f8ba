//! One ID's declaration, checked for its shape.

use std::sync::Arc;

use zester_value::Value;

use super::{Argument, Call, State};
use crate::Error;
use crate::error::Findings;
use crate::low::{Reference, direct_kind};
use crate::place::Place;

pub(super) struct Parser<'a> {
    pub id: &'a str,
    pub place: Place,
    pub findings: &'a mut Findings,
}

impl Parser<'_> {
    /// What has the wrong shape is reported and left out.
    pub fn state(mut self, body: &Value) -> State {
        let calls = match body {
            Value::Str(short) if short.contains('.') => vec![self.empty_call(short, self.place.clone())],
            Value::Dict(body) => self.calls(body.iter().map(|(key, items)| (key.to_text().into(), items)).collect()),
            _ => {
                let message = format!("ID {} in SLS {} is not a dictionary", self.id, self.place.sls());
                self.findings.error(Error::new(message).at(&self.place).note(format!("it is {}", body.kind())));
                Vec::new()
            }
        };
        State { place: self.place, calls }
    }

    fn subject(&self) -> String {
        format!("state '{}' in SLS '{}'", self.id, self.place.sls())
    }

    fn calls(&mut self, mut entries: Vec<(String, Value)>) -> Vec<Call> {
        // In Salt's order, `file:` with its function in the list runs before any `pkg.installed:` of the same ID.
        entries.sort_by_key(|(key, _)| key.contains('.'));
        let mut calls = Vec::<Call>::with_capacity(entries.len());
        for (key, items) in entries.iter().filter(|(key, _)| !key.starts_with("__")) {
            let mut call = self.empty_call(key, self.place.child(key));
            let outcome = if calls.iter().any(|other| other.module == call.module) {
                let (id, sls) = (self.id, self.place.sls());
                let message = format!("ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type");
                Err(Error::new(message).at(&call.place).note("give one of them an ID of its own"))
            } else {
                self.fill(&mut call, key, items)
            };
            match outcome {
                Ok(()) => calls.push(call),
                Err(error) => self.findings.error(error),
            }
        }
        calls
    }

    fn empty_call(&self, key: &str, place: Place) -> Call {
        let mut parts = key.split('.').map(Arc::from);
        let module = parts.next().unwrap_or_default();
        Call { module, function: parts.next(), function_at: 0, arguments: Vec::new(), place }
    }

    fn fill(&mut self, call: &mut Call, key: &str, items: &Value) -> Result<(), Error> {
        let (id, sls) = (self.id, self.place.sls());
        let items = match items {
            Value::List(items) => items.items(),
            Value::None => {
                let message =
                    format!("ID '{id}' in SLS '{sls}' contains a short declaration ({key}) with a trailing colon");
                return Err(Error::new(message).at(&call.place).note(format!("drop the colon, or write '{key}: []'")));
            }
            _ => {
                let error = Error::new(format!("State '{id}' in SLS '{sls}' is not formed as a list"));
                return Err(error.at(&call.place).note("start each argument with '- '"));
            }
        };
        let is_dotted = call.function.is_some();
        // One more for the `order` that most calls are given.
        call.arguments.reserve_exact(items.len() + 1);
        items.iter().enumerate().try_for_each(|(index, item)| self.item(call, item, index))?;
        if is_dotted {
            call.function_at = call.arguments.len();
        }
        Ok(())
    }

    fn item(&mut self, call: &mut Call, item: &Value, index: usize) -> Result<(), Error> {
        match item {
            Value::None => {}
            Value::Str(word) if word.trim().contains(' ') || word.contains(':') => {
                let error = Error::new(format!("An item in {} is neither a function nor an argument", self.subject()));
                return Err(error
                    .at(&call.place.child(index))
                    .note("an argument needs a colon and a space after its name"));
            }
            Value::Str(word) => {
                if let Some(first) = call.function.replace(word.clone()) {
                    let subject = self.subject();
                    let message = format!(
                        "Too many functions declared in {subject}. Please choose one of the following: {first}, {word}"
                    );
                    return Err(Error::new(message).at(&call.place.child(index)));
                }
                call.function_at = call.arguments.len();
            }
            Value::Dict(entries) => {
                let entries = entries.table();
                for (position, (key, value)) in entries.iter().enumerate() {
                    let argument = Argument::new(key, value, &call.place, index);
                    self.check(call, &argument, position == 0 && entries.len() > 1)?;
                    call.arguments.push(argument);
                }
            }
            other => {
                let message = format!("An item in {} is {}, and is skipped", self.subject(), other.kind());
                self.findings.warn(Error::new(message).at(&call.place.child(index)));
            }
        }
        Ok(())
    }

    fn check(&mut self, call: &Call, argument: &Argument, has_siblings: bool) -> Result<(), Error> {
        let key = argument.name();
        if key != "names" && direct_kind(key).is_none() {
            return Ok(());
        }
        let Some(items) = argument.value.items() else {
            let what = if key == "names" { "'names' argument".to_owned() } else { format!("{key} statement") };
            let message = format!("The {what} in {} needs to be formed as a list", self.subject());
            return Err(Error::new(message).at(&argument.place()));
        };
        if key == "names" {
            return Ok(());
        }
        if has_siblings {
            let error = Error::new(format!("Multiple dictionaries defined in argument of {}", self.subject()));
            return Err(error.at(&argument.place()).note("start each argument with '- '"));
        }
        if call.get(key).is_some() {
            let message = format!("The {} has more than one {key} list, and only the last counts", self.subject());
            self.findings.warn(Error::new(message).at(&argument.place()));
        }
        for (index, item) in items.iter().enumerate() {
            Reference::parse(item).map_err(|fault| fault.explain(&self.subject(), &argument.place().child(index)))?;
        }
        Ok(())
    }
}
