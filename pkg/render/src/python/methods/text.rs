use zester_value::{Dict, Value};

use super::{Table, bytes, split};
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::python::strings::{self, is_cased, is_space};
use crate::python::{self, Arguments, Parameter, mapping, string, text_like};

pub const METHODS: Table = &[
    ("split", |run, owner, arguments| split::split(run, owner, arguments, false)),
    ("format", |run, owner, arguments| {
        run.brace_format(&owner, &arguments.positional, &Dict::from_iter(arguments.named))
    }),
    ("strip", |_, owner, arguments| strip(owner, arguments, true, true)),
    ("lstrip", |_, owner, arguments| strip(owner, arguments, true, false)),
    ("rstrip", |_, owner, arguments| strip(owner, arguments, false, true)),
    ("startswith", |_, owner, arguments| has_affix(owner, arguments, |text, affix| text.starts_with(affix))),
    ("endswith", |_, owner, arguments| has_affix(owner, arguments, |text, affix| text.ends_with(affix))),
    ("replace", replace),
    ("join", join),
    ("lower", |_, owner, arguments| changed(owner, arguments, str::to_lowercase)),
    ("upper", |_, owner, arguments| changed(owner, arguments, str::to_uppercase)),
    ("capitalize", |_, owner, arguments| changed(owner, arguments, strings::capitalize)),
    ("title", |_, owner, arguments| changed(owner, arguments, strings::title)),
    ("casefold", |_, owner, arguments| changed(owner, arguments, |text| text.to_uppercase().to_lowercase())),
    ("swapcase", |_, owner, arguments| changed(owner, arguments, swap_case)),
    ("rsplit", |run, owner, arguments| split::split(run, owner, arguments, true)),
    ("splitlines", split::lines),
    ("partition", |_, owner, arguments| split::partition(owner, arguments, false)),
    ("rpartition", |_, owner, arguments| split::partition(owner, arguments, true)),
    ("removeprefix", |_, owner, arguments| without(owner, arguments, |text, affix| text.strip_prefix(affix))),
    ("removesuffix", |_, owner, arguments| without(owner, arguments, |text, affix| text.strip_suffix(affix))),
    ("find", |_, owner, arguments| Ok(find(owner, arguments, false)?.map_or(Value::Int(-1), Value::from))),
    ("rfind", |_, owner, arguments| Ok(find(owner, arguments, true)?.map_or(Value::Int(-1), Value::from))),
    ("index", |_, owner, arguments| index(owner, arguments, false)),
    ("rindex", |_, owner, arguments| index(owner, arguments, true)),
    ("count", count),
    ("ljust", |_, owner, arguments| {
        padded(owner, arguments, |text, width, fill| strings::pad(text, width, fill, |_| 0))
    }),
    ("rjust", |_, owner, arguments| {
        padded(owner, arguments, |text, width, fill| strings::pad(text, width, fill, |all| all))
    }),
    ("center", |_, owner, arguments| padded(owner, arguments, strings::center)),
    ("zfill", zero_fill),
    ("expandtabs", expand_tabs),
    ("encode", bytes::encode),
    ("format_map", |run, owner, arguments| {
        run.brace_format(&owner, &[], mapping(&arguments.one("mapping")?.required()?)?)
    }),
    ("maketrans", translation_table),
    ("translate", translate),
    ("isdigit", |_, owner, arguments| all(owner, arguments, is_digit)),
    ("isdecimal", |_, owner, arguments| all(owner, arguments, |c| is_digit(c) && !"²³¹".contains(c))),
    ("isnumeric", |_, owner, arguments| all(owner, arguments, char::is_numeric)),
    ("isalpha", |_, owner, arguments| all(owner, arguments, char::is_alphabetic)),
    ("isalnum", |_, owner, arguments| all(owner, arguments, char::is_alphanumeric)),
    ("isspace", |_, owner, arguments| all(owner, arguments, is_space)),
    ("isascii", |_, owner, arguments| holds(owner, arguments, str::is_ascii)),
    ("islower", |_, owner, arguments| {
        holds(owner, arguments, |text| text.contains(is_cased) && !text.contains(char::is_uppercase))
    }),
    ("isupper", |_, owner, arguments| {
        holds(owner, arguments, |text| text.contains(is_cased) && !text.contains(char::is_lowercase))
    }),
    ("istitle", |_, owner, arguments| {
        holds(owner, arguments, |text| text.contains(is_cased) && strings::title(text) == text)
    }),
    ("isprintable", |_, owner, arguments| {
        holds(owner, arguments, |text| !text.contains(|c: char| c.is_control() || c != ' ' && is_space(c)))
    }),
    ("isidentifier", |_, owner, arguments| holds(owner, arguments, is_identifier)),
];

