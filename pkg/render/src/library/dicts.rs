//! Salt's filters on dicts and nested data.

use zester_value::{Dict, List, Value, dict};

use super::Table;
use super::convert::number_or_same;
use crate::eval::{NESTING_STEPS, Run};
use crate::fault::{Result, fail};
use crate::python::{self, Arguments, mapping, methods, string, truth, usable};

pub const FILTERS: Table = &[
    ("traverse", traverse),
    ("set_dict_key_value", |run, value, arguments| change(run, value, arguments, "set")),
    ("update_dict_key_value", |run, value, arguments| change(run, value, arguments, "update")),
    ("append_dict_key_value", |run, value, arguments| change(run, value, arguments, "append")),
    ("extend_dict_key_value", |run, value, arguments| change(run, value, arguments, "extend")),
    ("compare_dicts", compare),
    ("to_entries", to_entries),
    ("from_entries", from_entries),
    ("mysql_to_dict", from_mysql_table),
    ("json_encode_dict", encode),
    ("json_decode_dict", encode),
    ("json_encode_list", encode),
    ("json_decode_list", encode),
];

fn traverse(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [path, default, delimiter] = arguments.bind(["key", "default", "delimiter"])?;
    let (start, path) = (usable(&value)?.clone(), path.required()?);
    let found = match path.as_str() {
        Some(path) => {
            run.spend_on_text(path.len())?;
            start.traverse(path, &delimiter.text_or(":")?)
        }
        None => {
            let keys = if path.as_i64().is_some() { vec![path] } else { run.items(&path)? };
            let keys = keys.iter().map(python::text).collect::<Result<Vec<_>>>()?;
            keys.iter().try_fold(start, |at, key| at.traverse(key, ""))
        }
    };
    Ok(found.unwrap_or_else(|| default.or(())))
}

/// Sets the entry at a path, or calls the method `action` on it. Dicts on the way are made as needed.
fn change(run: &mut Run, root: Value, arguments: Arguments, action: &str) -> Result<Value> {
    let [path, value, delimiter, ordered] = arguments.bind(["keys", "value", "delimiter", "ordered_dict"])?;
    let (path, value, delimiter, ordered) = (path.text()?, value.required()?, delimiter.text_or(":")?, ordered.flag()?);
    if delimiter.is_empty() {
        fail!("empty separator");
    }
    let new_dict = || if ordered { Dict::ordered() } else { Dict::new() };
    let mut keys: Vec<_> = path.split(&*delimiter).collect();
    run.spend(keys.len() * NESTING_STEPS)?;
    let last = keys.pop().unwrap_or_default();
    let parent = keys.into_iter().fold(mapping(&root)?.clone(), |parent, key| {
        let child = parent.get(key).and_then(|child| child.as_dict().cloned()).unwrap_or_else(new_dict);
        parent.insert(key, child.clone());
        child
    });
    if action == "set" {
        parent.insert(last, value);
        return Ok(root);
    }
    let empty = || if action == "update" { new_dict().into() } else { List::new().into() };
    let entry = parent.get(last).filter(|entry| !entry.is_none()).unwrap_or_else(empty);
    let Some((_, method)) = methods::find(&entry, action) else {
        fail!("the last key holds {}, which cannot {action}", entry.kind())
    };
    parent.insert(last, &entry);
    method(run, entry, vec![value].into()).map(|_| root)
}

fn compare(run: &mut Run, old: Value, arguments: Arguments) -> Result<Value> {
    let new = arguments.one("new")?.required()?;
    let (old, new, changes) = (mapping(&old)?, mapping(&new)?, Dict::new());
    run.spend(old.len() + new.len())?;
    for key in new.keys().chain(old.keys()) {
        let change = match (old.lookup(&key), new.lookup(&key)) {
            (Some(old), Some(new)) if run.equal(&old, &new)? => continue,
            (old, Some(new)) => dict! { "old" => old.unwrap_or("".into()), "new" => new },
            (old, None) => dict! { "new" => "", "old" => old },
        };
        changes.insert(key, change);
    }
    Ok(changes.into())
}

fn to_entries(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let entries: Vec<_> = match usable(&value)? {
        Value::Dict(dict) => dict.iter().collect(),
        Value::List(list) => (0usize..).map(Value::from).zip(list.iter()).collect(),
        _ => fail!("Input data must be a dict or list"),
    };
    run.spend(entries.len() * 8)?;
    Ok(entries.into_iter().map(|(key, value)| dict! { "key" => key, "value" => value }).collect())
}

fn from_entries(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let dict = Dict::new();
    for entry in run.items(&value)? {
        let entry = mapping(&entry)?;
        run.spend(entry.len())?;
        let field = |name: &str| {
            let is_named = |(key, _): &(Value, Value)| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
            entry.iter().rfind(is_named).map(|(_, value)| value).unwrap_or_default()
        };
        let key = if truth(&field("key"))? { field("key") } else { field("name") };
        if truth(&key)? {
            run.check_key(&key)?;
            dict.insert(key, field("value"));
        }
    }
    Ok(dict.into())
}

fn from_mysql_table(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let (key, lines) = (arguments.one("key")?.text()?, run.items(&value)?);
    let (table, mut headers) = (Dict::new(), Vec::new());
    for line in &lines {
        let line = string(line)?;
        run.spend(line.len())?;
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [_, cells @ .., _] = &cells[..] else { continue };
        if headers.is_empty() {
            headers = cells.to_vec();
            continue;
        }
        let row: Dict = headers.iter().zip(cells).map(|(header, cell)| (*header, number_or_same(cell))).collect();
        let Some(name) = row.get(&key) else { fail!("the table has no column '{key}'") };
        table.insert(name, row);
    }
    Ok(table.into())
}

/// Despite their names, these filters turn every string into bytes.
fn encode(run: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    fn encoded(value: Value) -> Value {
        match &value {
            Value::Str(text) | Value::Markup(text) => Value::bytes(text.as_bytes()),
            Value::Dict(dict) => {
                let key = |key: Value| if key.as_str().is_some() { encoded(key) } else { key };
                dict.iter().map(|(name, value)| (key(name), encoded(value))).collect::<Dict>().into()
            }
            _ => value.to_vec().map_or(value, |items| items.into_iter().map(encoded).collect()),
        }
    }
    arguments.none()?;
    run.weigh_with_grains(usable(&value)?)?;
    Ok(encoded(value))
}
