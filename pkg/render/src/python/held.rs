//! Objects that stay in a tree's Python, which does to them whatever a template asks.

use std::fmt;
use std::sync::Mutex;

use zester_value::{Dict, Object, Value};

use super::{Arguments, lock};
use crate::eval::Run;
use crate::fault::{Fault, Result};
use crate::wording::Wording;

pub struct Held {
    /// What Python knows it by.
    pub handle: Value,
    /// The answers that need no request: `str`, `repr`, `bool`, `len`, `iterable` and `callable`. Python renews them
    /// whenever it is given the object.
    pub outline: Mutex<Dict>,
}

impl Held {
    pub fn renew(&self, outline: Dict) {
        *lock(&self.outline) = outline;
    }

    pub(crate) fn known(&self, question: &str) -> Value {
        lock(&self.outline).get(question).unwrap_or_default()
    }

    pub(crate) fn is_among(values: &[&Value]) -> bool {
        values.iter().any(|value| value.as_object::<Self>().is_some())
    }
}

impl Object for Held {
    fn type_name(&self) -> &'static str {
        "object"
    }
}

impl fmt::Display for Held {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.known("repr").fmt(out)
    }
}

impl Run<'_> {
    /// `operation` is one of those in the worker's `objects.py`.
    pub fn in_python(&mut self, operation: &str, operands: &[&Value], rest: Arguments) -> Result<Value> {
        let positional = operands.iter().copied().cloned().chain(rest.positional).collect();
        let (positional, named) = self.plain_arguments(Arguments { positional, ..rest })?;
        let answer = self.setting.env.operate(operation, positional, named);
        answer.map_err(|problem| Fault::new(Wording::private(problem, "a Python object raised an exception")))
    }

    /// An attribute or an item, if there is one.
    pub(super) fn held_member(&mut self, operation: &str, owner: &Value, key: &Value) -> Result<Option<Value>> {
        Ok(self.in_python(operation, &[owner, key], Arguments::default())?.to_vec().and_then(|mut found| found.pop()))
    }

    pub(super) fn holds_in_python(&mut self, symbol: &str, left: &Value, right: &Value) -> Result<bool> {
        super::truth(&self.in_python(symbol, &[left, right], Arguments::default())?)
    }
}
