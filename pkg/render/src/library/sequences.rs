//! Jinja's filters that count, pick from, cut and join sequences.

use zester_value::Value;

use super::Table;
use super::select::Path;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::python::{self, Arguments, Generator, ViewKind, defined, escape_html, mapping, text, text_like};
use crate::syntax::ast::Operator;
use crate::wording::words;

pub const FILTERS: Table = &[
    ("join", join),
    ("length", length),
    ("count", length),
    ("list", |run, value, arguments| arguments.none().and_then(|()| run.items(&value)).map(Value::from)),
    ("first", first),
    ("last", last),
    ("random", random),
    ("reverse", reverse),
    ("items", entries),
    ("batch", batch),
    ("slice", slice),
    ("sum", sum),
    ("attr", attribute),
];

fn join(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [separator, attribute] = arguments.bind(["d", "attribute"])?;
    let (separator, items) = (separator.or(""), Path::of(&attribute).of_each(run, &value)?);
    let is_markup = run.autoescape && items.iter().chain([&separator]).any(|item| matches!(item, Value::Markup(_)));
    match &separator {
        Value::Str(plain) if is_markup => python::join(&escape_html(plain), &items, true),
        _ => python::join(&text(&separator)?, &items, is_markup),
    }
}

fn length(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    python::length(defined(&value)?).map(Value::from).ok_or_else(|| {
        let hint = value.as_object::<Generator>().map(|_| "put '| list' before it".into());
        Fault::new(words!("object of type '{}' has no len()", value.type_name())).with_hint(hint)
    })
}

fn first(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Ok(run.cursor(&value)?.next()?.unwrap_or_else(|| run.undefined("No first item, sequence was empty.")))
}

fn last(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let last = match &value {
        Value::List(list) => list.items().last().cloned(),
        _ => run.items(&value)?.pop(),
    };
    Ok(last.unwrap_or_else(|| run.undefined("No last item, sequence was empty.")))
}

fn random(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    Ok(fastrand::choice(run.items(&value)?).unwrap_or_else(|| run.undefined("No random item, sequence was empty.")))
}

fn reverse(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    if let Some(text) = value.as_str() {
        return Ok(text_like(&value, text.chars().rev().collect::<String>()));
    }
    let mut items = run.items(&value)?;
    items.reverse();
    Ok(if value.as_object::<Generator>().is_some() { items.into() } else { Generator::of(items) })
}

fn entries(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    if matches!(value, Value::Undefined(_)) {
        return Ok(Generator::of(Vec::new()));
    }
    let entries = mapping(&value)?.entries();
    run.spend(entries.len())?;
    Ok(Generator::of(entries.iter().map(|(key, value)| ViewKind::Items.pick(key, value)).collect()))
}

fn batch(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [size, fill] = arguments.bind(["linecount", "fill_with"])?;
    let Ok(size @ 1..) = usize::try_from(size.integer()?) else { fail!("the size must be more than 0") };
    let mut rows: Vec<_> = run.items(&value)?.chunks(size).map(<[Value]>::to_vec).collect();
    if let (Some(last), Some(fill)) = (rows.last_mut(), fill.given()) {
        run.spend_on_items(size)?;
        last.resize(size, fill.clone());
    }
    Ok(Generator::of(rows.into_iter().map(Value::from).collect()))
}

fn slice(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [count, fill] = arguments.bind(["slices", "fill_with"])?;
    let Ok(count @ 1..) = usize::try_from(count.integer()?) else { fail!("the number of slices must be more than 0") };
    run.spend_on_items(count)?;
    let mut items = run.items(&value)?.into_iter();
    let (size, longer) = (items.len() / count, items.len() % count);
    let columns = (0..count).map(|index| {
        let filler = fill.given().filter(|_| index >= longer).cloned();
        items.by_ref().take(size + usize::from(index < longer)).chain(filler).collect()
    });
    Ok(Generator::of(columns.collect()))
}

fn sum(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [attribute, start] = arguments.bind(["attribute", "start"])?;
    let items = Path::of(&attribute).of_each(run, &value)?;
    items.iter().try_fold(start.or(0), |total, item| run.arithmetic(Operator::Add, &total, item))
}

fn attribute(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let name = arguments.one("name")?.text()?;
    Ok(run.own_attribute(&value, &name)?.unwrap_or_else(|| run.undefined_member(&value, &name.into())))
}
