//! Where a dict keeps its entries.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};

use crate::Value;

/// Up to this many entries, a search through all is quicker than hashing.
const FEW: usize = 16;

type Map = IndexMap<Value, Value, foldhash::fast::RandomState>;

/// A dict's entries at one moment, as a map. Later changes to the dict do not show in it.
pub type Entries = Arc<Map>;

/// A dict's entries at one moment. Later changes to the dict do not show in it.
#[derive(Clone, Default)]
pub struct Table(Form);

/// Every argument of a state is a dict of one entry, and a hash table for each would double a tree's memory.
#[derive(Clone, Default)]
enum Form {
    #[default]
    Empty,
    One((Value, Value)),
    Few(Arc<Vec<(Value, Value)>>),
    Many(Entries),
}

/// Looks up a string key without making a `Value` of it.
pub(crate) struct TextKey<'a>(pub &'a str);

impl Hash for TextKey<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl Equivalent<Value> for TextKey<'_> {
    #[inline]
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}

#[inline]
fn position(pairs: &[(Value, Value)], wanted: &impl Equivalent<Value>) -> Option<usize> {
    pairs.iter().position(|(key, _)| wanted.equivalent(key))
}

fn put(pairs: &mut Vec<(Value, Value)>, key: Value, value: Value) -> (usize, Option<Value>) {
    match key.as_str().map_or_else(|| position(pairs, &key), |text| position(pairs, &TextKey(text))) {
        Some(index) => (index, Some(std::mem::replace(&mut pairs[index].1, value))),
        None => {
            pairs.push((key, value));
            (pairs.len() - 1, None)
        }
    }
}

impl Table {
    /// The entries, unless they are in a hash table.
    #[inline]
    fn pairs(&self) -> &[(Value, Value)] {
        match &self.0 {
            Form::One(pair) => std::slice::from_ref(pair),
            Form::Few(pairs) => pairs,
            Form::Empty | Form::Many(_) => &[],
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        if let Form::Many(map) = &self.0 { map.len() } else { self.pairs().len() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Value, &Value)> + ExactSizeIterator {
        (0..self.len()).map(|index| self.entry(index))
    }

    /// `index` is below the length.
    #[inline]
    pub(crate) fn entry(&self, index: usize) -> (&Value, &Value) {
        let found = match &self.0 {
            Form::Many(map) => map.get_index(index),
            _ => self.pairs().get(index).map(|(key, value)| (key, value)),
        };
        found.unwrap_or((&Value::None, &Value::None))
    }

    /// The position and the value of an entry.
    pub(crate) fn find(&self, wanted: &(impl Hash + Equivalent<Value>)) -> Option<(usize, &Value)> {
        let index =
            if let Form::Many(map) = &self.0 { map.get_index_of(wanted) } else { position(self.pairs(), wanted) }?;
        Some((index, self.entry(index).1))
    }

    /// Returns the entry's position, and its earlier value.
    #[inline]
    pub(crate) fn insert(&mut self, key: Value, value: Value) -> (usize, Option<Value>) {
        match self.0 {
            Form::Empty => {
                self.0 = Form::One((key, value));
                (0, None)
            }
            _ if self.stays_few(1) => self.as_few(1, |pairs| put(pairs, key, value)),
            _ => self.as_map(|map| Arc::make_mut(map).insert_full(key, value)),
        }
    }

    pub(crate) fn remove(&mut self, key: &(impl Hash + Equivalent<Value>)) -> Option<Value> {
        let (index, _) = self.find(key)?;
        match &mut self.0 {
            Form::Many(map) => Arc::make_mut(map).shift_remove_index(index).map(|(_, value)| value),
            _ => Some(self.as_few(0, |pairs| pairs.remove(index).1)),
        }
    }

    pub(crate) fn entries(&mut self) -> Entries {
        self.as_map(|map| map.clone())
    }

    fn stays_few(&self, extra: usize) -> bool {
        !matches!(self.0, Form::Many(_)) && self.len().saturating_add(extra) <= FEW
    }

    /// Gives `work` the entries, which are not in a hash table, with room for `extra` more.
    fn as_few<T>(&mut self, extra: usize, work: impl FnOnce(&mut Vec<(Value, Value)>) -> T) -> T {
        if let Form::Few(pairs) = &mut self.0 {
            let pairs = Arc::make_mut(pairs);
            pairs.reserve(extra);
            return work(pairs);
        }
        let mut pairs = Vec::with_capacity(self.len() + extra);
        pairs.extend_from_slice(self.pairs());
        let outcome = work(&mut pairs);
        self.0 = Form::Few(Arc::new(pairs));
        outcome
    }

    fn as_map<T>(&mut self, work: impl FnOnce(&mut Entries) -> T) -> T {
        if let Form::Many(map) = &mut self.0 {
            return work(map);
        }
        let mut map = Arc::new(self.pairs().iter().cloned().collect());
        let outcome = work(&mut map);
        self.0 = Form::Many(map);
        outcome
    }
}

impl Extend<(Value, Value)> for Table {
    fn extend<I: IntoIterator<Item = (Value, Value)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        match entries.size_hint() {
            (_, Some(most @ 2..)) if self.stays_few(most) => {
                self.as_few(most, |pairs| entries.for_each(|(key, value)| _ = put(pairs, key, value)));
            }
            (FEW.., _) => self.as_map(|map| Arc::make_mut(map).extend(entries)),
            _ => entries.for_each(|(key, value)| _ = self.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_of_any_size_behaves_as_an_ordered_map_and_spares_its_copies() {
        let mut random = fastrand::Rng::with_seed(1);
        let key = |number: u8| if number.is_multiple_of(2) { Value::from(number) } else { number.to_string().into() };
        for _ in 0..300 {
            let (mut table, mut model) = (Table::default(), Map::default());
            for step in 0..30 {
                let (copy, before, one) = (table.clone(), model.clone(), key(random.u8(..24)));
                match random.u8(..20) {
                    0 => assert_eq!(*table.entries(), model),
                    1..6 => assert_eq!(table.remove(&one), model.shift_remove(&one)),
                    6..8 => {
                        let more: Vec<_> = (0..random.u8(..20)).map(|at| (key(random.u8(..24)), at.into())).collect();
                        table.extend(more.clone());
                        model.extend(more);
                    }
                    _ => {
                        assert_eq!(table.insert(one.clone(), step.into()), model.insert_full(one.clone(), step.into()))
                    }
                }
                assert_eq!(table.find(&one), model.get_full(&one).map(|(index, _, value)| (index, value)));
                assert!(table.iter().eq(&model) && copy.iter().eq(&before));
            }
        }
    }
}