pub const MARKUP_METHODS: Table = &[
    ("unescape", |_, owner, arguments| {
        arguments.none().and_then(|()| Ok(crate::library::unescape_html(string(&owner)?).into()))
    }),
    ("striptags", |_, owner, arguments| {
        arguments.none().and_then(|()| Ok(crate::library::strip_tags(string(&owner)?).into()))
    }),
];

fn changed(owner: Value, arguments: Arguments, change: fn(&str) -> String) -> Result<Value> {
    arguments.none()?;
    Ok(text_like(&owner, change(string(&owner)?)))
}

fn holds(owner: Value, arguments: Arguments, test: impl Fn(&str) -> bool) -> Result<Value> {
    arguments.none()?;
    Ok(test(string(&owner)?).into())
}

fn all(owner: Value, arguments: Arguments, test: fn(char) -> bool) -> Result<Value> {
    holds(owner, arguments, |text| !text.is_empty() && text.chars().all(test))
}

/// Fractions and Roman numerals are numeric, but are not digits.
fn is_digit(c: char) -> bool {
    c.is_numeric() && !matches!(c, '¼'..='¾' | '\u{2150}'..='\u{218f}')
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_numeric()) && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn swap_case(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() })
        .collect()
}

fn strip(owner: Value, arguments: Arguments, start: bool, end: bool) -> Result<Value> {
    let chars = arguments.one("chars")?.optional_text()?;
    Ok(text_like(&owner, strings::strip(string(&owner)?, chars.as_deref(), start, end)))
}

fn without(owner: Value, arguments: Arguments, remove: for<'a> fn(&'a str, &str) -> Option<&'a str>) -> Result<Value> {
    let (text, affix) = (string(&owner)?, arguments.one("affix")?.text()?);
    Ok(text_like(&owner, remove(text, &affix).unwrap_or(text)))
}

/// The part of `text` between two character positions, and where it starts. `None` if it ends before it starts.
fn window<'a>(text: &'a str, start: &Parameter, end: &Parameter) -> Result<Option<(usize, &'a str)>> {
    if start.given().is_none() && end.given().is_none() {
        return Ok(Some((0, text)));
    }
    let length = text.chars().count() as i64;
    let absolute = |at: i64| if at < 0 { at.saturating_add(length).max(0) } else { at };
    let (start, end) = (absolute(start.integer_or(0)?), absolute(end.integer_or(length)?).min(length));
    let offset = |at: i64| text.char_indices().nth(at as usize).map_or(text.len(), |(offset, _)| offset);
    Ok((start <= end).then(|| (start as usize, &text[offset(start)..offset(end)])))
}

