//! This minion's pillar.

use zester_state::Function;
use zester_state::prelude::*;
use zester_value::merge;

use crate::lookup::{Choice, copy_of, pick};

pub const FAMILY: Family = Family {
    functions: &[
        Function { name: "pillar.data", ..ITEMS },
        Function { name: "pillar.fetch", ..GET },
        FILTER_BY,
        GET,
        ITEM,
        ITEMS,
        KEYS,
        LS,
        OBFUSCATE,
        RAW,
    ],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// Which pillar to read, if not the job's own.
#[derive(Params)]
struct Source {
    /// Compile the pillar of this environment.
    pillarenv: Option<String>,
    /// The same, where the setting `pillarenv_from_saltenv` is on.
    saltenv: Option<String>,
    /// `false` hides the values.
    unmask: Option<bool>,
}

impl Source {
    fn read(&self, cx: &Context, overrides: Option<Dict>) -> Result<Dict> {
        let follows_saltenv = cx.opts.get("pillarenv_from_saltenv").is_some_and(|flag| flag.is_true());
        let pillarenv = self.pillarenv.as_ref().or(self.saltenv.as_ref().filter(|_| follows_saltenv));
        if pillarenv.is_none() && overrides.is_none() {
            return cx.pillar();
        }
        let (pillarenv, pillar) = (pillarenv.cloned(), Some(overrides.unwrap_or_default()));
        cx.nested(zester_state::Nesting { pillarenv, pillar, ..Default::default() }).pillar()
    }

    fn shown(&self, value: impl Into<Value>) -> Value {
        if self.unmask == Some(false) { hidden(&value.into(), &|_| "**********".to_owned(), 0) } else { value.into() }
    }
}

fn hidden(value: &Value, label: &dyn Fn(&Value) -> String, depth: usize) -> Value {
    match value {
        _ if depth > zester_value::MAX_DEPTH => label(value).into(),
        Value::Dict(dict) => {
            dict.iter().map(|(key, value)| (key, hidden(&value, label, depth + 1))).collect::<Dict>().into()
        }
        Value::List(list) => list.iter().map(|item| hidden(&item, label, depth + 1)).collect(),
        _ => label(value).into(),
    }
}

/// One value, by a path such as `nginx:port`.
#[function("pillar.get")]
fn get(
    cx: &Context,
    key: String,
    #[param(default = Value::Undefined(zester_value::Undefined::Lenient))] default: Value,
    /// Merge the value over a copy of the default, if both are mappings or both are lists.
    #[param(default)]
    merge: Value,
    /// Whether that merge joins inner lists.
    merge_nested_lists: Option<bool>,
    #[param(default = ":")] delimiter: String,
    #[param(flatten)] source: Source,
) -> Result<Value> {
    // Trees pass a strategy or a mapping here, as `config.get` and `grains.filter_by` take, and Salt counts it as true.
    let merge = bool::from_arg(&merge).unwrap_or_else(|| merge.is_true());
    let is_on = |setting| cx.opts.get(setting).is_some_and(|flag| flag.is_true());
    let value = match (Value::from(source.read(cx, None)?).traverse(&key, &delimiter), default) {
        (None, Value::Undefined(zester_value::Undefined::Lenient)) if is_on("pillar_raise_on_missing") => {
            fail!("Pillar key not found: {key}")
        }
        (None, Value::Undefined(zester_value::Undefined::Lenient)) => "".into(),
        (None, default) if merge => default.deep_copy(),
        (None, default) => default,
        (Some(Value::Dict(found)), Value::Dict(default)) if merge => {
            let merged = copy_of(&default);
            merge::update(&merged, &found, merge_nested_lists.unwrap_or_else(|| is_on("pillar_merge_lists")));
            merged.into()
        }
        (Some(Value::List(found)), default @ Value::List(_)) if merge => {
            let first = default.deep_copy().to_vec().unwrap_or_default();
            first.iter().cloned().chain(found.iter().filter(|item| !first.contains(item))).collect()
        }
        (Some(found), _) => found,
    };
    Ok(source.shown(value))
}

/// The whole pillar, or the named keys.
#[function("pillar.items")]
fn items(
    cx: &Context,
    #[param(variadic)] keys: Vec<String>,
    /// Values merged over the pillar.
    #[param(secret)]
    pillar: Option<Dict>,
    /// `gpg` or `age`, to decrypt those values on this host.
    pillar_enc: Option<String>,
    #[param(flatten)] source: Source,
) -> Result<Value> {
    let pillar = match (pillar, pillar_enc) {
        (Some(sealed), Some(renderer)) => cx.decrypted(&sealed.into(), &renderer)?.as_dict().cloned(),
        (pillar, _) => pillar,
    };
    let all = source.read(cx, pillar)?;
    if all.contains("_errors") {
        cx.set_retcode(1);
    }
    Ok(source.shown(if keys.is_empty() { copy_of(&all) } else { pick(all, &keys, &"".into(), ":") }))
}

/// The named keys.
#[function("pillar.item")]
fn item(
    cx: &Context,
    #[param(variadic)] keys: Vec<String>,
    #[param(default = "")] default: Value,
    #[param(default = ":")] delimiter: String,
    #[param(flatten)] source: Source,
) -> Result<Value> {
    Ok(source.shown(pick(source.read(cx, None)?, &keys, &default, &delimiter)))
}

/// The pillar's shape, with each value replaced by its type.
#[function("pillar.obfuscate")]
fn obfuscate(cx: &Context, #[param(variadic)] keys: Vec<String>, #[param(flatten)] source: Source) -> Result<Value> {
    Ok(hidden(&items(cx, keys, None, None, source)?, &|value| format!("<{}>", value.type_name()), 0))
}

/// The top-level keys.
#[function("pillar.ls")]
fn ls(cx: &Context, #[param(flatten)] source: Source) -> Result<Value> {
    Ok(source.read(cx, None)?.keys().collect())
}

/// The keys of the mapping at a path.
#[function("pillar.keys", no_effect = "unmask")]
fn keys(cx: &Context, key: String, #[param(default = ":")] delimiter: String) -> Result<Value> {
    match Value::from(cx.pillar()?).traverse(&key, &delimiter) {
        Some(Value::Dict(found)) => Ok(found.keys().collect()),
        Some(_) => fail!("Pillar value in key {key} is not a dict"),
        None => fail!("Pillar key not found: {key}"),
    }
}

/// The whole pillar, or one top-level key.
#[function("pillar.raw")]
fn raw(cx: &Context, key: Option<String>) -> Result<Value> {
    let pillar = cx.pillar()?;
    Ok(key.map_or_else(|| pillar.shallow_copy().into(), |key| pillar.get(&key).unwrap_or_else(|| Dict::new().into())))
}

/// The entry of a table whose key, a glob, matches a pillar value.
#[function("pillar.filter_by")]
fn filter_by(cx: &Context, lookup_dict: Dict, pillar: String, #[param(flatten)] choice: Choice) -> Result<Value> {
    choice.among(&lookup_dict, cx.pillar()?, &pillar)
}
