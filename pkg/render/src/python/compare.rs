//! `==`, `<`, `in` and sorting.

use std::cmp::Ordering;

use zester_value::{Dict, MAX_DEPTH, Value};

use super::{Group, Held, Number, Range, Set, View, ViewKind, defined, is_iterable, length, tuple, usable};
use crate::eval::Run;
use crate::eval::salt::Salt;
use crate::fault::{Result, fail};
use crate::syntax::ast::Comparison;

/// Python's `is`. Equal numbers and equal strings count as one object.
pub fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::List(left), Value::List(right)) => left.identity() == right.identity(),
        (Value::Dict(left), Value::Dict(right)) => left.identity() == right.identity(),
        (Value::Tuple(left), Value::Tuple(right)) => std::sync::Arc::ptr_eq(left, right),
        (Value::Undefined(_), _) => false,
        _ => std::mem::discriminant(left) == std::mem::discriminant(right) && left == right,
    }
}

/// The dict whose keys are the members of a set or of `keys()`.
fn members(value: &Value) -> Option<&Dict> {
    let keys = || value.as_object::<View>().filter(|view| view.kind == ViewKind::Keys).map(|view| &view.dict);
    value.as_object().map(|Set(members)| members).or_else(keys)
}

impl Run<'_> {
    pub fn compare(&mut self, comparison: Comparison, left: &Value, right: &Value) -> Result<bool> {
        let accepts = match comparison {
            Comparison::Equal => return self.equal(left, right),
            Comparison::NotEqual => return self.equal(left, right).map(|equal| !equal),
            Comparison::In => return self.contains(right, left),
            Comparison::NotIn => return self.contains(right, left).map(|found| !found),
            Comparison::Less => Ordering::is_lt,
            Comparison::LessOrEqual => Ordering::is_le,
            Comparison::Greater => Ordering::is_gt,
            Comparison::GreaterOrEqual => Ordering::is_ge,
        };
        Ok(self.order(left, right, comparison, 0)?.is_some_and(accepts))
    }

    pub fn equal(&mut self, left: &Value, right: &Value) -> Result<bool> {
        match (defined(left)?, defined(right)?) {
            (Value::List(_) | Value::Tuple(_) | Value::Dict(_), Value::List(_) | Value::Tuple(_) | Value::Dict(_)) => {
                if is_same(left, right) || length(left) != length(right) {
                    return Ok(is_same(left, right));
                }
                self.weigh(left)?;
            }
            (Value::Object(_), _) | (_, Value::Object(_)) => return self.objects_equal(left, right),
            (Value::Str(left), Value::Str(right)) if left.len() == right.len() => self.spend_on_text(left.len())?,
            _ => {}
        }
        Ok(left == right)
    }

    fn objects_equal(&mut self, left: &Value, right: &Value) -> Result<bool> {
        if Held::is_among(&[left, right]) {
            return self.holds_in_python("==", left, right);
        } else if members(left).is_some() && members(right).is_some() {
            return Ok(self.order(left, right, Comparison::Equal, 0)? == Some(Ordering::Equal));
        }
        let mut plain = |value: &Value| match value.as_object::<View>() {
            Some(view) if view.kind == ViewKind::Items => Ok(view.dict.clone().into()),
            _ if value.as_object::<Group>().is_some() || value.as_object::<Range>().is_some() => {
                self.items(value).map(tuple)
            }
            _ => Ok(value.clone()),
        };
        let (plain_left, plain_right) = (plain(left)?, plain(right)?);
        self.weigh(&plain_left)?;
        Ok(left.type_name() == right.type_name() && plain_left == plain_right)
    }

    /// `None` where neither is less and they are not equal.
    fn order(&mut self, left: &Value, right: &Value, asked: Comparison, depth: usize) -> Result<Option<Ordering>> {
        Ok(match (usable(left)?, usable(right)?) {
            (Value::Str(left) | Value::Markup(left), Value::Str(right) | Value::Markup(right)) => {
                self.spend_on_text(left.len().min(right.len()))?;
                Some(left.cmp(right))
            }
            (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
            (Value::Bytes(left), Value::Bytes(right)) => Some(left.cmp(right)),
            (Value::List(left), Value::List(right)) => self.order_items(&left.items(), &right.items(), asked, depth)?,
            (Value::Tuple(left), Value::Tuple(right)) => self.order_items(left, right, asked, depth)?,
            _ if let (Some(left), Some(right)) = (Number::of(left), Number::of(right)) => {
                left.float().partial_cmp(&right.float())
            }
            _ if let (Some(left), Some(right)) = (members(left), members(right)) => {
                self.spend(left.len() + right.len())?;
                let (small, large) = if left.len() <= right.len() { (left, right) } else { (right, left) };
                small.keys().all(|key| large.lookup(&key).is_some()).then(|| left.len().cmp(&right.len()))
            }
            _ if Held::is_among(&[left, right]) => match self.holds_in_python("<", left, right)? {
                true => Some(Ordering::Less),
                false if self.holds_in_python("<", right, left)? => Some(Ordering::Greater),
                false => self.equal(left, right)?.then_some(Ordering::Equal),
            },
            _ => {
                let symbol = ["==", "!=", "<", "<=", ">", ">=", "in", "not in"][asked as usize];
                fail!(
                    "'{symbol}' not supported between instances of '{}' and '{}'",
                    left.type_name(),
                    right.type_name()
                )
            }
        })
    }

    fn order_items(
        &mut self,
        left: &[Value],
        right: &[Value],
        asked: Comparison,
        depth: usize,
    ) -> Result<Option<Ordering>> {
        if depth > MAX_DEPTH {
            fail!("the data nests more than {} levels deep, or holds itself", MAX_DEPTH);
        }
        for (left, right) in left.iter().zip(right) {
            self.spend(1)?;
            if !self.equal(left, right)? {
                return self.order(left, right, asked, depth + 1);
            }
        }
        Ok(Some(left.len().cmp(&right.len())))
    }

    pub fn less(&mut self, left: &Value, right: &Value) -> Result<bool> {
        self.compare(Comparison::Less, left, right)
    }

    pub fn contains(&mut self, container: &Value, item: &Value) -> Result<bool> {
        match defined(container)? {
            Value::Str(text) | Value::Markup(text) => {
                self.spend_on_text(text.len())?;
                let Some(part) = defined(item)?.as_str() else {
                    fail!("'in <string>' requires string as left operand, not {}", item.type_name());
                };
                Ok(text.contains(part))
            }
            Value::List(list) => self.position(&list.items(), item).map(|found| found.is_some()),
            _ if let Some(dict) = container.as_dict().or(members(container)) => {
                self.check_key(item)?;
                Ok(dict.lookup(item).is_some())
            }
            _ if container.as_object::<Salt>().is_some() => {
                Ok(defined(item)?.as_str().is_some_and(|name| self.setting.env.has_function(name)))
            }
            _ if Held::is_among(&[container]) => self.holds_in_python("in", item, container),
            _ if is_iterable(container) => {
                let items = self.items(container)?;
                self.position(&items, item).map(|found| found.is_some())
            }
            _ => fail!("argument of type '{}' is not iterable", container.type_name()),
        }
    }

    pub fn position(&mut self, items: &[Value], wanted: &Value) -> Result<Option<usize>> {
        self.spend(items.len() / 8)?;
        for (index, item) in items.iter().enumerate() {
            if self.equal(item, wanted)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Sorts `(key, item)` pairs stably. It is a merge sort of our own because keys may fail to compare.
    pub fn sorted(&mut self, mut pairs: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<Value>> {
        if reverse {
            pairs.reverse();
        }
        let mut items: Vec<_> = self.merge_sort(pairs)?.into_iter().map(|(_, item)| item).collect();
        if reverse {
            items.reverse();
        }
        Ok(items)
    }

    fn merge_sort(&mut self, mut pairs: Vec<(Value, Value)>) -> Result<Vec<(Value, Value)>> {
        if pairs.len() < 2 {
            return Ok(pairs);
        }
        self.spend(pairs.len())?;
        let mut merged = Vec::with_capacity(pairs.len());
        let mut right = self.merge_sort(pairs.split_off(pairs.len() / 2))?.into_iter().peekable();
        for left in self.merge_sort(pairs)? {
            while let Some((key, _)) = right.peek()
                && self.less(key, &left.0)?
            {
                merged.extend(right.next());
            }
            merged.push(left);
        }
        merged.extend(right);
        Ok(merged)
    }
}
