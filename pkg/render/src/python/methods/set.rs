use zester_value::{Dict, Value};

use super::Table;
use crate::eval::Run;
use crate::fault::{Result, fail};
use crate::python::{Arguments, Set, boxed, object};

/// Whether a member stays, given whether the first set and the second have it.
type Rule = fn(bool, bool) -> bool;

const UNION: Rule = |_, _| true;
const INTERSECTION: Rule = |first, second| first && second;
const DIFFERENCE: Rule = |_, second| !second;
const SYMMETRIC: Rule = |first, second| first != second;

pub const METHODS: Table = &[
    ("union", |run, owner, arguments| combined(run, &owner, arguments, UNION).map(boxed)),
    ("intersection", |run, owner, arguments| combined(run, &owner, arguments, INTERSECTION).map(boxed)),
    ("difference", |run, owner, arguments| combined(run, &owner, arguments, DIFFERENCE).map(boxed)),
    ("symmetric_difference", |run, owner, arguments| combined(run, &owner, arguments, SYMMETRIC).map(boxed)),
    ("copy", |run, owner, arguments| {
        arguments.none().and_then(|()| combined(run, &owner, Arguments::default(), UNION)).map(boxed)
    }),
    ("update", |run, owner, arguments| update(run, &owner, arguments, UNION)),
    ("intersection_update", |run, owner, arguments| update(run, &owner, arguments, INTERSECTION)),
    ("difference_update", |run, owner, arguments| update(run, &owner, arguments, DIFFERENCE)),
    ("symmetric_difference_update", |run, owner, arguments| update(run, &owner, arguments, SYMMETRIC)),
    ("issubset", |run, owner, arguments| leaves_nothing(run, &owner, arguments, DIFFERENCE)),
    ("issuperset", |run, owner, arguments| leaves_nothing(run, &owner, arguments, |first, _| !first)),
    ("isdisjoint", |run, owner, arguments| leaves_nothing(run, &owner, arguments, INTERSECTION)),
    ("add", |run, owner, arguments| {
        members(&owner)?.insert(member(run, arguments)?, ());
        Ok(Value::None)
    }),
    ("discard", |run, owner, arguments| {
        members(&owner)?.take(&member(run, arguments)?);
        Ok(Value::None)
    }),
    ("remove", |run, owner, arguments| match members(&owner)?.take(&member(run, arguments)?) {
        Some(_) => Ok(Value::None),
        None => fail!("the value is not in the set"),
    }),
    ("pop", pop),
    ("clear", |_, owner, arguments| arguments.none().and_then(|()| members(&owner).map(Dict::clear)).map(Value::from)),
];

fn members(owner: &Value) -> Result<&Dict> {
    object(owner).map(|Set(members)| members)
}

fn member(run: &mut Run, arguments: Arguments) -> Result<Value> {
    let member = arguments.one("elem")?.required()?;
    run.check_key(&member).map(|()| member)
}

fn combined(run: &mut Run, owner: &Value, arguments: Arguments, keeps: Rule) -> Result<Set> {
    let mut first = members(owner)?.shallow_copy();
    for other in arguments.all_positional()? {
        let other = run.items(&other)?;
        let Set(second) = run.set_of(other)?;
        run.spend(first.len())?;
        let stays = |(key, _): &(Value, Value)| keeps(first.lookup(key).is_some(), second.lookup(key).is_some());
        first = first.iter().chain(second.iter()).filter(stays).collect();
    }
    Ok(Set(first))
}

fn update(run: &mut Run, owner: &Value, arguments: Arguments, keeps: Rule) -> Result<Value> {
    let Set(result) = combined(run, owner, arguments, keeps)?;
    members(owner)?.clear();
    members(owner)?.extend(result.iter());
    Ok(Value::None)
}

fn leaves_nothing(run: &mut Run, owner: &Value, arguments: Arguments, keeps: Rule) -> Result<Value> {
    let other = arguments.one("other")?.required()?;
    Ok(combined(run, owner, vec![other].into(), keeps)?.0.is_empty().into())
}

fn pop(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let Some(first) = run.items(&owner)?.into_iter().next() else { fail!("pop from an empty set") };
    members(&owner)?.take(&first);
    Ok(first)
}
