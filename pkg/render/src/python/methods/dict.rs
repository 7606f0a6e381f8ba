use zester_value::{Dict, Value};

use super::Table;
use crate::eval::{NESTING_STEPS, Run};
use crate::fault::{Fault, Result, fail};
use crate::python::{Arguments, Parameter, View, ViewKind, boxed, mapping, tuple};

pub const METHODS: Table = &[
    ("get", get),
    ("items", |_, owner, arguments| view(&owner, arguments, ViewKind::Items)),
    ("keys", |_, owner, arguments| view(&owner, arguments, ViewKind::Keys)),
    ("values", |_, owner, arguments| view(&owner, arguments, ViewKind::Values)),
    ("update", |run, owner, arguments| fill(run, mapping(&owner)?, arguments).map(|()| Value::None)),
    ("pop", pop),
    ("setdefault", set_default),
    ("popitem", pop_item),
    ("copy", copy),
    ("clear", |_, owner, arguments| arguments.none().and_then(|()| mapping(&owner).map(Dict::clear)).map(Value::from)),
    ("fromkeys", from_keys),
    ("move_to_end", move_to_end),
];

fn key(run: &mut Run, parameter: &Parameter) -> Result<Value> {
    let key = parameter.required()?;
    run.check_key(&key).map(|()| key)
}

fn get(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [wanted, default] = arguments.bind(["key", "default"])?;
    Ok(mapping(&owner)?.lookup(&key(run, &wanted)?).unwrap_or_else(|| default.or(())))
}

fn view(owner: &Value, arguments: Arguments, kind: ViewKind) -> Result<Value> {
    arguments.none()?;
    Ok(boxed(View { dict: mapping(owner)?.clone(), kind }))
}

fn copy(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    run.spend(mapping(&owner)?.len())?;
    Ok(mapping(&owner)?.shallow_copy().into())
}

/// Adds what `dict(...)` takes: a mapping or pairs, and then keywords.
pub fn fill(run: &mut Run, dict: &Dict, arguments: Arguments) -> Result<()> {
    run.spend(NESTING_STEPS)?;
    match &arguments.positional[..] {
        [] => {}
        [Value::Dict(source)] => {
            run.spend(source.len())?;
            dict.extend(source.iter());
        }
        [pairs] => {
            for pair in run.items(pairs)? {
                let Ok([key, value]) = <[Value; 2]>::try_from(run.items(&pair)?) else {
                    fail!("expected a mapping, or pairs of a key and a value");
                };
                run.check_key(&key)?;
                dict.insert(key, value);
            }
        }
        more => fail!("expected at most 1 argument, got {}", more.len()),
    }
    dict.extend(arguments.named.into_iter().map(|(name, value)| (name.into(), value)));
    Ok(())
}

fn take(run: &mut Run, dict: &Dict, key: &Value) -> Result<Option<Value>> {
    run.spend(dict.len() / 16)?;
    Ok(dict.take(key))
}

fn missing(run: &mut Run, owner: &Value, key: &Value) -> Fault {
    let undefined = run.undefined_member(owner, key);
    crate::python::defined(&undefined).err().unwrap_or_else(|| Fault::new("the key is missing"))
}

fn pop(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [wanted, default] = arguments.bind(["key", "default"])?;
    let key = key(run, &wanted)?;
    take(run, mapping(&owner)?, &key)?.or(default.value).ok_or_else(|| missing(run, &owner, &key))
}

fn set_default(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [wanted, default] = arguments.bind(["key", "default"])?;
    let (dict, key) = (mapping(&owner)?, key(run, &wanted)?);
    if let Some(value) = dict.lookup(&key) {
        return Ok(value);
    }
    run.spend(NESTING_STEPS)?;
    let value = default.or(());
    dict.insert(key, value.clone());
    Ok(value)
}

fn pop_item(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let dict = mapping(&owner)?;
    let key = if arguments.one("last")?.flag_or(true)? { dict.keys().next_back() } else { dict.keys().next() };
    let Some(key) = key else { fail!("dictionary is empty") };
    let value = take(run, dict, &key)?;
    Ok(tuple([key, value.into()]))
}

pub fn from_keys(run: &mut Run, _: Value, arguments: Arguments) -> Result<Value> {
    let [keys, value] = arguments.bind(["iterable", "value"])?;
    run.spend(NESTING_STEPS)?;
    let (keys, value) = (run.items(&keys.required()?)?, value.or(()));
    Ok(run.set_of(keys)?.0.keys().map(|key| (key, value.clone())).collect::<Dict>().into())
}

fn move_to_end(run: &mut Run, owner: Value, arguments: Arguments) -> Result<Value> {
    let [wanted, last] = arguments.bind(["key", "last"])?;
    let (dict, key, last) = (mapping(&owner)?, key(run, &wanted)?, last.flag_or(true)?);
    let value = take(run, dict, &key)?.ok_or_else(|| missing(run, &owner, &key))?;
    let others = if last { Vec::new() } else { dict.iter().collect() };
    if !last {
        run.spend(others.len())?;
        dict.clear();
    }
    dict.extend([(key, value)].into_iter().chain(others));
    Ok(Value::None)
}
