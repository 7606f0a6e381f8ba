use zester_value::{Dict, List, Value};

use super::{Arguments, Generator, Group, Held, Range, Set, View, ViewKind, defined};
use crate::eval::Run;
use crate::fault::{Result, fail};

/// A place in something iterable. It sees the changes made to a list or a dict on the way, as Python's does.
pub struct Cursor {
    source: Source,
    position: usize,
}

enum Source {
    List(List),
    Dict { dict: Dict, kind: ViewKind, length: usize },
    Range(Range),
    Generator(Value),
    Fixed(std::vec::IntoIter<Value>),
}

impl Cursor {
    pub fn next(&mut self) -> Result<Option<Value>> {
        let index = self.position;
        self.position += 1;
        Ok(match &mut self.source {
            Source::List(list) => list.get(index),
            Source::Dict { dict, kind, length } => {
                let entries = dict.entries();
                if entries.len() != *length {
                    fail!("dictionary changed size during iteration");
                }
                entries.get_index(index).map(|(key, value)| kind.pick(key, value))
            }
            Source::Range(range) => range.get(index),
            Source::Generator(generator) => generator.as_object().and_then(Generator::next).transpose()?,
            Source::Fixed(items) => items.next(),
        })
    }
}

/// `len(value)`, if it has one.
pub fn length(value: &Value) -> Option<usize> {
    match value {
        Value::Str(text) | Value::Markup(text) => Some(text.chars().count()),
        Value::Bytes(bytes) => Some(bytes.len()),
        Value::List(list) => Some(list.len()),
        Value::Tuple(items) => Some(items.len()),
        Value::Dict(dict) => Some(dict.len()),
        Value::Undefined(_) => Some(0),
        _ => (value.as_object().map(|View { dict, .. }| dict.len()))
            .or_else(|| value.as_object().map(|Set(members)| members.len()))
            .or_else(|| value.as_object::<Range>().map(|range| range.len()))
            .or_else(|| value.as_object::<Group>().map(|_| 2))
            .or_else(|| value.as_object::<Held>()?.known("len").as_i64()?.try_into().ok()),
    }
}

pub fn is_iterable(value: &Value) -> bool {
    matches!(value, Value::Dict(_) | Value::Str(_))
        || value.as_object::<Generator>().is_some()
        || value.as_object().map_or_else(|| length(value).is_some(), |held: &Held| held.known("iterable").is_true())
}

impl Run<'_> {
    pub fn cursor(&mut self, value: &Value) -> Result<Cursor> {
        let entries = |dict: &Dict, kind| Source::Dict { dict: dict.clone(), kind, length: dict.len() };
        let source = match value {
            Value::List(list) => Source::List(list.clone()),
            Value::Dict(dict) => entries(dict, ViewKind::Keys),
            _ if let Some(view) = value.as_object::<View>() => entries(&view.dict, view.kind),
            _ if let Some(range) = value.as_object() => Source::Range(*range),
            _ if value.as_object::<Generator>().is_some() => Source::Generator(value.clone()),
            _ => Source::Fixed(self.fixed_items(value)?.into_iter()),
        };
        Ok(Cursor { source, position: 0 })
    }

    fn fixed_items(&mut self, value: &Value) -> Result<Vec<Value>> {
        self.spend_on_items(length(defined(value)?).unwrap_or(0))?;
        Ok(match value {
            Value::Tuple(items) => items.to_vec(),
            Value::List(list) => list.to_vec(),
            Value::Str(text) | Value::Markup(text) => {
                text.chars().map(|c| (&*c.encode_utf8(&mut [0; 4])).into()).collect()
            }
            Value::Bytes(bytes) => bytes.iter().map(|byte| (*byte).into()).collect(),
            Value::Undefined(_) => Vec::new(),
            _ if let Some(set) = value.as_object::<Set>() => set.members(),
            _ if let Some(Group { grouper, list }) = value.as_object() => vec![grouper.clone(), list.clone()],
            _ if Held::is_among(&[value]) => {
                self.in_python("list", &[value], Arguments::default())?.to_vec().unwrap_or_default()
            }
            _ => fail!("'{}' object is not iterable", value.type_name()),
        })
    }

    /// `list(value)`.
    pub fn items(&mut self, value: &Value) -> Result<Vec<Value>> {
        if !matches!(value, Value::Dict(_) | Value::Object(_)) {
            return self.fixed_items(value);
        }
        let mut cursor = self.cursor(value)?;
        let items = std::iter::from_fn(|| cursor.next().transpose()).collect::<Result<Vec<_>>>()?;
        self.spend_on_items(items.len())?;
        Ok(items)
    }

    /// `set(items)`.
    pub fn set_of(&mut self, items: Vec<Value>) -> Result<Set> {
        items.iter().try_for_each(|item| self.check_key(item))?;
        Ok(Set(items.into_iter().map(|item| (item, ())).collect()))
    }

    /// Fails unless `key` can be the key of a dict.
    pub fn check_key(&mut self, key: &Value) -> Result<()> {
        if matches!(defined(key)?, Value::Tuple(_)) {
            self.weigh(key)?;
        }
        if !key.is_hashable() || key.as_object::<Set>().is_some() || Held::is_among(&[key]) {
            fail!("unhashable type: '{}'", key.type_name());
        }
        self.spend_on_text(key.as_bytes().map_or(0, <[u8]>::len))
    }
}
