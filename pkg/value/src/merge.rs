//! Salt's ways to merge mappings.

use std::str::FromStr;

use foldhash::{HashMap, HashSet};

use crate::{ByContent, Dict, List, MAX_DEPTH, Value};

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
    Merger::new(target.clone(), Strategy::Recurse, merge_lists).update(target, source, &mut Vec::new());
}

/// Merges one mapping after another into the same target, each at a cost that does not grow with the target.
pub struct Merger {
    target: Dict,
    strategy: Strategy,
    merge_lists: bool,
    /// The lists that it has made by joining, by identity, each with its items.
    joined: HashMap<usize, (List, HashSet<ByContent>)>,
}

impl Merger {
    pub fn new(target: Dict, strategy: Strategy, merge_lists: bool) -> Self {
        Self { target, strategy, merge_lists: merge_lists && strategy == Strategy::Recurse, joined: HashMap::default() }
    }

    /// The target gains a copy of `source`. Unlike [`merge`], `List` keeps the keys that only `source` has.
    pub fn add(&mut self, source: &Dict) {
        let (target, source) = (self.target.clone(), copy(source));
        match self.strategy {
            Strategy::Recurse | Strategy::None => self.update(&target, &source, &mut Vec::new()),
            Strategy::Overwrite | Strategy::Aggregate => target.extend(source.iter()),
            Strategy::List => {
                for (key, value) in source.iter() {
                    let both = target.lookup(&key).map(|old| vec![old, value.clone()].into());
                    target.insert(key, both.unwrap_or(value));
                }
            }
        }
    }

    /// `open` holds the sources being merged, so that one which holds itself is not followed for ever.
    fn update(&mut self, target: &Dict, source: &Dict, open: &mut Vec<usize>) {
        open.push(source.identity());
        for (key, value) in source.iter() {
            match (target.lookup(&key), &value) {
                (Some(Value::Dict(old)), Value::Dict(new))
                    if open.len() < MAX_DEPTH && !open.contains(&new.identity()) =>
                {
                    self.update(&old, new, open);
                }
                (Some(Value::List(old)), Value::List(new)) if self.merge_lists => {
                    _ = target.insert(key, self.join(old, new))
                }
                _ => _ = target.insert(key, value),
            }
        }
        open.pop();
    }

    /// Others may share a list that it did not make, so it adds to a copy of that.
    fn join(&mut self, old: List, new: &List) -> List {
        let (list, mut known) = self.joined.remove(&old.identity()).unwrap_or_else(|| {
            let items = Value::List(old).deep_copy().to_vec().unwrap_or_default();
            (List::from(items.clone()), items.into_iter().map(ByContent).collect())
        });
        let added: Vec<_> = new.iter().filter(|item| !known.contains(&ByContent(item.clone()))).collect();
        known.extend(added.iter().cloned().map(ByContent));
        list.extend(added);
        self.joined.insert(list.identity(), (list.clone(), known));
        list
    }
}

fn copy(dict: &Dict) -> Dict {
    Value::from(dict.clone()).deep_copy().as_dict().cloned().unwrap_or_default()
}

/// A new mapping. Neither argument changes.
pub fn merge(first: &Dict, second: &Dict, strategy: Strategy, merge_lists: bool) -> Dict {
    match strategy {
        Strategy::List => first
            .iter()
            .map(|(key, value)| match second.lookup(&key) {
                Some(other) => (key, vec![value, other].into()),
                None => (key, value),
            })
            .collect(),
        Strategy::Overwrite | Strategy::Aggregate => {
            let merged = copy(first);
            merged.extend(second.iter());
            merged
        }
        Strategy::Recurse | Strategy::None => {
            let merged = copy(first);
            update(&merged, second, merge_lists && strategy == Strategy::Recurse);
            merged
        }
    }
}
