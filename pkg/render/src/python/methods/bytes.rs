//! Between text and bytes.

use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::python::{Arguments, strings};

pub const METHODS: Table = &[
    ("decode", decode),
    ("hex", |_, owner, arguments| arguments.none().map(|()| strings::hex(owner.as_bytes().unwrap_or_default()).into())),
];

struct Codec {
    /// The highest character that is one byte, or `None` for UTF-8.
    highest: Option<u8>,
    errors: std::sync::Arc<str>,
}

impl Codec {
    fn named(arguments: Arguments) -> Result<Self> {
        let [encoding, errors] = arguments.bind(["encoding", "errors"])?;
        let encoding = encoding.text_or("utf-8")?;
        let highest = match &*encoding.to_lowercase().replace(['-', '_'], "") {
            "utf8" => None,
            "ascii" | "usascii" => Some(0x7f),
            "latin1" | "iso88591" => Some(0xff),
            _ => fail!("the encoding '{encoding}' is not supported"),
        };
        Ok(Self { highest, errors: errors.text_or("strict")? })
    }

    /// What stands for something that the encoding cannot hold.
    fn substitute<T>(&self, replacement: T) -> Option<Result<T>> {
        match &*self.errors {
            "ignore" => None,
            "replace" => Some(Ok(replacement)),
            _ => Some(Err(Fault::new("the text does not fit the encoding"))),
        }
    }
}

pub fn encode(_: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let (codec, text) = (Codec::named(arguments)?, owner.as_str().unwrap_or_default());
    let Some(highest) = codec.highest else { return Ok(Value::bytes(text.as_bytes())) };
    let bytes = text.chars().filter_map(|c| {
        u8::try_from(c).ok().filter(|byte| *byte <= highest).map(Ok).or_else(|| codec.substitute(b'?'))
    });
    bytes.collect::<Result<_>>().map(Value::Bytes)
}

fn decode(_: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let (codec, bytes) = (Codec::named(arguments)?, owner.as_bytes().unwrap_or_default());
    let unknown = || codec.substitute(char::REPLACEMENT_CHARACTER);
    let text: Result<String> = match codec.highest {
        Some(highest) => bytes
            .iter()
            .filter_map(|byte| if *byte <= highest { Some(Ok(char::from(*byte))) } else { unknown() })
            .collect(),
        None => (bytes.utf8_chunks())
            .flat_map(|chunk| chunk.valid().chars().map(Ok).chain(chunk.invalid().first().and_then(|_| unknown())))
            .collect(),
    };
    text.map(Value::from)
}
