//! `pprint` and `python`: Python's `pprint.pformat`, which sorts dicts and wraps at 80 columns.

use zester_value::{Dict, Value, string_repr};

use super::Table;
use super::serialize::unless_undefined;

use crate::fault::Result;
use crate::limits::check_text;
use crate::python::strings::{self, is_space};
use crate::python::{Arguments, Number, repr, tuple};

const WIDTH: usize = 80;

pub const FILTERS: Table = &[
    ("pprint", |run, value, arguments| {
        run.weigh_with_grains(&value).and_then(|()| pretty(&value, arguments)).map(Value::from)
    }),
    ("python", |run, value, arguments| {
        unless_undefined(run, value, arguments, |value, arguments| Ok(Value::Markup(pretty(value, arguments)?.into())))
    }),
];

fn pretty(value: &Value, arguments: Arguments) -> Result<String> {
    arguments.none()?;
    let mut out = String::new();
    write(&mut out, &with_sorted_keys(value), 0, 0)?;
    Ok(out)
}

fn with_sorted_keys(value: &Value) -> Value {
    match value {
        Value::List(list) => list.items().iter().map(with_sorted_keys).collect(),
        Value::Tuple(items) => tuple(items.iter().map(with_sorted_keys)),
        Value::Dict(dict) => {
            let mut entries: Vec<_> = dict.iter().map(|(key, value)| (key, with_sorted_keys(&value))).collect();
            if !dict.is_ordered() {
                entries.sort_by_cached_key(|(key, _)| {
                    (!key.is_none(), key.as_str().map(str::to_owned), Number::of(key).and_then(Number::whole))
                });
            }
            let sorted = Dict::from_iter(entries);
            sorted.set_ordered(dict.is_ordered());
            sorted.into()
        }
        _ => value.clone(),
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}

fn new_line(out: &mut String, indent: usize) -> Result<()> {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
    check_text(out.len())
}

/// `closers` is the number of brackets and commas that will follow on the last line.
fn write(out: &mut String, value: &Value, indent: usize, closers: usize) -> Result<()> {
    let flat = repr(value)?;
    let is_too_long = width(&flat) + indent + closers > WIDTH && value.is_true();
    match value {
        Value::List(list) if is_too_long => write_items(out, &list.items(), ["[", "]"], indent, closers),
        Value::Tuple(items) if is_too_long => {
            write_items(out, items, ["(", if items.len() == 1 { ",)" } else { ")" }], indent, closers)
        }
        Value::Dict(dict) if is_too_long && dict.is_ordered() => {
            let pairs: Vec<_> = dict.iter().map(|(key, value)| tuple([key, value])).collect();
            write_items(out, &pairs, ["OrderedDict([", "])"], indent, closers)
        }
        Value::Dict(dict) if is_too_long => write_entries(out, dict, indent, closers),
        Value::Str(text) if is_too_long => write_text(out, text, indent, closers),
        _ => {
            out.push_str(&flat);
            Ok(())
        }
    }
}

fn write_items(
    out: &mut String,
    items: &[Value],
    [open, close]: [&str; 2],
    indent: usize,
    closers: usize,
) -> Result<()> {
    out.push_str(open);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
            new_line(out, indent + open.len())?;
        }
        write(out, item, indent + open.len(), if index + 1 == items.len() { closers + close.len() } else { 1 })?;
    }
    out.push_str(close);
    Ok(())
}

fn write_entries(out: &mut String, dict: &Dict, indent: usize, closers: usize) -> Result<()> {
    out.push('{');
    for (index, (key, value)) in dict.iter().enumerate() {
        if index > 0 {
            out.push(',');
            new_line(out, indent + 1)?;
        }
        let key = repr(&key)? + ": ";
        out.push_str(&key);
        write(out, &value, indent + 1 + width(&key), if index + 1 == dict.len() { closers + 1 } else { 1 })?;
    }
    out.push('}');
    Ok(())
}

/// A long string becomes several literals, in parentheses if it stands alone.
fn write_text(out: &mut String, text: &str, indent: usize, closers: usize) -> Result<()> {
    let stands_alone = indent == 0;
    let (indent, closers) = (indent + usize::from(stands_alone), closers + usize::from(stands_alone));
    let (mut chunks, mut end) = (Vec::new(), 0);
    for line in strings::lines(text, true) {
        let (mut start, line_end) = (end, end + line.len());
        while end < line_end {
            let next =
                line_end - text[end..line_end].trim_start_matches(|c| !is_space(c)).trim_start_matches(is_space).len();
            let reserved = indent + if next == text.len() { closers } else { 0 };
            if start < end && width(&string_repr(&text[start..next])) + reserved > WIDTH {
                chunks.push(&text[start..end]);
                start = end;
            }
            end = next;
        }
        chunks.push(&text[start..end]);
    }
    let [open, close] = if stands_alone && chunks.len() > 1 { ["(", ")"] } else { ["", ""] };
    out.push_str(open);
    for (index, chunk) in chunks.into_iter().enumerate() {
        if index > 0 {
            new_line(out, indent)?;
        }
        out.push_str(&string_repr(chunk));
    }
    out.push_str(close);
    Ok(())
}
