//! Salt's filters that convert, quote and classify a single value.

use zester_pattern::glob;
use zester_value::Value;

use super::Table;
use super::regex::compiled;
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::python::strings::{capitalize, is_space};
use crate::python::{
    Arguments, Number, Parameter, Set, defined, parse_float, parse_integer, string, text, truth, usable,
};

pub const FILTERS: Table = &[
    ("to_bool", to_bool),
    ("to_num", to_number),
    ("str_to_num", to_number),
    ("to_bytes", to_bytes),
    ("quote", shell_quote),
    ("skip", |_, _, arguments| arguments.none().map(|()| "".into())),
    ("is_hex", |_, value, arguments| arguments.none().map(|()| value.as_str().is_some_and(is_hex).into())),
    ("contains_whitespace", |_, value, arguments| {
        arguments.none().and_then(|()| Ok(string(&value)?.contains(is_space).into()))
    }),
    ("human_to_bytes", human_to_bytes),
    ("to_snake_case", to_snake_case),
    ("to_camelcase", to_camel_case),
    ("check_whitelist_blacklist", is_allowed),
    ("method_call", method_call),
];

fn to_bool(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Ok(Value::Bool(match &value {
        Value::Str(text) | Value::Markup(text) => {
            ["yes", "1", "true"].iter().any(|word| text.eq_ignore_ascii_case(word))
        }
        Value::Int(number) => *number > 0,
        Value::Bool(_) | Value::List(_) | Value::Dict(_) => value.is_true(),
        _ => value.as_object::<Set>().is_some() && truth(&value)?,
    }))
}

pub fn number_or_same(text: &str) -> Value {
    parse_integer(text, 10)
        .map(Value::Int)
        .or_else(|| parse_float(text).map(Value::Float))
        .unwrap_or_else(|| text.into())
}

fn to_number(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Number::of(&value)
        .and_then(Number::whole)
        .map_or_else(|| string(&value).map(number_or_same), |whole| Ok(whole.into()))
}

fn to_bytes(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    if matches!(value, Value::Bytes(_)) {
        return Ok(value);
    }
    string(&value)?;
    crate::python::methods::encode(run, value, arguments)
}

fn shell_quote(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let text = if truth(&value)? { string(&value)? } else { "" };
    let is_safe = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    Ok(if is_safe { text.into() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)).into() })
}

/// Any length will do, so each digit is checked as a zero.
fn is_hex(text: &str) -> bool {
    let (prefix, digits) = text.split_at(text.find(['x', 'X']).unwrap_or(0));
    parse_integer(&(prefix.to_owned() + &digits.replace(|c: char| c.is_ascii_hexdigit(), "0")), 16).is_some()
}

fn human_to_bytes(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [default_unit, metric] = arguments.bind(["default_unit", "handle_metric"])?;
    let text = text(&value)?.trim().to_lowercase();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = Number::of(&number_or_same(&text[..text.len() - unit.len()]));
    let unit = if unit.is_empty() { default_unit.text_or("B")?.to_lowercase() } else { unit.trim_start().to_owned() };
    let power = unit.chars().next().and_then(|letter| "bkmgtpezy".find(letter));
    let scale = match (power, unit.get(1..)) {
        (Some(power @ 1..), Some("b")) if metric.flag()? => 1000i128.pow(power as u32),
        (Some(power @ 1..), Some("b" | "ib")) | (Some(power), Some("")) => 1024i128.pow(power as u32),
        _ => 0,
    };
    Ok(Value::Int(match amount {
        Some(Number::Int(amount)) => amount.saturating_mul(scale),
        Some(Number::Float(amount)) => (amount * scale as f64) as i128,
        None => 0,
    }))
}

fn to_snake_case(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let (mut chars, mut out, mut previous) = (string(&value)?.chars().peekable(), String::new(), None);
    while let Some(c) = chars.next() {
        let touches_lower = previous.is_some_and(|previous: char| {
            previous.is_lowercase() || chars.peek().is_some_and(|next| next.is_lowercase())
        });
        out.extend((c.is_uppercase() && touches_lower).then_some('_').into_iter().chain(c.to_lowercase()));
        previous = Some(c);
    }
    Ok(out.into())
}

fn to_camel_case(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let first_too = arguments.one("uppercamel")?.flag()?;
    let words = string(&value)?.split('_').enumerate();
    Ok(words
        .map(|(index, word)| if index > 0 || first_too { capitalize(word) } else { word.to_owned() })
        .collect::<String>()
        .into())
}

/// Whether a glob or a regular expression on the list matches, or `None` for an empty list.
fn is_listed(run: &mut Run, text: &str, list: &Parameter) -> Result<Option<bool>> {
    let Some(list) = list.given().filter(|list| list.is_true()) else { return list.flag().map(|_| None) };
    for pattern in if list.as_str().is_some() { vec![list.clone()] } else { run.items(list)? } {
        let pattern = string(&pattern)?;
        run.spend(text.len().saturating_mul(pattern.len()) / 16)?;
        let regex = compiled(run, (format!("{pattern}\\Z").into(), false, false));
        if glob::matches(pattern, text)
            || regex.is_ok_and(|regex| regex.match_start(text).is_ok_and(|found| found.is_some()))
        {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}

fn is_allowed(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [allowed, refused] = arguments.bind(["whitelist", "blacklist"])?;
    let text = text(defined(&value)?)?;
    Ok((is_listed(run, &text, &allowed)? != Some(false) && is_listed(run, &text, &refused)? != Some(true)).into())
}

fn method_call(run: &mut Run, value: Value, mut arguments: Arguments) -> Result<Value> {
    if arguments.positional.is_empty() {
        fail!("the method's name is missing");
    }
    let name = arguments.positional.remove(0);
    run.own_attribute(usable(&value)?, string(&name)?)?.map_or(Ok(Value::None), |method| run.call(&method, arguments))
}
