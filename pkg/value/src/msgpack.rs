//! MessagePack as Salt writes it: bytes may arrive as `str`, and keys may be of any type.

use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use crate::{Dict, MAX_DEPTH, Value};

const DATETIME: u8 = 78;
const CONSTANT: u8 = 79;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the MessagePack data ends early")]
    Truncated,
    #[error("the MessagePack data goes on after its value")]
    Trailing,
    #[error("the MessagePack data nests more than {0} deep")]
    TooDeep(usize),
    #[error("the MessagePack data holds more than {0} values")]
    TooMany(usize),
    #[error("the MessagePack data is not valid: {0}")]
    Invalid(&'static str),
}

/// What a reader puts up with. A value costs far more in memory than the one byte it may take on the wire.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub depth: usize,
    pub values: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: MAX_DEPTH, values: 2_000_000 }
    }
}

/// What MessagePack cannot hold becomes text: an oversized integer, a template object, a container inside itself.
pub fn pack(value: &Value) -> Vec<u8> {
    let mut writer = Writer { out: ByteBuf::new(), open: Vec::new() };
    writer.value(value);
    writer.out.into_vec()
}

/// A `str` that is not UTF-8 becomes bytes, so read binary fields with [`Value::as_bytes`].
pub fn unpack(data: &[u8]) -> Result<Value, Error> {
    unpack_within(data, Limits::default())
}

pub fn unpack_within(data: &[u8], limits: Limits) -> Result<Value, Error> {
    let mut reader = Reader { rest: data, limits, values: 0 };
    let value = reader.value(0)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(Error::Trailing) }
}

struct Writer {
    out: ByteBuf,
    open: Vec<usize>,
}

impl Writer {
    fn value(&mut self, value: &Value) {
        // Writing to memory cannot fail.
        let out = &mut self.out;
        match value {
            Value::None | Value::Undefined(_) => _ = encode::write_nil(out),
            Value::Bool(flag) => _ = encode::write_bool(out, *flag),
            Value::Int(number) => match (u64::try_from(*number), i64::try_from(*number)) {
                (Ok(unsigned), _) => _ = encode::write_uint(out, unsigned),
                (_, Ok(signed)) => _ = encode::write_sint(out, signed),
                _ => _ = encode::write_str(out, &number.to_string()),
            },
            Value::Float(number) => _ = encode::write_f64(out, *number),
            Value::Str(text) | Value::Markup(text) => _ = encode::write_str(out, text),
            Value::Bytes(bytes) => _ = encode::write_bin(out, bytes),
            Value::Object(object) => _ = encode::write_str(out, &object.to_string()),
            Value::List(list) => self.container(value, list.identity(), |writer| writer.items(&list.items())),
            Value::Tuple(items) => self.container(value, items.as_ptr() as usize, |writer| writer.items(items)),
            Value::Dict(dict) => self.container(value, dict.identity(), |writer| writer.entries(dict)),
        }
    }

    fn container(&mut self, value: &Value, identity: usize, write: impl FnOnce(&mut Self)) {
        if self.open.len() >= MAX_DEPTH || self.open.contains(&identity) {
            return self.value(&format!("<Recursion on {}>", value.type_name()).into());
        }
        self.open.push(identity);
        write(self);
        self.open.pop();
    }

    fn items(&mut self, items: &[Value]) {
        _ = encode::write_array_len(&mut self.out, items.len() as u32);
        items.iter().for_each(|item| self.value(item));
    }

    fn entries(&mut self, dict: &Dict) {
        let entries = dict.table();
        _ = encode::write_map_len(&mut self.out, entries.len() as u32);
        for (key, value) in entries.iter() {
            self.value(key);
            self.value(value);
        }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
    limits: Limits,
    values: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], Error> {
        self.rest.split_off(..count).ok_or(Error::Truncated)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        self.take(N)?.try_into().map_err(|_| Error::Truncated)
    }

    /// The length that a marker holds or announces.
    fn length(&mut self, marker: Marker) -> Result<usize, Error> {
        use Marker::*;
        Ok(match marker {
            FixStr(length) | FixArray(length) | FixMap(length) => length.into(),
            Str8 | Bin8 | Ext8 => u8::from_be_bytes(self.fixed()?).into(),
            Str16 | Bin16 | Ext16 | Array16 | Map16 => u16::from_be_bytes(self.fixed()?).into(),
            Str32 | Bin32 | Ext32 | Array32 | Map32 => u32::from_be_bytes(self.fixed()?) as usize,
            FixExt1 => 1,
            FixExt2 => 2,
            FixExt4 => 4,
            FixExt8 => 8,
            FixExt16 => 16,
            _ => 0,
        })
    }

    fn value(&mut self, depth: usize) -> Result<Value, Error> {
        use Marker::*;
        self.values += 1;
        if self.values > self.limits.values {
            return Err(Error::TooMany(self.limits.values));
        }
        if depth > self.limits.depth {
            return Err(Error::TooDeep(self.limits.depth));
        }
        let marker = Marker::from_u8(u8::from_be_bytes(self.fixed()?));
        let length = self.length(marker)?;
        match marker {
            FixArray(_) | Array16 | Array32 => (0..length).map(|_| self.value(depth + 1)).collect(),
            FixMap(_) | Map16 | Map32 => {
                (0..length).map(|_| self.entry(depth + 1)).collect::<Result<Dict, _>>().map(Value::from)
            }
            FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32 => self.extension(length, depth),
            _ => self.scalar(marker, length),
        }
    }

