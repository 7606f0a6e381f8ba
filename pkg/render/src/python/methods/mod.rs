//! The methods of Python's types.

mod bytes;
mod dict;
mod list;
mod set;
mod split;
mod text;

use zester_value::Value;

pub use bytes::encode;
pub use dict::fill;

use super::{Builtin, Cycler, Function, Range, Set};
use crate::eval::LoopState;
use crate::eval::salt::Salt;

type Table = &'static [(&'static str, Builtin)];

pub fn of(owner: &Value) -> impl Iterator<Item = &'static (&'static str, Builtin)> + use<> {
    let tables: [Table; 2] = match owner {
        Value::Str(_) => [text::METHODS, &[]],
        Value::Markup(_) => [text::METHODS, text::MARKUP_METHODS],
        Value::Dict(_) => [dict::METHODS, &[]],
        Value::List(_) => [list::METHODS, list::SEQUENCE_METHODS],
        Value::Tuple(_) => [list::SEQUENCE_METHODS, &[]],
        Value::Bytes(_) => [bytes::METHODS, &[]],
        Value::Int(_) | Value::Bool(_) => [INTEGER_METHODS, &[]],
        Value::Float(_) => [FLOAT_METHODS, &[]],
        _ if owner.as_object::<LoopState>().is_some() => [LoopState::METHODS, &[]],
        _ if owner.as_object::<Salt>().is_some() => [Salt::METHODS, &[]],
        _ if owner.as_object::<Set>().is_some() => [set::METHODS, &[]],
        _ if owner.as_object::<Range>().is_some() => [list::SEQUENCE_METHODS, &[]],
        _ if owner.as_object::<Cycler>().is_some() => [Cycler::METHODS, &[]],
        _ if owner.as_object::<Function>().is_some_and(|function| matches!(function.name, "dict" | "odict")) => {
            [&[("fromkeys", dict::from_keys)], &[]]
        }
        _ => [&[], &[]],
    };
    tables[0].iter().chain(tables[1])
}

pub fn find(owner: &Value, name: &str) -> Option<(&'static str, Builtin)> {
    of(owner).find(|(known, _)| *known == name).copied()
}

const INTEGER_METHODS: Table = &[("bit_length", |_, owner, arguments| {
    arguments.none()?;
    let magnitude = super::Number::of(&owner).and_then(super::Number::whole).map_or(0, i128::unsigned_abs);
    Ok((u128::BITS - magnitude.leading_zeros()).into())
})];

const FLOAT_METHODS: Table = &[("is_integer", |_, owner, arguments| {
    arguments.none()?;
    Ok(owner.as_f64().is_some_and(|number| number.fract() == 0.0).into())
})];
