//! Looking things up in grains and in pillar, which have the same functions.

use zester_pattern::glob;
use zester_state::prelude::*;
use zester_value::merge;

/// Each key with its value.
pub fn pick(data: Dict, keys: &[String], default: &Value, delimiter: &str) -> Dict {
    let data = Value::from(data);
    keys.iter().map(|key| (key, data.traverse(key, delimiter).unwrap_or_else(|| default.clone()))).collect()
}

/// How `filter_by` completes the entry that it picks.
#[derive(Params)]
pub struct Choice {
    /// Values merged over the entry, in place.
    #[param(default)]
    merge: Value,
    /// The key of the entry to use when none matches.
    #[param(default = "default")]
    default: Value,
    /// The key of an entry that the chosen one is merged over.
    #[param(default)]
    base: Value,
}

impl Choice {
    /// The table's own entry for the value at `path`, not a copy: formulas rely on that.
    pub fn among(&self, table: &Dict, data: Dict, path: &str) -> Result<Value> {
        let wanted = match Value::from(data).traverse(path, ":") {
            Some(Value::List(list)) => list.to_vec(),
            other => other.into_iter().collect(),
        };
        let matching =
            |wanted: &Value| table.iter().find(|(key, _)| glob::matches(&key.to_string(), &wanted.to_string()));
        let matched = wanted.iter().filter_map(matching).map(|(_, entry)| entry).find(|entry| !entry.is_none());
        let mut entry = matched.or_else(|| table.lookup(&self.default)).unwrap_or_default();
        match (table.lookup(&self.base).filter(|_| self.base.is_true()), &entry) {
            (Some(base), Value::None) => entry = base,
            (Some(Value::Dict(base)), Value::Dict(own)) => {
                entry = merge::merge(&base, own, Default::default(), false).into()
            }
            (Some(Value::Dict(_)), _) => fail!("filter_by default and look-up values must both be dictionaries."),
            _ => {}
        }
        merged_over(entry, &self.merge, false)
    }
}

/// Merges a copy of `extra`, if there is any, into `entry`.
pub fn merged_over(entry: Value, extra: &Value, merge_lists: bool) -> Result<Value> {
    match (&entry, extra.deep_copy()) {
        (_, Value::Undefined(zester_value::Undefined::Strict(message))) => fail!("{message}"),
        _ if !extra.is_true() => {}
        (Value::None, Value::Dict(_)) => return Ok(extra.clone()),
        (Value::Dict(entry), Value::Dict(extra)) => merge::update(entry, &extra, merge_lists),
        (_, Value::Dict(_)) => fail!("filter_by cannot merge into {}", entry.kind()),
        _ => fail!("filter_by merge argument must be a dictionary."),
    }
    Ok(entry)
}

pub fn copy_of(dict: &Dict) -> Dict {
    Value::from(dict.clone()).deep_copy().as_dict().cloned().unwrap_or_default()
}
