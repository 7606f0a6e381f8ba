//! `Value` and `Dict` in any format that serde has and that describes itself.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::{Dict, MAX_DEPTH, Value};

/// A value and its depth.
struct Nested<'a>(&'a Value, usize);

impl Serialize for Nested<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(value, depth) = *self;
        let nested = |value| Nested(value, depth + 1);
        match value {
            _ if depth > MAX_DEPTH => Err(ser::Error::custom("the data nests too deeply")),
            Value::None | Value::Undefined(_) => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => match (i64::try_from(*number), u64::try_from(*number)) {
                (Ok(number), _) => out.serialize_i64(number),
                (_, Ok(number)) => out.serialize_u64(number),
                _ => out.serialize_i128(*number),
            },
            Value::Float(number) => out.serialize_f64(*number),
            Value::Str(text) | Value::Markup(text) => out.serialize_str(text),
            Value::Bytes(bytes) => out.serialize_bytes(bytes),
            Value::List(list) => out.collect_seq(list.items().iter().map(|item| Nested(item, depth + 1))),
            Value::Tuple(items) => out.collect_seq(items.iter().map(nested)),
            Value::Dict(dict) => {
                out.collect_map(dict.table().iter().map(|(key, value)| (key, Nested(value, depth + 1))))
            }
            Value::Object(object) => out.collect_str(object),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Nested(self, 0).serialize(out)
    }
}

impl Serialize for Dict {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Value::Dict(self.clone()).serialize(out)
    }
}

struct AnyValue;

macro_rules! visit_scalars {
    ($($method:ident($type:ty)),+) => {
        $(fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        })+
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    visit_scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_f64(f64), visit_str(&str));

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Value, E> {
        Ok(Value::bytes(bytes))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::None)
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        Value::deserialize(input)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Value>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let dict = Dict::new();
        while let Some((key, value)) = entries.next_entry::<Value, Value>()? {
            if !key.is_hashable() {
                return Err(de::Error::custom(format!("{} cannot be a key", key.kind())));
            }
            dict.insert(key, value);
        }
        Ok(dict.into())
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyValue)
    }
}

impl<'de> Deserialize<'de> for Dict {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::Dict(dict) => Ok(dict),
            other => Err(de::Error::custom(format!("expected a mapping, found {}", other.kind()))),
        }
    }
}
