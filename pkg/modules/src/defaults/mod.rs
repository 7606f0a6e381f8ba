//! A formula's defaults, and merging over them.

use zester_state::prelude::*;
use zester_value::{json, merge, text, yaml};

use crate::lookup::copy_of;

pub const FAMILY: Family =
    Family { functions: &[DEEPCOPY, GET, MERGE, UPDATE], rehearsed: Rehearsed::Yes, ..Family::EMPTY };

/// A value from a formula's `defaults.yaml` or `defaults.json`, by a path such as `nginx:port`.
#[function("defaults.get")]
fn get(cx: &Context, key: String, #[param(default = "")] default: Value) -> Result<Value> {
    let (formula, path) = key.split_once(':').unwrap_or((&key, ""));
    let defaults = load(cx, formula)?;
    Ok(if path.is_empty() { defaults } else { defaults.traverse(path, ":").unwrap_or(default) })
}

fn load(cx: &Context, formula: &str) -> Result<Value> {
    for format in ["yaml", "json"] {
        let path = format!("{formula}/defaults.{format}");
        let Some(bytes) = cx.files().read(&path, &cx.saltenv())? else { continue };
        let parse = || -> Result<Value> {
            let text = text::decode(&bytes)?;
            Ok(if format == "yaml" { yaml::load(text)? } else { json::load(text)? })
        };
        let defaults = parse().map_err(|error| error.context(&path))?;
        return Ok(if defaults.is_true() { defaults } else { Dict::new().into() });
    }
    Ok(Value::None)
}

fn destination(dest: Option<Dict>, in_place: bool) -> Result<Dict> {
    match dest {
        Some(dest) if in_place => Ok(dest),
        None if in_place => fail!("Can't perform in-place merge into NoneType"),
        dest => Ok(copy_of(&dest.unwrap_or_default())),
    }
}

/// Merges `src` into `dest`, at every depth.
#[function("defaults.merge", no_effect = "convert_none")]
fn merge(
    _: &Context,
    dest: Option<Dict>,
    src: Option<Dict>,
    #[param(default)] merge_lists: bool,
    #[param(default = true)] in_place: bool,
) -> Result<Dict> {
    let merged = destination(dest, in_place)?;
    merge::update(&merged, &src.unwrap_or_default(), merge_lists);
    Ok(merged)
}

/// Puts a copy of `defaults` under each value of `dest`.
#[function("defaults.update", no_effect = "convert_none")]
fn update(
    cx: &Context,
    dest: Option<Dict>,
    defaults: Option<Dict>,
    #[param(default = true)] merge_lists: bool,
    #[param(default = true)] in_place: bool,
) -> Result<Dict> {
    let nodes = destination(dest, in_place)?;
    for (name, node) in nodes.iter() {
        nodes.insert(name, merge(cx, defaults.clone(), zester_state::convert("dest", &node)?, merge_lists, false)?);
    }
    Ok(nodes)
}

/// A copy that shares nothing with the original.
#[function("defaults.deepcopy")]
fn deepcopy(_: &Context, source: Value) -> Result<Value> {
    Ok(source.deep_copy())
}
