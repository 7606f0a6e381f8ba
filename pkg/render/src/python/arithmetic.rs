use zester_value::Value;

use super::{Number, Set, View, ViewKind, boxed, join, text_like, tuple, usable};
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::syntax::ast::Operator;
use crate::wording::words;

fn too_large() -> Fault {
    Fault::new("the result does not fit in an integer of 128 bits")
}

pub fn negate(value: &Value) -> Result<Value> {
    match Number::of(usable(value)?) {
        Some(Number::Int(number)) => number.checked_neg().map(Value::Int).ok_or_else(too_large),
        Some(Number::Float(number)) => Ok(Value::Float(-number)),
        None => fail!("bad operand type for unary -: '{}'", value.type_name()),
    }
}

fn on_integers(operator: Operator, left: i128, right: i128) -> Option<i128> {
    let remainder =
        || left.checked_rem(right).map(|rest| if rest != 0 && (rest < 0) != (right < 0) { rest + right } else { rest });
    match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide | Operator::FloorDivide => left.checked_sub(remainder()?)?.checked_div(right),
        Operator::Remainder => remainder(),
        Operator::Power => left.checked_pow(u32::try_from(right).ok()?),
    }
}

fn on_floats(operator: Operator, left: f64, right: f64) -> f64 {
    let remainder = || match left % right {
        0.0 => 0f64.copysign(right),
        rest if (rest < 0.0) != (right < 0.0) => rest + right,
        rest => rest,
    };
    match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide => left / right,
        Operator::FloorDivide => ((left - remainder()) / right).round(),
        Operator::Remainder => remainder(),
        Operator::Power => left.powf(right),
    }
}

fn on_numbers(operator: Operator, left: Number, right: Number) -> Result<Value> {
    let divides = matches!(operator, Operator::Divide | Operator::FloorDivide | Operator::Remainder);
    let inverts = operator == Operator::Power && right.float() < 0.0;
    if divides && right.float() == 0.0 || inverts && left.float() == 0.0 {
        fail!("division by zero");
    }
    match (left, right) {
        (Number::Int(left), Number::Int(right)) if operator != Operator::Divide && !inverts => {
            on_integers(operator, left, right).map(Value::Int).ok_or_else(too_large)
        }
        _ => Ok(Value::Float(on_floats(operator, left.float(), right.float()))),
    }
}

fn is_set_like(value: &Value) -> bool {
    value.as_object::<Set>().is_some() || value.as_object::<View>().is_some_and(|view| view.kind != ViewKind::Values)
}

impl Run<'_> {
    pub fn arithmetic(&mut self, operator: Operator, left: &Value, right: &Value) -> Result<Value> {
        if let (Some(left), Some(right)) = (Number::of(left), Number::of(right)) {
            return on_numbers(operator, left, right);
        }
        if let (Operator::Remainder, Some(_)) = (operator, left.as_str()) {
            return self.percent_format(left, right);
        }
        let symbol = ["+", "-", "*", "/", "//", "%", "**"][operator as usize];
        if super::Held::is_among(&[left, right]) {
            return self.in_python(symbol, &[left, right], super::Arguments::default());
        }
        let result = match (operator, usable(left)?, usable(right)?) {
            (Operator::Add, _, _) => add_sequences(left, right)?,
            (Operator::Multiply, _, _) if let Some(Number::Int(times)) = Number::of(right) => {
                self.repeat(left, times)?
            }
            (Operator::Multiply, _, _) if let Some(Number::Int(times)) = Number::of(left) => {
                self.repeat(right, times)?
            }
            (Operator::Subtract, _, _) if is_set_like(left) || is_set_like(right) => {
                Some(self.set_difference(left, right)?)
            }
            _ => None,
        };
        let Some(result) = result else {
            let message = words!(
                "unsupported operand type(s) for {}: '{}' and '{}'",
                symbol,
                left.type_name(),
                right.type_name()
            );
            let joins_text = operator == Operator::Add && (left.as_str().is_some() || right.as_str().is_some());
            return Err(Fault::new(message).with_hint(joins_text.then(|| "'~' joins any two values as text".into())));
        };
        self.made(result)
    }

    fn repeat(&mut self, sequence: &Value, times: i128) -> Result<Option<Value>> {
        let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
        let repeated = |items: &[Value]| {
            let count = items.len().saturating_mul(times);
            crate::limits::check_items(count).map(|()| items.iter().cycle().take(count).cloned().collect::<Vec<_>>())
        };
        crate::limits::check_text(sequence.as_bytes().map_or(0, <[u8]>::len).saturating_mul(times))?;
        Ok(Some(match sequence {
            Value::Str(text) | Value::Markup(text) => text_like(sequence, text.repeat(times)),
            Value::Bytes(bytes) => Value::bytes(bytes.repeat(times)),
            Value::List(list) => repeated(&list.items())?.into(),
            Value::Tuple(items) => tuple(repeated(items)?),
            _ => return Ok(None),
        }))
    }

    pub fn set_difference(&mut self, left: &Value, right: &Value) -> Result<Value> {
        let (mut kept, removed) = (self.items(left)?, self.items(right)?);
        let removed = self.set_of(removed)?;
        kept.iter().try_for_each(|item| self.check_key(item))?;
        kept.retain(|item| removed.0.lookup(item).is_none());
        self.set_of(kept).map(boxed)
    }
}

fn add_sequences(left: &Value, right: &Value) -> Result<Option<Value>> {
    Ok(Some(match (left, right) {
        (Value::Str(left), Value::Str(right)) => [&**left, right].concat().into(),
        (Value::Str(_) | Value::Markup(_), Value::Str(_) | Value::Markup(_)) => {
            join("", &[left.clone(), right.clone()], true)?
        }
        (Value::Bytes(left), Value::Bytes(right)) => Value::bytes([&**left, right].concat()),
        (Value::List(left), Value::List(right)) => left.iter().chain(right.iter()).collect(),
        (Value::Tuple(left), Value::Tuple(right)) => tuple(left.iter().chain(&**right).cloned()),
        _ => return Ok(None),
    }))
}
