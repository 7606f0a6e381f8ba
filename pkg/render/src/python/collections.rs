//! Python's collections that data files cannot hold.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Mutex;

use zester_value::{Dict, Object, Value};

use super::{boxed, lock, tuple};
use crate::fault::Result;

/// Its members are the keys. Python's order is arbitrary, except that small integers ascend.
pub struct Set(pub Dict);

#[derive(Clone, Copy)]
pub struct Range {
    pub start: i64,
    pub stop: i64,
    /// Not zero.
    pub step: i64,
}

/// `keys()`, `values()` or `items()` of a dict.
pub struct View {
    pub dict: Dict,
    pub kind: ViewKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ViewKind {
    Keys,
    Values,
    Items,
}

/// Items that can be read once and have no length, such as what `map` gives.
///
/// They are worked out at once. A failure waits in its place, because Python's reader may stop before it.
pub struct Generator(Mutex<VecDeque<Result<Value>>>);

/// One result of `groupby`: a pair whose parts also have names.
pub struct Group {
    pub grouper: Value,
    pub list: Value,
}

impl Set {
    pub fn members(&self) -> Vec<Value> {
        let mut members: Vec<_> = self.0.keys().collect();
        if members.iter().all(|member| member.as_i64().is_some()) {
            members.sort_by_key(Value::as_i64);
        }
        members
    }
}

impl Range {
    pub fn len(self) -> usize {
        let (span, step) = (i128::from(self.stop) - i128::from(self.start), i128::from(self.step));
        usize::try_from((span + step - step.signum()) / step).unwrap_or(0)
    }

    pub fn get(self, index: usize) -> Option<Value> {
        (index < self.len()).then(|| Value::Int(i128::from(self.start) + index as i128 * i128::from(self.step)))
    }
}

impl ViewKind {
    pub fn pick(self, key: &Value, value: &Value) -> Value {
        match self {
            Self::Keys => key.clone(),
            Self::Values => value.clone(),
            Self::Items => tuple([key.clone(), value.clone()]),
        }
    }
}

impl Generator {
    pub fn of(items: Vec<Value>) -> Value {
        Self::ending_in(items, Ok(()))
    }

    pub fn ending_in(items: Vec<Value>, ending: Result<()>) -> Value {
        boxed(Self(Mutex::new(items.into_iter().map(Ok).chain(ending.err().map(Err)).collect())))
    }

    pub fn next(&self) -> Option<Result<Value>> {
        lock(&self.0).pop_front()
    }
}

impl Object for Set {
    fn type_name(&self) -> &'static str {
        "set"
    }
}

impl Object for Range {
    fn type_name(&self) -> &'static str {
        "range"
    }
}

impl Object for Group {
    fn type_name(&self) -> &'static str {
        "tuple"
    }
}

impl Object for View {
    fn type_name(&self) -> &'static str {
        match (self.kind, self.dict.is_ordered()) {
            (ViewKind::Keys, false) => "dict_keys",
            (ViewKind::Values, false) => "dict_values",
            (ViewKind::Items, false) => "dict_items",
            (ViewKind::Keys, true) => "odict_keys",
            (ViewKind::Values, true) => "odict_values",
            (ViewKind::Items, true) => "odict_items",
        }
    }
}

/// Writes what an object holds, which may be the object itself.
fn write_inner(out: &mut fmt::Formatter<'_>, inner: &Value) -> fmt::Result {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let written = if depth < 8 { write!(out, "{inner:?}") } else { out.write_str("...") };
    DEPTH.set(depth);
    written
}

impl fmt::Display for Set {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return out.write_str("set()");
        }
        for (index, member) in self.members().iter().enumerate() {
            out.write_str(if index == 0 { "{" } else { ", " })?;
            write_inner(out, member)?;
        }
        out.write_str("}")
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            1 => write!(out, "range({}, {})", self.start, self.stop),
            step => write!(out, "range({}, {}, {step})", self.start, self.stop),
        }
    }
}

impl fmt::Display for View {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}(", self.type_name())?;
        write_inner(out, &self.dict.entries().iter().map(|(key, value)| self.kind.pick(key, value)).collect())?;
        out.write_str(")")
    }
}

impl fmt::Display for Group {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_inner(out, &tuple([self.grouper.clone(), self.list.clone()]))
    }
}
