//! What may follow `is`.

use zester_pattern::Regex;
use zester_value::Value;

use super::Table;
use crate::eval::{Run, is_callable};
use crate::fault::Result;
use crate::python::strings::is_cased;
use crate::python::{self, Arguments, Group, Number, Range, defined, is_iterable, is_same};
use crate::syntax::ast::{Comparison, Operator, Role};

macro_rules! matching {
    ($pattern:pat) => {
        |_, value, arguments| arguments.none().map(|()| matches!(value, $pattern).into())
    };
}

macro_rules! comparing {
    ($comparison:ident) => {
        |run, value, arguments| {
            run.compare(Comparison::$comparison, &value, &arguments.one("other")?.required()?).map(Value::Bool)
        }
    };
}

pub const TESTS: Table = &[
    ("defined", |run, value, arguments| arguments.none().map(|()| is_defined(run, &value).into())),
    ("undefined", |run, value, arguments| arguments.none().map(|()| (!is_defined(run, &value)).into())),
    ("none", matching!(Value::None)),
    ("boolean", matching!(Value::Bool(_))),
    ("true", matching!(Value::Bool(true))),
    ("false", matching!(Value::Bool(false))),
    ("integer", matching!(Value::Int(_))),
    ("float", matching!(Value::Float(_))),
    ("string", matching!(Value::Str(_) | Value::Markup(_))),
    ("escaped", matching!(Value::Markup(_))),
    ("mapping", matching!(Value::Dict(_))),
    ("list", matching!(Value::List(_))),
    ("number", |_, value, arguments| arguments.none().map(|()| Number::of(&value).is_some().into())),
    ("sequence", |_, value, arguments| arguments.none().map(|()| is_sequence(&value).into())),
    ("iterable", |_, value, arguments| arguments.none().and_then(|()| Ok(is_iterable(defined(&value)?).into()))),
    ("callable", |_, value, arguments| arguments.none().map(|()| is_callable(&value).into())),
    ("sameas", |_, value, arguments| Ok(is_same(&value, &arguments.one("other")?.required()?).into())),
    ("odd", |run, value, arguments| arguments.none().and_then(|()| leaves(run, &value, 2.into(), 1))),
    ("even", |run, value, arguments| arguments.none().and_then(|()| leaves(run, &value, 2.into(), 0))),
    ("divisibleby", |run, value, arguments| leaves(run, &value, arguments.one("num")?.required()?, 0)),
    ("lower", |_, value, arguments| has_only_case(&value, arguments, char::is_uppercase)),
    ("upper", |_, value, arguments| has_only_case(&value, arguments, char::is_lowercase)),
    ("filter", |_, value, arguments| exists(Role::Filter, &value, arguments)),
    ("test", |_, value, arguments| exists(Role::Test, &value, arguments)),
    ("in", |run, value, arguments| run.contains(&arguments.one("seq")?.required()?, &value).map(Value::Bool)),
    ("match", |run, value, arguments| {
        Ok(super::regex::found(run, &value, arguments, Regex::match_start)?.is_some().into())
    }),
    ("equalto", comparing!(Equal)),
    ("eq", comparing!(Equal)),
    ("==", comparing!(Equal)),
    ("ne", comparing!(NotEqual)),
    ("!=", comparing!(NotEqual)),
    ("lessthan", comparing!(Less)),
    ("lt", comparing!(Less)),
    ("<", comparing!(Less)),
    ("le", comparing!(LessOrEqual)),
    ("<=", comparing!(LessOrEqual)),
    ("greaterthan", comparing!(Greater)),
    ("gt", comparing!(Greater)),
    (">", comparing!(Greater)),
    ("ge", comparing!(GreaterOrEqual)),
    (">=", comparing!(GreaterOrEqual)),
];

fn is_defined(run: &Run, value: &Value) -> bool {
    !matches!(value, Value::Undefined(_)) && !run.is_missing_module(value)
}

/// It has a length and can be indexed.
fn is_sequence(value: &Value) -> bool {
    match value {
        Value::Object(_) => value.as_object::<Range>().is_some() || value.as_object::<Group>().is_some(),
        _ => defined(value).is_ok() && is_iterable(value),
    }
}

fn leaves(run: &mut Run, value: &Value, divisor: Value, remainder: i128) -> Result<Value> {
    Ok((run.arithmetic(Operator::Remainder, value, &divisor)? == Value::Int(remainder)).into())
}

fn has_only_case(value: &Value, arguments: Arguments, is_other_case: fn(char) -> bool) -> Result<Value> {
    arguments.none()?;
    let text = python::text(value)?;
    Ok((text.contains(is_cased) && !text.contains(is_other_case)).into())
}

fn exists(role: Role, name: &Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Ok(defined(name)?.as_str().and_then(|name| super::find(role, name)).is_some().into())
}