fn has_affix(owner: Value, arguments: Arguments, test: fn(&str, &str) -> bool) -> Result<Value> {
    let [affixes, start, end] = arguments.bind(["affix", "start", "end"])?;
    let (affixes, window) = (affixes.required()?, window(string(&owner)?, &start, &end)?);
    for affix in if let Value::Tuple(affixes) = &affixes { affixes } else { std::slice::from_ref(&affixes) } {
        let affix = string(affix)?;
        if window.is_some_and(|(_, text)| test(text, affix)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn find(owner: Value, arguments: Arguments, from_end: bool) -> Result<Option<usize>> {
    let [part, start, end] = arguments.bind(["sub", "start", "end"])?;
    let part = part.text()?;
    Ok(window(string(&owner)?, &start, &end)?.and_then(|(start, text)| {
        let offset = if from_end { text.rfind(&*part) } else { text.find(&*part) }?;
        Some(start + text[..offset].chars().count())
    }))
}

fn index(owner: Value, arguments: Arguments, from_end: bool) -> Result<Value> {
    let Some(index) = find(owner, arguments, from_end)? else { fail!("substring not found") };
    Ok(index.into())
}

fn count(_: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [part, start, end] = arguments.bind(["sub", "start", "end"])?;
    let part = part.text()?;
    Ok(window(string(&owner)?, &start, &end)?.map_or(0, |(_, text)| text.matches(&*part).count()).into())
}

fn replace(_: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [old, new, count] = arguments.bind(["old", "new", "count"])?;
    let needs_escaping = matches!((&owner, &new.value), (Value::Markup(_), Some(Value::Str(_))));
    let new = if needs_escaping { python::escape_html(&new.text()?).into() } else { new.text()? };
    Ok(text_like(&owner, strings::replace(string(&owner)?, &old.text()?, &new, count.limit()?)?))
}

fn join(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let items = run.items(&arguments.one("iterable")?.required()?)?;
    let is_markup = matches!(owner, Value::Markup(_));
    if let Some((index, item)) = items.iter().enumerate().find(|(_, item)| item.as_str().is_none() && !is_markup) {
        fail!("sequence item {index}: expected str instance, {} found", python::defined(item)?.type_name());
    }
    python::join(string(&owner)?, &items, is_markup)
}

fn padded(owner: Value, arguments: Arguments, pad: fn(&str, usize, &str) -> Result<String>) -> Result<Value> {
    let [width, fill] = arguments.bind(["width", "fillchar"])?;
    let fill = fill.text_or(" ")?;
    if fill.chars().count() != 1 {
        fail!("The fill character must be exactly one character long");
    }
    Ok(text_like(&owner, pad(string(&owner)?, width.size_or(width.integer()?)?, &fill)?))
}

fn zero_fill(_: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let (text, width) = (string(&owner)?, arguments.one("width")?);
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let width = width.size_or(width.integer()?)?.saturating_sub(sign.len());
    Ok(text_like(&owner, sign.to_owned() + &strings::pad(digits, width, "0", |all| all)?))
}

fn expand_tabs(_: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let size = arguments.one("tabsize")?.size_or(8)?;
    let (mut out, mut column) = (String::new(), 0usize);
    for c in string(&owner)?.chars() {
        let (c, count) = if c == '\t' { (' ', column.checked_rem(size).map_or(0, |past| size - past)) } else { (c, 1) };
        crate::limits::check_text(out.len().saturating_add(count))?;
        out.extend(std::iter::repeat_n(c, count));
        column = if matches!(c, '\n' | '\r') { 0 } else { column + count };
    }
    Ok(text_like(&owner, out))
}

fn translation_table(_: &mut Run, _: Value, arguments: Arguments) -> Result<Value> {
    let [from, to, removed] = arguments.bind(["x", "y", "z"])?;
    let code = |c: char| Value::from(u32::from(c));
    if to.given().is_none() {
        let key = |key: Value| key.as_str().and_then(|text| text.parse().ok()).map_or(key.clone(), code);
        return Ok(mapping(&from.required()?)?.iter().map(|(from, to)| (key(from), to)).collect::<Dict>().into());
    }
    let (from, to, removed) = (from.text()?, to.text()?, removed.text_or("")?);
    if from.chars().count() != to.chars().count() {
        fail!("the first two maketrans arguments must have equal length");
    }
    let replaced = from.chars().map(code).zip(to.chars().map(code));
    Ok(replaced.chain(removed.chars().map(|c| (code(c), Value::None))).collect::<Dict>().into())
}

fn translate(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let table = arguments.one("table")?.required()?;
    let (table, text, mut out) = (mapping(&table)?, string(&owner)?, String::new());
    run.spend(text.len() / 4)?;
    for c in text.chars() {
        match table.lookup(&u32::from(c).into()) {
            None => out.push(c),
            Some(Value::None) => {}
            Some(Value::Str(text)) => out.push_str(&text),
            Some(code) => out.push_str(&python::format::character(&code)?),
        }
        crate::limits::check_text(out.len())?;
    }
    Ok(text_like(&owner, out))
}
