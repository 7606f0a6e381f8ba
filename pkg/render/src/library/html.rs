//! Jinja's filters for HTML and URLs.

use std::fmt::Write;

use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::limits::check_text;
use crate::python::{self, Arguments, escape_html, is_iterable, mapping, string, text};

pub const FILTERS: Table = &[
    ("safe", |_, value, arguments| arguments.none().and_then(|()| Ok(Value::Markup(text(&value)?.into())))),
    ("escape", |_, value, arguments| arguments.none().and_then(|()| escaped(value))),
    ("e", |_, value, arguments| arguments.none().and_then(|()| escaped(value))),
    ("forceescape", |_, value, arguments| arguments.none().and_then(|()| escaped(text(&value)?.into()))),
    ("striptags", |_, value, arguments| arguments.none().and_then(|()| Ok(strip_tags(&text(&value)?).into()))),
    ("urlencode", url_encode),
    ("xmlattr", xml_attributes),
];

fn escaped(value: Value) -> Result<Value> {
    python::join("", &[value], true)
}

/// Decodes numeric entities, and the named ones that escaping makes.
pub fn unescape_html(text: &str) -> String {
    let entity = |name: &str| match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        "nbsp" => Some('\u{a0}'),
        _ => {
            let number = name.strip_prefix('#')?;
            let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
            char::from_u32(u32::from_str_radix(digits, radix).ok()?)
        }
    };
    let mut parts = text.split('&');
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (decoded, rest) =
            part.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest))).unwrap_or(('&', part));
        out.push(decoded);
        out.push_str(rest);
    }
    out
}

fn without_spans(mut rest: &str, open: &str, close: &str) -> String {
    let mut out = String::new();
    while let Some((before, after)) =
        rest.find(open).and_then(|at| Some((&rest[..at], rest[at..].split_once(close)?.1)))
    {
        out.push_str(before);
        rest = after;
    }
    out + rest
}

pub fn strip_tags(text: &str) -> String {
    let bare = without_spans(&without_spans(text, "<!--", "-->"), "<", ">");
    unescape_html(&bare.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn percent_encode(out: &mut String, value: &Value, in_query: bool) -> Result<()> {
    let text = text(value)?;
    for byte in value.as_bytes().unwrap_or(text.as_bytes()) {
        match byte {
            b'/' if !in_query => out.push('/'),
            b' ' if in_query => out.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(byte) => out.push(char::from(*byte)),
            _ => drop(write!(out, "%{byte:02X}")),
        }
    }
    check_text(out.len())
}

fn url_encode(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let mut out = String::new();
    if value.as_str().is_some() || !is_iterable(&value) {
        return percent_encode(&mut out, &value, false).map(|()| out.into());
    }
    for item in run.items(&value)? {
        let pair = match &value {
            Value::Dict(dict) => vec![item.clone(), dict.lookup(&item).into()],
            _ => run.items(&item)?,
        };
        let [key, value] = &pair[..] else { fail!("expected pairs of a name and a value") };
        out.push_str(if out.is_empty() { "" } else { "&" });
        percent_encode(&mut out, key, true)?;
        out.push('=');
        percent_encode(&mut out, value, true)?;
    }
    Ok(out.into())
}

fn xml_attributes(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let leading_space = arguments.one("autospace")?.flag_or(true)?;
    let mut out = String::new();
    for (name, value) in
        mapping(&value)?.iter().filter(|(_, value)| !matches!(value, Value::None | Value::Undefined(_)))
    {
        let name = string(&name)?;
        if name.contains(|c: char| c.is_ascii_whitespace() || "/>=".contains(c)) {
            fail!("Invalid character in attribute name");
        }
        let space = if leading_space || !out.is_empty() { " " } else { "" };
        out += &format!("{space}{}=\"{}\"", escape_html(name), escaped(value)?);
        check_text(out.len())?;
    }
    Ok(if run.autoescape { Value::Markup(out.into()) } else { out.into() })
}
