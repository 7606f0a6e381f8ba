//! Python's equality: `1 == 1.0 == True`, and a dict's order does not count.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use crate::{Dict, List, MAX_DEPTH, Value};

impl Value {
    fn whole_number(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some((*flag).into()),
            Self::Int(number) => Some(*number),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < 1e38 => Some(*number as i128),
            _ => None,
        }
    }
}

/// Sorts entries by key. If Python could not compare the keys it changes nothing, and returns false.
pub(crate) fn sort_by_keys(entries: &mut [(Value, Value)]) -> bool {
    let number = |key: &Value| key.as_f64().or_else(|| key.as_bool().map(f64::from)).map(|number| number + 0.0);
    if entries.iter().all(|(key, _)| key.as_str().is_some()) {
        entries.sort_by(|(a, _), (b, _)| a.as_str().cmp(&b.as_str()));
    } else if entries.iter().all(|(key, _)| number(key).is_some()) {
        entries.sort_by(|(a, _), (b, _)| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
    } else {
        return entries.len() < 2;
    }
    true
}

/// `None` when the data nests too deeply to tell, which ends the whole comparison.
fn equal(left: &Value, right: &Value, depth: usize) -> Option<bool> {
    use Value::*;
    if depth > MAX_DEPTH {
        return Option::None;
    }
    Some(match (left, right) {
        (Str(a) | Markup(a), Str(b) | Markup(b)) => a == b,
        (None, None) | (Undefined(_), Undefined(_)) => true,
        (Float(a), Float(b)) => a == b,
        (Bytes(a), Bytes(b)) => a == b,
        (List(a), List(b)) => a.identity() == b.identity() || equal_items(&a.items(), &b.items(), depth)?,
        (Tuple(a), Tuple(b)) => equal_items(a, b, depth)?,
        (Dict(a), Dict(b)) => a.identity() == b.identity() || equal_entries(a, b, depth)?,
        (Object(a), Object(b)) => Arc::ptr_eq(a, b),
        _ => left.whole_number().is_some_and(|number| right.whole_number() == Some(number)),
    })
}

fn equal_items(left: &[Value], right: &[Value], depth: usize) -> Option<bool> {
    if left.len() != right.len() {
        return Some(false);
    }
    left.iter().zip(right).map(|(a, b)| equal(a, b, depth + 1)).find(|same| *same != Some(true)).unwrap_or(Some(true))
}

fn equal_entries(left: &Dict, right: &Dict, depth: usize) -> Option<bool> {
    let (left, right) = (left.table(), right.table());
    if left.len() != right.len() {
        return Some(false);
    }
    left.iter()
        .map(|(key, a)| right.find(key).map_or(Some(false), |(_, b)| equal(a, b, depth + 1)))
        .find(|same| *same != Some(true))
        .unwrap_or(Some(true))
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        equal(self, other, 0) == Some(true)
    }
}

impl Eq for Value {}

impl PartialEq for Dict {
    fn eq(&self, other: &Self) -> bool {
        equal_entries(self, other, 0) == Some(true)
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        equal_items(&self.items(), &other.items(), 0) == Some(true)
    }
}

impl PartialEq<str> for Value {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        self.as_str() == Some(other)
    }
}

impl PartialEq<&str> for Value {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Str(text) | Self::Markup(text) => text.hash(hasher),
            Self::Bytes(bytes) => bytes.hash(hasher),
            Self::Tuple(items) => items.hash(hasher),
            Self::Float(number) if self.whole_number().is_none() => number.to_bits().hash(hasher),
            _ => self.whole_number().hash(hasher),
        }
    }
}

/// Makes any value a key, by what it holds now. A container's own hash ignores its contents, which can change.
#[derive(PartialEq, Eq)]
pub struct ByContent(pub Value);

impl Hash for ByContent {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(content_hash(&self.0, 0));
    }
}

/// A sum, because the order of a dict's entries does not count. The top levels are enough to tell data apart.
fn content_hash(value: &Value, depth: usize) -> u64 {
    let state = foldhash::quality::FixedState::default();
    match value {
        _ if depth > 4 => 0,
        Value::List(list) => {
            state.hash_one(Vec::from_iter(list.items().iter().map(|item| content_hash(item, depth + 1))))
        }
        Value::Dict(dict) => dict
            .table()
            .iter()
            .map(|(key, item)| state.hash_one((key, content_hash(item, depth + 1))))
            .fold(0, u64::wrapping_add),
        _ => state.hash_one(value),
    }
}
