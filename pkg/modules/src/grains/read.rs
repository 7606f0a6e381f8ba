use zester_state::prelude::*;

use crate::lookup::{Choice, pick};

/// One grain, by a path such as `ip4_interfaces:eth0:0`.
#[function("grains.get", no_effect = "ordered")]
fn get(
    cx: &Context,
    key: String,
    #[param(default = "")] default: Value,
    #[param(default = ":")] delimiter: String,
) -> Result<Value> {
    Ok(Value::from(cx.grains()).traverse(&key, &delimiter).unwrap_or(default))
}

/// The same as `grains.get`.
pub const FETCH: zester_state::Function = zester_state::Function { name: "grains.fetch", ..GET };

/// Whether there is such a grain.
#[function("grains.has_value")]
fn has_value(cx: &Context, key: String) -> Result<bool> {
    Ok(Value::from(cx.grains()).traverse(&key, ":").is_some())
}

/// Whether a grain has this value, compared as text.
#[function("grains.equals")]
fn equals(cx: &Context, key: String, value: Value) -> Result<bool> {
    Ok(get(cx, key, "".into(), ":".to_owned())?.to_string() == value.to_string())
}

/// All the grains.
#[function("grains.items", unsupported = "sanitize")]
fn items(cx: &Context) -> Result<Dict> {
    Ok(cx.grains().iter().collect())
}

/// The named grains.
#[function("grains.item", unsupported = "sanitize")]
fn item(
    cx: &Context,
    #[param(variadic)] keys: Vec<String>,
    #[param(default = "")] default: Value,
    #[param(default = ":")] delimiter: String,
) -> Result<Dict> {
    Ok(pick(cx.grains(), &keys, &default, &delimiter))
}

/// The names of all the grains.
#[function("grains.ls")]
fn ls(cx: &Context) -> Result<Vec<String>> {
    let mut names: Vec<_> = cx.grains().keys().map(|name| name.to_string()).collect();
    names.sort();
    Ok(names)
}

/// The entry of a table whose key, a glob, matches a grain.
#[function("grains.filter_by")]
fn filter_by(
    cx: &Context,
    lookup_dict: Dict,
    #[param(default = "os_family")] grain: String,
    #[param(flatten)] choice: Choice,
) -> Result<Value> {
    choice.among(&lookup_dict, cx.grains(), &grain)
}