    fn scalar(&mut self, marker: Marker, length: usize) -> Result<Value, Error> {
        use Marker::*;
        Ok(match marker {
            Null => Value::None,
            True | False => (marker == True).into(),
            FixPos(number) => number.into(),
            FixNeg(number) => i32::from(number).into(),
            U8 => u8::from_be_bytes(self.fixed()?).into(),
            U16 => u16::from_be_bytes(self.fixed()?).into(),
            U32 => u32::from_be_bytes(self.fixed()?).into(),
            U64 => u64::from_be_bytes(self.fixed()?).into(),
            I8 => i32::from(i8::from_be_bytes(self.fixed()?)).into(),
            I16 => i32::from(i16::from_be_bytes(self.fixed()?)).into(),
            I32 => i32::from_be_bytes(self.fixed()?).into(),
            I64 => i64::from_be_bytes(self.fixed()?).into(),
            F32 => f64::from(f32::from_be_bytes(self.fixed()?)).into(),
            F64 => f64::from_be_bytes(self.fixed()?).into(),
            FixStr(_) | Str8 | Str16 | Str32 => text_or_bytes(self.take(length)?),
            Bin8 | Bin16 | Bin32 => Value::bytes(self.take(length)?),
            _ => return Err(Error::Invalid("it uses a reserved marker")),
        })
    }

    fn entry(&mut self, depth: usize) -> Result<(Value, Value), Error> {
        let key = match self.value(depth)? {
            Value::List(list) => Value::Tuple(list.to_vec().into()),
            key => key,
        };
        if !key.is_hashable() {
            return Err(Error::Invalid("a map's key holds a container"));
        }
        Ok((key, self.value(depth)?))
    }

    fn extension(&mut self, length: usize, depth: usize) -> Result<Value, Error> {
        let ([code], body) = (self.fixed()?, self.take(length)?);
        match code {
            DATETIME => Ok(datetime(body).map_or_else(|| text_or_bytes(body), Value::from)),
            CONSTANT => {
                let after = std::mem::replace(&mut self.rest, body);
                let name_and_value = self.value(depth + 1)?;
                self.rest = after;
                Ok(name_and_value.as_list().and_then(|pair| pair.get(1)).unwrap_or_default())
            }
            _ => Ok(Value::bytes(body)),
        }
    }
}

fn text_or_bytes(data: &[u8]) -> Value {
    std::str::from_utf8(data).map_or_else(|_| Value::bytes(data), Value::from)
}

/// `20240131T10:00:00.000000` in ISO form.
fn datetime(body: &[u8]) -> Option<String> {
    let text = std::str::from_utf8(body).ok()?;
    Some(format!("{}-{}-{}", text.get(..4)?, text.get(4..6)?, text.get(6..)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{List, dict};

    #[test]
    fn every_kind_of_value_comes_back_in_order() {
        let numbers: Vec<i128> = vec![0, -1, -33, 200, -200, 70_000, -70_000, u64::MAX.into(), i64::MIN.into()];
        let value = Value::from(dict! {
            "z" => numbers, 80 => 1.5, true => (), "é" => "x".repeat(70_000), "raw" => Value::bytes([0xff, 0]),
            Value::Tuple([1.into(), "a".into()].into()) => dict! {},
        });
        assert_eq!(format!("{:?}", unpack(&pack(&value)).unwrap()), format!("{value:?}"));
    }

    #[test]
    fn salts_own_forms_are_read() {
        assert_eq!(unpack(b"\xa2\xff\x00"), Ok(Value::bytes([0xff, 0])));
        assert_eq!(unpack(b"\xc7\x18\x4e20240131T10:00:00.000001"), Ok("2024-01-31T10:00:00.000001".into()));
        assert_eq!(unpack(b"\xd6\x4f\x92\xa1N\x07"), Ok(7.into()));
    }

    #[test]
    fn depth_count_and_false_lengths_are_refused() {
        assert_eq!(unpack(&[0x91; 100_000]), Err(Error::TooDeep(MAX_DEPTH)));
        assert_eq!(unpack(b"\xdd\xff\xff\xff\xff"), Err(Error::Truncated));
        assert_eq!(unpack(b"\x01\x02"), Err(Error::Trailing));
        assert_eq!(unpack_within(b"\x93\x01\x02\x03", Limits { depth: 5, values: 3 }), Err(Error::TooMany(3)));
    }

    #[test]
    fn what_messagepack_cannot_hold_becomes_text() {
        let list = List::new();
        list.extend([list.clone().into(), Value::Int(1 << 64)]);
        assert_eq!(unpack(&pack(&list.into())), Ok(vec!["<Recursion on list>", "18446744073709551616"].into()));
    }
}
