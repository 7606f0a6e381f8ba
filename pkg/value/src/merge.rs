//! Salt's ways to merge mappings.

use std::str::FromStr;

use crate::{Dict, MAX_DEPTH, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Mappings merge at every depth. Salt's `smart` is this for every renderer that we have.
    #[default]
    Recurse,
    /// A top-level key of the second mapping replaces that of the first.
    Overwrite,
    /// As `Overwrite`, because only the `yamlex` renderer can mark values for aggregation.
    Aggregate,
    /// The first mapping, where a key that both have holds both values in a list.
    List,
    /// As `Recurse` without merging lists. For pillar it also keeps environments apart.
    None,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown merge strategy '{0}': use smart, recurse, overwrite, aggregate, list or none")]
pub struct UnknownStrategy(String);

impl FromStr for Strategy {
    type Err = UnknownStrategy;

    fn from_str(name: &str) -> Result<Self, UnknownStrategy> {
        Ok(match name {
            "smart" | "recurse" => Self::Recurse,
            "overwrite" => Self::Overwrite,
            "aggregate" => Self::Aggregate,
            "list" => Self::List,
            "none" => Self::None,
            _ => return Err(UnknownStrategy(name.to_owned())),
        })
    }
}

/// Merges `source` into `target` in place, at every depth. What `target` gains is shared with `source`.
///
/// With `merge_lists`, a list gains the items that it lacks. Without, it is replaced.
pub fn update(target: &Dict, source: &Dict, merge_lists: bool) {
    update_within(target, source, merge_lists, &mut Vec::new());
}

/// `open` holds the sources being merged, so that one which holds itself is not followed for ever.
fn update_within(target: &Dict, source: &Dict, merge_lists: bool, open: &mut Vec<usize>) {
    open.push(source.identity());
    for (key, value) in source.iter() {
        match (target.lookup(&key), &value) {
            (Some(Value::Dict(old)), Value::Dict(new)) if open.len() < MAX_DEPTH && !open.contains(&new.identity()) => {
                update_within(&old, new, merge_lists, open);
            }
            (Some(Value::List(old)), Value::List(new)) if merge_lists => {
                let old = Value::List(old).deep_copy().to_vec().unwrap_or_default();
                let added = new.iter().filter(|item| !old.contains(item));
                target.insert(key, old.iter().cloned().chain(added).collect::<Value>());
            }
            _ => _ = target.insert(key, value),
        }
    }
    open.pop();
}

/// A new mapping. Neither argument changes.
pub fn merge(first: &Dict, second: &Dict, strategy: Strategy, merge_lists: bool) -> Dict {
    let copy = || Value::from(first.clone()).deep_copy().as_dict().cloned().unwrap_or_default();
    match strategy {
        Strategy::List => first
            .iter()
            .map(|(key, value)| match second.lookup(&key) {
                Some(other) => (key, vec![value, other].into()),
                None => (key, value),
            })
            .collect(),
        Strategy::Overwrite | Strategy::Aggregate => {
            let merged = copy();
            merged.extend(second.iter());
            merged
        }
        Strategy::Recurse | Strategy::None => {
            let merged = copy();
            update(&merged, second, merge_lists && strategy == Strategy::Recurse);
            merged
        }
    }
}
