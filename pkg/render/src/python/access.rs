//! `a.b`, `a[b]` and `a[b:c]`.

use zester_value::Value;

use super::{
    Cycler, Function, Group, Held, Namespace, Number, Range, boxed, integer, methods, text_like, tuple, usable,
};
use crate::eval::{Run, template_attribute};
use crate::fault::{Result, fail};

/// Counts a negative index from the end.
pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    let position = if index < 0 {
        length.checked_sub(usize::try_from(index.unsigned_abs()).ok()?)?
    } else {
        usize::try_from(index).ok()?
    };
    (position < length).then_some(position)
}

fn element(owner: &Value, index: i64) -> Option<Value> {
    match owner {
        Value::List(list) => list.get(position(index, list.len())?),
        Value::Tuple(items) => Some(items[position(index, items.len())?].clone()),
        Value::Bytes(bytes) => Some(bytes[position(index, bytes.len())?].into()),
        Value::Str(text) | Value::Markup(text) => {
            let found = text.chars().nth(position(index, text.chars().count())?)?;
            Some(text_like(owner, found.to_string()))
        }
        _ if let Some(range) = owner.as_object::<Range>() => range.get(position(index, range.len())?),
        _ => owner.as_object().and_then(|Group { grouper, list }| Some([grouper, list][position(index, 2)?].clone())),
    }
}

/// The positions that a slice picks.
fn positions(length: usize, [start, stop, step]: &[Value; 3]) -> Result<impl Iterator<Item = usize> + use<>> {
    let read =
        |bound: &Value| if bound.is_none() { Ok(None) } else { integer(bound).map(|bound| Some(i128::from(bound))) };
    let (length, step) = (length as i128, read(step)?.unwrap_or(1));
    if step == 0 {
        fail!("slice step cannot be zero");
    }
    let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp = |bound: i128| (if bound < 0 { bound + length } else { bound }).clamp(lowest, highest);
    let (first, last) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    let (start, stop) = (read(start)?.map_or(first, clamp), read(stop)?.map_or(last, clamp));
    let count = ((stop - start + step - step.signum()) / step).max(0);
    Ok((0..count).map(move |index| (start + index * step) as usize))
}

impl Run<'_> {
    /// `owner.name`: Python's attribute first, and then the entry.
    pub fn attribute(&mut self, owner: &Value, name: &str) -> Result<Value> {
        let found = match self.own_attribute(owner, name)? {
            None if Held::is_among(&[owner]) => self.held_member("getitem", owner, &name.into())?,
            found => found.or_else(|| owner.get(name)),
        };
        Ok(found.unwrap_or_else(|| self.undefined_member(owner, &name.into())))
    }

    /// `owner[key]`: the entry first, and then Python's attribute.
    pub fn item(&mut self, owner: &Value, key: &Value) -> Result<Value> {
        let mut found = match (usable(owner)?, Number::of(key)) {
            (Value::Dict(dict), _) => self.check_key(super::defined(key)?).ok().and_then(|()| dict.lookup(key)),
            (Value::Object(_), _) if Held::is_among(&[owner]) => self.held_member("getitem", owner, key)?,
            (_, Some(Number::Int(_))) => {
                self.spend_on_text(owner.as_str().map_or(0, str::len))?;
                element(owner, integer(key)?)
            }
            _ => None,
        };
        if let (None, Some(name)) = (&found, key.as_str()) {
            found = self.own_attribute(owner, name)?;
        }
        Ok(found.unwrap_or_else(|| self.undefined_member(owner, key)))
    }

    /// Python's `getattr`.
    pub fn own_attribute(&mut self, owner: &Value, name: &str) -> Result<Option<Value>> {
        if let Some((name, builtin)) = methods::find(usable(owner)?, name) {
            return Ok(Some(boxed(Function { name, builtin, owner: owner.clone() })));
        }
        Ok(match (owner, name) {
            (Value::Int(_) | Value::Float(_), "real") | (Value::Int(_), "numerator") => Some(owner.clone()),
            (Value::Object(_), _) if let Some(Namespace(attributes)) = owner.as_object() => attributes.get(name),
            (Value::Object(_), _) if Held::is_among(&[owner]) => self.held_member("getattr", owner, &name.into())?,
            (_, "current") if let Some(cycler) = owner.as_object::<Cycler>() => Some(cycler.current()),
            (_, "grouper") if let Some(group) = owner.as_object::<Group>() => Some(group.grouper.clone()),
            (_, "list") if let Some(group) = owner.as_object::<Group>() => Some(group.list.clone()),
            (_, "start") if let Some(range) = owner.as_object::<Range>() => Some(range.start.into()),
            (_, "stop") if let Some(range) = owner.as_object::<Range>() => Some(range.stop.into()),
            (_, "step") if let Some(range) = owner.as_object::<Range>() => Some(range.step.into()),
            (Value::Object(_), _) => template_attribute(self, owner, name)?,
            _ => None,
        })
    }

    pub fn slice(&mut self, owner: &Value, bounds: &[Value; 3]) -> Result<Value> {
        let picked = |items: &[Value]| {
            Ok::<Vec<_>, crate::fault::Fault>(positions(items.len(), bounds)?.map(|at| items[at].clone()).collect())
        };
        let sliced = match usable(owner)? {
            Value::List(list) => picked(&list.items())?.into(),
            Value::Tuple(items) => tuple(picked(items)?),
            Value::Bytes(bytes) => Value::Bytes(positions(bytes.len(), bounds)?.map(|at| bytes[at]).collect()),
            Value::Str(text) | Value::Markup(text) => {
                self.spend_on_text(text.len())?;
                let chars: Vec<char> = text.chars().collect();
                text_like(owner, positions(chars.len(), bounds)?.map(|at| chars[at]).collect::<String>())
            }
            _ if owner.as_object::<Range>().is_some() => picked(&self.items(owner)?)?.into(),
            _ => fail!("'{}' object cannot be sliced", owner.type_name()),
        };
        self.made(sliced)
    }
}
