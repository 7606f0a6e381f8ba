use std::str::FromStr;

use zester_value::msgpack::{self, Limits};
use zester_value::{Dict, Value};

use crate::{Error, Result};

/// A message's map, read field by field. It has no `Debug`, because messages hold secrets.
#[derive(Clone)]
pub struct Fields(pub Dict);

impl Fields {
    /// For the outer map of a message, which anyone can send.
    pub(crate) fn untrusted(data: &[u8]) -> Result<Self> {
        Self::of(msgpack::unpack_within(data, Limits { depth: 8, values: 1000 })?)
    }

    pub fn of(value: Value) -> Result<Self> {
        match value {
            Value::Dict(dict) => Ok(Self(dict)),
            other => Err(Error::Protocol(format!("the message is {}, not a mapping", other.kind()))),
        }
    }

    /// `None` if the field is missing.
    pub fn value(&self, name: &str) -> Value {
        self.0.get(name).unwrap_or_default()
    }

    pub fn optional_text(&self, name: &str) -> Option<String> {
        self.value(name).as_str().filter(|text| !text.is_empty()).map(String::from)
    }

    pub fn text(&self, name: &'static str) -> Result<String> {
        self.value(name).as_str().map(String::from).ok_or(Error::Field(name))
    }

    pub fn bytes(&self, name: &'static str) -> Result<Vec<u8>> {
        self.value(name).as_bytes().map(Vec::from).ok_or(Error::Field(name))
    }

    pub fn number<T: TryFrom<i64>>(&self, name: &'static str) -> Result<T> {
        self.value(name).as_i64().and_then(|number| number.try_into().ok()).ok_or(Error::Field(name))
    }

    /// Empty unless the field is a mapping.
    pub fn dict(&self, name: &str) -> Dict {
        self.value(name).as_dict().cloned().unwrap_or_default()
    }

    pub fn parse<T: FromStr<Err = Error>>(&self, name: &'static str) -> Result<T> {
        self.text(name)?.parse()
    }

    pub(crate) fn parse_or_default<T: FromStr<Err = Error> + Default>(&self, name: &str) -> Result<T> {
        self.optional_text(name).map_or_else(|| Ok(T::default()), |text| text.parse())
    }
}

pub(crate) fn pack(dict: Dict) -> Vec<u8> {
    msgpack::pack(&dict.into())
}

/// Puts dynamic data inside a serde message, with the same limits as on the wire.
pub(crate) mod packed {
    use serde::de::{Deserializer, Error, Visitor};
    use zester_value::{Dict, Value, msgpack};

    pub trait Data: Clone + Into<Value> {
        fn from_value(value: Value) -> Option<Self>;
    }

    impl Data for Value {
        fn from_value(value: Value) -> Option<Self> {
            Some(value)
        }
    }

    impl Data for Dict {
        fn from_value(value: Value) -> Option<Self> {
            value.as_dict().cloned()
        }
    }

    impl Data for Vec<Value> {
        fn from_value(value: Value) -> Option<Self> {
            value.to_vec()
        }
    }

    pub fn serialize<S: serde::Serializer>(data: &impl Data, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&msgpack::pack(&data.clone().into()))
    }

    pub fn deserialize<'de, T: Data, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::from_value(deserializer.deserialize_bytes(Unpacker)?).ok_or_else(|| Error::custom("data of the wrong type"))
    }

    struct Unpacker;

    impl Visitor<'_> for Unpacker {
        type Value = Value;

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("MessagePack data")
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Value, E> {
            msgpack::unpack(bytes).map_err(E::custom)
        }
    }
}
