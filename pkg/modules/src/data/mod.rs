//! A store of values on this host. Its file is Salt's: one MessagePack mapping.

use std::path::PathBuf;

use zester_host::files::{Attributes, Content};
use zester_state::Function;
use zester_state::prelude::*;
use zester_value::msgpack;

pub const FAMILY: Family = Family {
    functions: &[
        CAS,
        CLEAR,
        GET,
        HAS_KEY,
        Function { name: "data.items", ..LOAD },
        KEYS,
        LOAD,
        POP,
        REPLACE_ALL,
        UPDATE,
        VALUES,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

fn path(cx: &Context) -> PathBuf {
    cx.settings.cache_dir.join("datastore")
}

/// All keys with their values.
#[function("data.load")]
fn load(cx: &Context) -> Result<Dict> {
    match cx.host.read_if_present(path(cx))?.map(|bytes| msgpack::unpack(&bytes)) {
        None => Ok(Dict::new()),
        Some(Ok(Value::Dict(store))) => Ok(store),
        Some(_) => fail!("{} is damaged. data.clear starts it afresh.", path(cx).display()),
    }
}

/// Replaces the whole store.
#[function("data.dump")]
fn replace_all(
    cx: &Scope,
    /// A mapping, or one written as text.
    new_data: Value,
) -> Result<bool> {
    dump(
        cx,
        zester_state::convert("new_data", &new_data.as_str().map_or(new_data.clone(), zester_value::argument::parse))?,
    )
}

fn dump(cx: &Scope, new_data: Dict) -> Result<bool> {
    let (host, private) = (cx.writer()?, |mode| Attributes { mode: Some(mode), ..Attributes::default() });
    host.unrecorded(|host| host.make_parents(path(cx), private(0o700)))?;
    host.hide_diffs();
    Ok(host.write(path(cx), Content::Bytes(&msgpack::pack(&new_data.into())), private(0o600)).map(|()| true)?)
}

/// Empties the store.
#[function("data.clear")]
fn clear(cx: &Scope) -> Result<bool> {
    Ok(cx.writer()?.remove(path(cx)).map(|()| true)?)
}

/// Sets a key.
#[function("data.update")]
fn update(cx: &Scope, key: Value, value: Value) -> Result<bool> {
    let store = load(cx)?;
    store.insert(key, value);
    dump(cx, store)
}

/// Sets a key if it has the old value, and gives whether it had.
#[function("data.cas")]
fn cas(cx: &Scope, key: Value, value: Value, old_value: Value) -> Result<bool> {
    Ok(load(cx)?.lookup(&key) == Some(old_value) && update(cx, key, value)?)
}

/// Removes a key, and gives its value.
#[function("data.pop")]
fn pop(cx: &Scope, key: Value, #[param(default)] default: Value) -> Result<Value> {
    let store = load(cx)?;
    let Some(value) = store.lookup(&key) else { return Ok(default) };
    dump(cx, store.iter().filter(|(other, _)| *other != key).collect()).map(|_| value)
}

/// A key's value, or those of a list of keys.
#[function("data.get")]
fn get(cx: &Context, key: Value, default: Option<Value>) -> Result<Value> {
    let store = load(cx)?;
    let value = |key: &Value| store.lookup(key).or_else(|| default.clone());
    Ok(key.to_vec().map_or_else(|| value(&key).unwrap_or_default(), |keys| keys.iter().filter_map(value).collect()))
}

/// Whether a key is set.
#[function("data.has_key")]
fn has_key(cx: &Context, key: Value) -> Result<bool> {
    Ok(load(cx)?.lookup(&key).is_some())
}

/// All keys.
#[function("data.keys")]
fn keys(cx: &Context) -> Result<Vec<Value>> {
    Ok(load(cx)?.keys().collect())
}

/// All values.
#[function("data.values")]
fn values(cx: &Context) -> Result<Vec<Value>> {
    Ok(load(cx)?.values().collect())
}
