//! What Jinja's global functions make, and functions as values.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use zester_value::{Dict, Object, Value};

use super::{Builtin, object};

/// A global function, or a method with its owner.
pub struct Function {
    pub name: &'static str,
    pub builtin: Builtin,
    pub owner: Value,
}

pub struct Namespace(pub Dict);

pub struct Joiner {
    pub separator: Value,
    pub used: AtomicBool,
}

pub struct Cycler {
    /// Not empty.
    pub items: Vec<Value>,
    pub position: AtomicUsize,
}

impl Joiner {
    pub fn next(&self) -> Value {
        if self.used.swap(true, Relaxed) { self.separator.clone() } else { "".into() }
    }
}

impl Cycler {
    pub const METHODS: &[(&str, Builtin)] = &[
        ("next", |_, owner, arguments| {
            arguments.none()?;
            let cycler = object::<Self>(&owner)?;
            let current = cycler.current();
            cycler.position.fetch_add(1, Relaxed);
            Ok(current)
        }),
        ("reset", |_, owner, arguments| {
            arguments.none()?;
            object::<Self>(&owner)?.position.store(0, Relaxed);
            Ok(Value::None)
        }),
    ];

    pub fn current(&self) -> Value {
        self.position.load(Relaxed).checked_rem(self.items.len()).map(|index| &self.items[index]).into()
    }
}

macro_rules! opaque_objects {
    ($($object:ty => $name:literal),+) => {$(
        impl Object for $object {
            fn type_name(&self) -> &'static str {
                $name
            }
        }

        impl fmt::Display for $object {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(out, "<{}>", $name)
            }
        }
    )+};
}

opaque_objects!(Namespace => "Namespace", Joiner => "Joiner", Cycler => "Cycler", super::Generator => "generator");

impl Object for Function {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.owner {
            Value::None => write!(out, "<function {}>", self.name),
            _ => write!(out, "<built-in method {} of {} object>", self.name, self.owner.type_name()),
        }
    }
}
