//! Jinja's filters on text.

use zester_value::{Dict, Value};

use super::{Table, wrap};
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::limits::check_text;
use crate::python::strings::{self, is_space};
use crate::python::{Arguments, escape_html, string, text, text_like, truth, tuple};

pub const FILTERS: Table = &[
    ("default", default),
    ("d", default),
    ("string", |_, value, arguments| changed(&value, arguments, str::to_owned)),
    ("lower", |_, value, arguments| changed(&value, arguments, str::to_lowercase)),
    ("upper", |_, value, arguments| changed(&value, arguments, str::to_uppercase)),
    ("capitalize", |_, value, arguments| changed(&value, arguments, strings::capitalize)),
    ("title", |_, value, arguments| changed(&text(&value)?.into(), arguments, title)),
    ("trim", trim),
    ("center", |_, value, arguments| {
        Ok(text_like(&value, strings::center(&text(&value)?, arguments.one("width")?.size_or(80)?, " ")?))
    }),
    ("replace", replace),
    ("format", format),
    ("indent", indent),
    ("truncate", truncate),
    ("wordwrap", wrap::word_wrap),
    ("wordcount", word_count),
];

fn default(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [default, if_false] = arguments.bind(["default_value", "boolean"])?;
    let is_missing =
        matches!(value, Value::Undefined(_)) || run.is_missing_module(&value) || if_false.flag()? && !truth(&value)?;
    Ok(if is_missing { default.or("") } else { value })
}

fn changed(value: &Value, arguments: Arguments, change: fn(&str) -> String) -> Result<Value> {
    arguments.none()?;
    Ok(text_like(value, change(&text(value)?)))
}

/// Unlike `str.title`, it does not start a word after an apostrophe or a digit.
fn title(text: &str) -> String {
    text.split_inclusive(|c| is_space(c) || "-({[<".contains(c)).map(strings::capitalize).collect()
}

fn trim(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let chars = arguments.one("chars")?.optional_text()?;
    Ok(text_like(&value, strings::strip(&text(&value)?, chars.as_deref(), true, true)))
}

fn replace(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [old, new, count] = arguments.bind(["old", "new", "count"])?;
    let parts = [value, old.required()?, new.required()?];
    let is_markup = run.autoescape && parts.iter().any(|part| matches!(part, Value::Markup(_)));
    let read = |index: usize| match &parts[index] {
        part @ Value::Markup(_) => text(part),
        part if is_markup && index != 1 => Ok(escape_html(&text(part)?).into()),
        part => text(part),
    };
    let replaced = strings::replace(&read(0)?, &read(1)?, &read(2)?, count.limit()?)?;
    Ok(if is_markup { Value::Markup(replaced.into()) } else { replaced.into() })
}

fn format(run: &mut Run, value: Value, Arguments { positional, named }: Arguments) -> Result<Value> {
    let values = match (positional.is_empty(), named.is_empty()) {
        (_, true) => tuple(positional),
        (true, false) => Dict::from_iter(named).into(),
        (false, false) => fail!("can't handle positional and keyword arguments at the same time"),
    };
    run.percent_format(&text_like(&value, text(&value)?), &values)
}

fn indent(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [width, first, blank] = arguments.bind(["width", "first", "blank"])?;
    let margin = match width.given().and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => strings::pad("", width.size_or(4)?, " ", |all| all)?,
    };
    let (first, blank, text) = (first.flag()?, blank.flag()?, format!("{}\n", string(&value)?));
    let mut out = String::with_capacity(text.len());
    for (index, line) in strings::lines(&text, false).into_iter().enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.extend([if index > 0 { "\n" } else { "" }, if is_indented { &margin } else { "" }, line]);
        check_text(out.len())?;
    }
    Ok(text_like(&value, out))
}

fn truncate(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [length, cut_words, end, leeway] = arguments.bind(["length", "killwords", "end", "leeway"])?;
    let (text, length, end) = (string(&value)?, length.size_or(255)?, end.text_or("...")?);
    let Some(room) = length.checked_sub(end.chars().count()) else { fail!("the length is shorter than the ending") };
    if text.chars().count() <= length.saturating_add(leeway.size_or(5)?) {
        return Ok(value);
    }
    let kept: String = text.chars().take(room).collect();
    let kept = if cut_words.flag()? { &kept } else { kept.rsplit_once(' ').map_or(&*kept, |(words, _)| words) };
    Ok(text_like(&value, [kept, &end].concat()))
}

fn word_count(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Ok(text(&value)?.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).count().into())
}
