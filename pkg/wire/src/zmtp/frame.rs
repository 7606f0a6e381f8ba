//! The bytes of ZMTP 3.1 (ZeroMQ's RFC 37) with the NULL mechanism: the greeting, frames and commands.

use bytes::{Buf, Bytes, BytesMut};

use crate::{Error, Result};

const GREETING_LENGTH: usize = 64;
const MECHANISM: &[u8; 20] = b"NULL\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";
const SOCKET_TYPE: &[u8] = b"Socket-Type";

pub const MORE: u8 = 1;
const LONG: u8 = 2;
pub const COMMAND: u8 = 4;

pub struct Frame {
    pub flags: u8,
    pub body: Bytes,
}

pub fn malformed(what: &str) -> Error {
    Error::Framing(what.into())
}

pub fn greeting() -> Bytes {
    [&b"\xff\0\0\0\0\0\0\0\x01\x7f\x03\x01"[..], MECHANISM, &[0; 32]].concat().into()
}

/// Takes the peer's greeting once it is whole, and says whether that is of 3.1 or later.
pub fn take_greeting(input: &mut BytesMut) -> Result<Option<bool>> {
    let (start, end, major) = (input.first(), input.get(9), input.get(10));
    if start.is_some_and(|byte| *byte != 0xff) || end.is_some_and(|byte| byte & 1 == 0) {
        return Err(malformed("the peer does not speak ZeroMQ"));
    } else if major.is_some_and(|major| *major < 3) {
        return Err(malformed("the peer's ZeroMQ is older than version 4"));
    }
    let Some(greeting) = input.first_chunk::<GREETING_LENGTH>() else { return Ok(None) };
    if greeting[12..32] != *MECHANISM {
        return Err(malformed("the peer asks for ZeroMQ's own encryption or login"));
    }
    let is_recent = (greeting[10], greeting[11]) >= (3, 1);
    input.advance(GREETING_LENGTH);
    Ok(Some(is_recent))
}

pub fn header(flags: u8, length: usize) -> Bytes {
    match u8::try_from(length) {
        Ok(length) => vec![flags, length].into(),
        Err(_) => [&[flags | LONG][..], &(length as u64).to_be_bytes()].concat().into(),
    }
}

/// Takes a frame once it is whole. No memory is set aside on the word of its header.
pub fn take_frame(input: &mut BytesMut, longest: usize) -> Result<Option<Frame>> {
    let Some((&flags, rest)) = input.split_first() else { return Ok(None) };
    if flags > MORE | LONG | COMMAND || flags & (MORE | COMMAND) == MORE | COMMAND {
        return Err(malformed("a frame has unknown flags"));
    }
    let Some(digits) = rest.get(..if flags & LONG == 0 { 1 } else { 8 }) else { return Ok(None) };
    let (start, length) = (1 + digits.len(), digits.iter().fold(0, |length, byte| length << 8 | u64::from(*byte)));
    let length = usize::try_from(length).ok().filter(|length| *length <= longest);
    let length = length.ok_or_else(|| malformed("a message is too large"))?;
    if input.len() < start + length {
        return Ok(None);
    }
    input.advance(start);
    Ok(Some(Frame { flags, body: input.split_to(length).freeze() }))
}

/// The body of a command's frame.
pub fn command(name: &str, data: &[u8]) -> Bytes {
    [&[name.len() as u8], name.as_bytes(), data].concat().into()
}

/// Splits off the name that starts a command or a property.
pub fn named(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let parts = bytes.split_first().and_then(|(length, rest)| rest.split_at_checked(usize::from(*length)));
    parts.ok_or_else(|| malformed("a command is cut short"))
}

pub fn ready(socket_type: &str) -> Bytes {
    let length = (socket_type.len() as u32).to_be_bytes();
    command("READY", &[&[SOCKET_TYPE.len() as u8], SOCKET_TYPE, &length, socket_type.as_bytes()].concat())
}

/// From the data of a READY command.
pub fn socket_type(mut properties: &[u8]) -> Result<&[u8]> {
    loop {
        let (name, rest) = named(properties)?;
        let parts = rest
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?));
        let (value, rest) = parts.ok_or_else(|| malformed("a command is cut short"))?;
        if name.eq_ignore_ascii_case(SOCKET_TYPE) {
            return Ok(value);
        }
        properties = rest;
    }
}
