//! Jinja's filters that map, select, sort and group, by an attribute or by another filter.

use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::limits::check_items;
use crate::python::{Arguments, Builtin, Generator, Group, Parameter, ViewKind, boxed, mapping, string, truth};
use crate::syntax::ast::Role;
use crate::wording::Wording;

pub const FILTERS: Table = &[
    ("dictsort", dict_sort),
    ("sort", sort),
    ("map", map),
    ("select", |run, value, arguments| select(run, &value, Path::default(), arguments, true)),
    ("reject", |run, value, arguments| select(run, &value, Path::default(), arguments, false)),
    ("selectattr", |run, value, mut arguments| select(run, &value, Path::first(&mut arguments)?, arguments, true)),
    ("rejectattr", |run, value, mut arguments| select(run, &value, Path::first(&mut arguments)?, arguments, false)),
    ("groupby", group_by),
];

/// An `attribute` argument, such as `address.ports.0`.
#[derive(Default)]
pub struct Path {
    keys: Vec<Value>,
    default: Option<Value>,
}

impl Path {
    fn parse(path: &Value) -> Self {
        let key = |part: &str| {
            part.parse::<usize>().ok().filter(|_| !part.starts_with('+')).map_or_else(|| part.into(), Value::from)
        };
        let keys = path.as_str().map_or_else(|| vec![path.clone()], |path| path.split('.').map(key).collect());
        Self { keys, default: None }
    }

    pub fn of(parameter: &Parameter) -> Self {
        parameter.given().map(Self::parse).unwrap_or_default()
    }

    fn first(arguments: &mut Arguments) -> Result<Self> {
        if arguments.positional.is_empty() {
            fail!("the attribute's name is missing");
        }
        Ok(Self::parse(&arguments.positional.remove(0)))
    }

    pub fn follow(&self, run: &mut Run, item: &Value) -> Result<Value> {
        run.spend(1 + self.keys.len())?;
        self.keys.iter().try_fold(item.clone(), |at, key| {
            Ok(match (run.item(&at, key)?, &self.default) {
                (Value::Undefined(_), Some(default)) => default.clone(),
                (found, _) => found,
            })
        })
    }

    pub fn of_each(&self, run: &mut Run, items: &Value) -> Result<Vec<Value>> {
        let items = run.items(items)?;
        if self.keys.is_empty() { Ok(items) } else { items.iter().map(|item| self.follow(run, item)).collect() }
    }
}

pub fn sort_key(run: &mut Run, value: Value, case_sensitive: bool) -> Result<Value> {
    match value.as_str() {
        Some(text) if !case_sensitive => run.made(text.to_lowercase().into()),
        _ => Ok(value),
    }
}

fn dict_sort(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [case_sensitive, by, reverse] = arguments.bind(["case_sensitive", "by", "reverse"])?;
    let by = match &*by.text_or("key")? {
        "key" => ViewKind::Keys,
        "value" => ViewKind::Values,
        _ => fail!("You can only sort by either \"key\" or \"value\""),
    };
    let pairs = mapping(&value)?.iter().map(|(key, value)| {
        Ok((sort_key(run, by.pick(&key, &value), case_sensitive.flag()?)?, ViewKind::Items.pick(&key, &value)))
    });
    let pairs = pairs.collect::<Result<_>>()?;
    run.sorted(pairs, reverse.flag()?).map(Value::from)
}

fn sort(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [reverse, case_sensitive, attribute] = arguments.bind(["reverse", "case_sensitive", "attribute"])?;
    let paths = match attribute.given().and_then(Value::as_str) {
        Some(several) => several.split(',').map(|path| Path::parse(&path.into())).collect(),
        None => vec![Path::of(&attribute)],
    };
    let mut pairs = Vec::new();
    for item in run.items(&value)? {
        let keys =
            paths.iter().map(|path| path.follow(run, &item).and_then(|key| sort_key(run, key, case_sensitive.flag()?)));
        pairs.push((keys.collect::<Result<Value>>()?, item));
    }
    run.sorted(pairs, reverse.flag()?).map(Value::from)
}

/// Takes the name of a filter or a test from the front of the arguments.
fn named(role: Role, arguments: &mut Arguments) -> Result<Option<Builtin>> {
    if arguments.positional.is_empty() {
        return Ok(None);
    }
    let name = arguments.positional.remove(0);
    let name = string(&name)?;
    super::find(role, name).map(Some).ok_or_else(|| {
        let (message, hint) = super::unknown(role, name);
        Fault::new(Wording::private(message.full, "there is no such filter or test")).with_hint(hint)
    })
}

/// A generator of what `step` makes of each item. Anything false counts as empty here, `None` among them.
fn generate(
    run: &mut Run,
    value: &Value,
    mut step: impl FnMut(&mut Run, Value) -> Result<Option<Value>>,
) -> Result<Value> {
    let mut results = Vec::new();
    if !truth(value)? {
        return Ok(Generator::of(results));
    }
    let mut cursor = run.cursor(value)?;
    let ending = std::iter::from_fn(|| cursor.next().transpose()).try_for_each(|item| {
        results.extend(step(run, item?)?);
        check_items(results.len())
    });
    Ok(Generator::ending_in(results, ending))
}

fn map(run: &mut Run, value: Value, mut arguments: Arguments) -> Result<Value> {
    if let Some(filter) = named(Role::Filter, &mut arguments)? {
        return generate(run, &value, |run, item| run.apply(filter, item, &arguments).map(Some));
    }
    let [attribute, default] = arguments.bind(["attribute", "default"])?;
    let path = Path { default: default.given().cloned(), ..Path::parse(&attribute.required()?) };
    generate(run, &value, |run, item| path.follow(run, &item).map(Some))
}

fn select(run: &mut Run, value: &Value, path: Path, mut arguments: Arguments, wanted: bool) -> Result<Value> {
    let test = named(Role::Test, &mut arguments)?;
    generate(run, value, |run, item| {
        let mut outcome = path.follow(run, &item)?;
        if let Some(test) = test {
            outcome = run.apply(test, outcome, &arguments)?;
        }
        Ok((truth(&outcome)? == wanted).then_some(item))
    })
}

fn group_by(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [attribute, default, case_sensitive] = arguments.bind(["attribute", "default", "case_sensitive"])?;
    let path = Path { default: default.given().cloned(), ..Path::parse(&attribute.required()?) };
    let key_of =
        |run: &mut Run, item: &Value| path.follow(run, item).and_then(|key| sort_key(run, key, case_sensitive.flag()?));
    let pairs = run.items(&value)?.into_iter().map(|item| Ok((key_of(run, &item)?, item))).collect::<Result<_>>()?;
    let mut groups: Vec<(Value, Value, Vec<Value>)> = Vec::new();
    for item in run.sorted(pairs, false)? {
        let key = key_of(run, &item)?;
        match groups.last_mut() {
            Some((last, _, items)) if run.equal(last, &key)? => items.push(item),
            _ => groups.push((key, path.follow(run, &item)?, vec![item])),
        }
    }
    Ok(groups.into_iter().map(|(_, grouper, items)| boxed(Group { grouper, list: items.into() })).collect())
}
