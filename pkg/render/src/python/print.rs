//! Values as text. Every function here stops at the limit on text, however large the value unfolds.

use std::borrow::Cow;
use std::fmt::{self, Write};

use zester_value::{Dict, MAX_DEPTH, Value};

use super::defined;
use crate::eval::Module;
use crate::fault::Result;
use crate::limits::{MAX_TEXT_BYTES, check_text};

#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_TEXT_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

impl Bounded {
    fn put(&mut self, piece: fmt::Arguments) -> Result<()> {
        let _ = self.write_fmt(piece);
        check_text(self.0.len())
    }
}

/// `format!`, within the limit.
pub fn bounded(piece: fmt::Arguments) -> Result<String> {
    let mut out = Bounded::default();
    out.put(piece)?;
    Ok(out.0)
}

/// `repr(value)`.
pub fn repr(value: &Value) -> Result<String> {
    bounded(format_args!("{value:?}"))
}

/// `str(value)`.
pub fn text(value: &Value) -> Result<Cow<'_, str>> {
    Ok(match defined(value)? {
        Value::Str(_) | Value::Markup(_) | Value::Int(_) | Value::Undefined(_) => value.to_text(),
        _ if let Some(module) = value.as_object::<Module>() => module.out.text.as_str().into(),
        _ if let Some(held) = value.as_object::<super::Held>() => {
            bounded(format_args!("{}", held.known("str")))?.into()
        }
        _ => repr(value)?.into(),
    })
}

/// What `{{ value }}` writes. Salt prints every dict as a plain one, in a form that YAML can read back.
pub fn printed(value: &Value) -> Result<Cow<'_, str>> {
    if !matches!(value, Value::List(_) | Value::Tuple(_) | Value::Dict(_)) {
        return text(value);
    }
    let mut out = Bounded::default();
    print_within(&mut out, value, true, 0)?;
    Ok(out.0.into())
}

/// `is_str` holds until the first list, from where on Python uses `repr`, which lets an undefined value pass.
fn print_within(out: &mut Bounded, value: &Value, is_str: bool, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        crate::fault::fail!("the data nests more than {} levels deep, or holds itself", MAX_DEPTH);
    }
    match value {
        Value::List(list) => print_items(out, &list.items(), ["[", "]"], depth),
        Value::Tuple(items) => print_items(out, items, ["(", if items.len() == 1 { ",)" } else { ")" }], depth),
        Value::Dict(dict) => print_entries(out, dict, is_str, depth),
        Value::Undefined(_) | Value::Object(_) if is_str => out.put(format_args!("{}", text(value)?)),
        _ => out.put(format_args!("{value:?}")),
    }
}

fn print_items(out: &mut Bounded, items: &[Value], [open, close]: [&str; 2], depth: usize) -> Result<()> {
    out.0.push_str(open);
    for (index, item) in items.iter().enumerate() {
        out.0.push_str(if index > 0 { ", " } else { "" });
        print_within(out, item, false, depth + 1)?;
    }
    out.put(format_args!("{close}"))
}

fn print_entries(out: &mut Bounded, dict: &Dict, is_str: bool, depth: usize) -> Result<()> {
    out.0.push('{');
    for (index, (key, value)) in dict.table().iter().enumerate() {
        out.put(format_args!("{}{key:?}: ", if index > 0 { ", " } else { "" }))?;
        match value.as_str() {
            Some(text) if text.contains(['\n', '\r', '\t']) => {
                out.put(format_args!("{}", double_quoted(text, true)))?
            }
            _ => print_within(out, value, is_str, depth + 1)?,
        }
    }
    out.put(format_args!("}}"))
}

/// A double-quoted YAML scalar on one line.
pub fn double_quoted(text: &str, allow_unicode: bool) -> String {
    const NAMED: [(char, char); 15] = [
        ('\0', '0'),
        ('\x07', 'a'),
        ('\x08', 'b'),
        ('\t', 't'),
        ('\n', 'n'),
        ('\x0b', 'v'),
        ('\x0c', 'f'),
        ('\r', 'r'),
        ('\x1b', 'e'),
        ('"', '"'),
        ('\\', '\\'),
        ('\u{85}', 'N'),
        ('\u{a0}', '_'),
        ('\u{2028}', 'L'),
        ('\u{2029}', 'P'),
    ];
    let mut out = String::from('"');
    for c in text.chars() {
        let is_plain = match c {
            '"' | '\\' | '\u{2028}' | '\u{2029}' | '\u{feff}' => false,
            '\u{a0}'..='\u{fffd}' => allow_unicode,
            _ => matches!(c, ' '..='~'),
        };
        let _ = match (NAMED.iter().find(|(named, _)| !is_plain && *named == c), u32::from(c)) {
            _ if is_plain => out.write_char(c),
            (Some((_, letter)), _) => write!(out, "\\{letter}"),
            (None, code @ ..=0xff) => write!(out, "\\x{code:02X}"),
            (None, code @ ..=0xffff) => write!(out, "\\u{code:04X}"),
            (None, code) => write!(out, "\\U{code:08X}"),
        };
    }
    out.push('"');
    out
}

pub fn escape_html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\'', "&#39;").replace('"', "&#34;")
}

/// The items as text, with `separator` between them. As `markup`, those that are not yet safe HTML are escaped.
pub fn join(separator: &str, items: &[Value], markup: bool) -> Result<Value> {
    let mut out = String::new();
    for (index, item) in items.iter().enumerate() {
        out.push_str(if index > 0 { separator } else { "" });
        match item {
            Value::Markup(safe) => out.push_str(safe),
            _ if markup => out.push_str(&escape_html(&text(item)?)),
            _ => out.push_str(&text(item)?),
        }
        check_text(out.len())?;
    }
    Ok(if markup { Value::Markup(out.into()) } else { out.into() })
}
