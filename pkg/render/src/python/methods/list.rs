use zester_value::{List, Value};

use super::Table;
use crate::eval::{NESTING_STEPS, Run};
use crate::fault::{Fault, Result, fail};
use crate::limits::check_items;
use crate::python::access::position;
use crate::python::{Arguments, is_container};

pub const METHODS: Table = &[
    ("append", append),
    ("extend", extend),
    ("insert", insert),
    ("pop", pop),
    ("remove", remove),
    ("sort", sort),
    ("reverse", |run, owner, arguments| edit(run, &owner, arguments, |items| items.reverse())),
    ("clear", |run, owner, arguments| edit(run, &owner, arguments, Vec::clear)),
    ("copy", |run, owner, arguments| arguments.none().and_then(|()| run.items(&owner)).map(Value::from)),
];

/// Those that a tuple has too.
pub const SEQUENCE_METHODS: Table = &[("index", index), ("count", count)];

fn list(owner: &Value) -> Result<&List> {
    owner.as_list().ok_or_else(|| Fault::new("expected a list"))
}

fn edit(run: &mut Run, owner: &Value, arguments: Arguments, change: fn(&mut Vec<Value>)) -> Result<Value> {
    arguments.none()?;
    run.spend(list(owner)?.len() / 8)?;
    list(owner)?.edit(change);
    Ok(Value::None)
}

fn make_room<'a>(run: &mut Run, owner: &'a Value, items: &[Value]) -> Result<&'a List> {
    check_items(list(owner)?.len() + items.len())?;
    run.spend(if items.iter().any(is_container) { NESTING_STEPS } else { 0 })?;
    list(owner)
}

fn append(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let item = arguments.one("object")?.required()?;
    make_room(run, &owner, std::slice::from_ref(&item))?.push(item);
    Ok(Value::None)
}

fn extend(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let items = run.items(&arguments.one("iterable")?.required()?)?;
    make_room(run, &owner, &items)?.extend(items);
    Ok(Value::None)
}

/// A position for inserting or searching, which stops at either end.
fn clamped(index: i64, length: usize) -> usize {
    position(index, length).unwrap_or(if index < 0 { 0 } else { length })
}

fn insert(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [index, item] = arguments.bind(["index", "object"])?;
    let (index, item) = (index.integer()?, item.required()?);
    let list = make_room(run, &owner, std::slice::from_ref(&item))?;
    run.spend(list.len() / 64)?;
    list.edit(|items| items.insert(clamped(index, items.len()), item));
    Ok(Value::None)
}

fn take(run: &mut Run, list: &List, index: usize) -> Result<Value> {
    run.spend(list.len().saturating_sub(index) / 64)?;
    Ok(list.edit(|items| (index < items.len()).then(|| items.remove(index))).into())
}

fn pop(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let list = list(&owner)?;
    match position(arguments.one("index")?.integer_or(-1)?, list.len()) {
        Some(index) => take(run, list, index),
        None if list.is_empty() => fail!("pop from empty list"),
        None => fail!("pop index out of range"),
    }
}

fn remove(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let (list, wanted) = (list(&owner)?, arguments.one("value")?.required()?);
    let Some(index) = run.position(&list.items(), &wanted)? else { fail!("the value is not in the list") };
    take(run, list, index).map(|_| Value::None)
}

fn sort(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [key, reverse] = arguments.bind(["key", "reverse"])?;
    let pairs = list(&owner)?.iter().map(|item| match key.given() {
        Some(key) => Ok((run.call(key, vec![item.clone()].into())?, item)),
        None => Ok((item.clone(), item)),
    });
    let pairs = pairs.collect::<Result<_>>()?;
    let sorted = run.sorted(pairs, reverse.flag()?)?;
    list(&owner)?.edit(|items| *items = sorted);
    Ok(Value::None)
}

fn index(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [wanted, start, stop] = arguments.bind(["value", "start", "stop"])?;
    let items = run.items(&owner)?;
    let (start, stop) = (clamped(start.integer_or(0)?, items.len()), clamped(stop.integer_or(i64::MAX)?, items.len()));
    let found = run.position(items.get(start..stop).unwrap_or_default(), &wanted.required()?)?;
    found.map(|index| (start + index).into()).ok_or_else(|| Fault::new("the value is not in the list"))
}

fn count(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let wanted = arguments.one("value")?.required()?;
    let matches = run.items(&owner)?.into_iter().map(|item| run.equal(&item, &wanted).map(usize::from));
    matches.sum::<Result<usize>>().map(Value::from)
}
