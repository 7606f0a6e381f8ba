//! Python's behaviour for values: operators, lookups, iteration, methods and printing.

mod access;
mod arguments;
mod arithmetic;
mod collections;
mod compare;
mod format;
mod held;
mod iterate;
pub mod methods;
mod number;
mod objects;
mod percent;
mod print;
pub mod strings;

use std::sync::{Mutex, MutexGuard, PoisonError};

use zester_value::{Object, Undefined, Value};

pub use arguments::{Arguments, Builtin, Parameter};
pub use arithmetic::negate;
pub use collections::{Generator, Group, Range, Set, View, ViewKind};
pub use compare::is_same;
pub use held::Held;
pub use iterate::{Cursor, is_iterable, length};
pub use number::{Number, parse_float, parse_integer, round_to};
pub use objects::{Cycler, Function, Joiner, Namespace};
pub use print::{bounded, double_quoted, escape_html, join, printed, repr, text};

use crate::fault::{Fault, Result, fail};
use crate::wording::words;

/// Fails for a name that was not found.
pub fn defined(value: &Value) -> Result<&Value> {
    match value {
        Value::Undefined(Undefined::Strict(message)) => Err(Fault::new(crate::eval::undefined_wording(message))),
        _ => Ok(value),
    }
}

/// As [`defined`], and also fails for the undefined value that may be printed.
pub fn usable(value: &Value) -> Result<&Value> {
    match defined(value)? {
        Value::Undefined(_) => fail!("the value is undefined, as an inline 'if' with no 'else' leaves it"),
        _ => Ok(value),
    }
}

pub fn truth(value: &Value) -> Result<bool> {
    Ok(match defined(value)? {
        Value::Object(_) if let Some(held) = value.as_object::<Held>() => held.known("bool").is_true(),
        Value::Object(_) => length(value) != Some(0),
        _ => value.is_true(),
    })
}

pub fn is_container(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Object(_))
}

pub fn tuple(items: impl IntoIterator<Item = Value>) -> Value {
    Value::Tuple(items.into_iter().collect())
}

/// Text that is safe HTML if `model` is.
pub fn text_like(model: &Value, text: impl Into<std::sync::Arc<str>>) -> Value {
    if matches!(model, Value::Markup(_)) { Value::Markup(text.into()) } else { Value::Str(text.into()) }
}

pub fn boxed(object: impl Object) -> Value {
    Value::Object(std::sync::Arc::new(object))
}

pub fn object<T: Object>(value: &Value) -> Result<&T> {
    value.as_object().ok_or_else(|| Fault::new(words!("it does not apply to '{}'", value.type_name())))
}

/// The text of a value that has to be a string.
pub fn string(value: &Value) -> Result<&str> {
    usable(value)?.as_str().ok_or_else(|| Fault::new(words!("expected a string, not {}", value.type_name())))
}

pub fn integer(value: &Value) -> Result<i64> {
    match Number::of(usable(value)?) {
        Some(Number::Int(number)) => Ok(number.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        _ => fail!("expected an integer, not {}", value.type_name()),
    }
}

pub fn mapping(value: &Value) -> Result<&zester_value::Dict> {
    usable(value)?.as_dict().ok_or_else(|| Fault::new(words!("expected a mapping, not {}", value.type_name())))
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
