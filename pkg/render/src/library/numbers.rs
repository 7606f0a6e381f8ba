//! Jinja's filters on numbers.

use zester_value::Value;

use super::Table;
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::python::{Arguments, Number, negate, parse_float, parse_integer, round_to, usable};
use crate::wording::words;

pub const FILTERS: Table =
    &[("int", int), ("float", float), ("abs", absolute), ("round", round), ("filesizeformat", file_size)];

pub fn number(value: &Value) -> Result<Number> {
    Number::of(usable(value)?).ok_or_else(|| Fault::new(words!("expected a number, not {}", value.type_name())))
}

/// `float(value)`, or `None` where Python refuses.
pub fn to_float(value: &Value) -> Result<Option<f64>> {
    let text = usable(value)?.as_bytes().and_then(|bytes| str::from_utf8(bytes).ok());
    Ok(text.map_or_else(|| Number::of(value).map(Number::float), parse_float))
}

fn int(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [default, base] = arguments.bind(["default", "base"])?;
    let base = u32::try_from(base.integer_or(10)?).unwrap_or(1);
    let exact =
        value.as_str().map_or_else(|| Number::of(&value).and_then(Number::whole), |text| parse_integer(text, base));
    match (exact, to_float(&value)?) {
        (Some(number), _) => Ok(number.into()),
        (None, Some(number)) if number.is_finite() => Number::Float(number)
            .whole()
            .map(Value::Int)
            .ok_or_else(|| Fault::new("the number does not fit in 128 bits")),
        _ => Ok(default.or(0)),
    }
}

fn float(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let default = arguments.one("default")?;
    Ok(to_float(&value)?.map_or_else(|| default.or(0.0), Value::Float))
}

fn absolute(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    match number(&value)? {
        Number::Float(number) => Ok(number.abs().into()),
        Number::Int(..0) => negate(&value),
        Number::Int(number) => Ok(number.into()),
    }
}

fn round(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let [precision, method] = arguments.bind(["precision", "method"])?;
    let (number, digits) = (number(&value)?, precision.integer_or(0)?);
    let scale = 10f64.powi(digits.clamp(-300, 300) as i32);
    Ok(match (&*method.text_or("common")?, number) {
        ("common", Number::Int(whole)) if digits >= 0 => whole.into(),
        ("common", Number::Int(_)) => Value::Int(round_to(number.float(), digits) as i128),
        ("common", Number::Float(number)) => round_to(number, digits).into(),
        // Adding zero turns -0.0 into 0.0, as going through an integer does.
        ("ceil", _) => (((number.float() * scale).ceil() + 0.0) / scale).into(),
        ("floor", _) => (((number.float() * scale).floor() + 0.0) / scale).into(),
        _ => fail!("method must be common, ceil or floor"),
    })
}

fn file_size(_: &mut Run, value: Value, arguments: Arguments) -> Result<Value> {
    let binary = arguments.one("binary")?.flag()?;
    let Some(bytes) = to_float(&value)? else { fail!("expected a number, not {}", value.type_name()) };
    let base = if binary { 1024f64 } else { 1000.0 };
    if bytes < base {
        return Ok(if bytes == 1.0 { "1 Byte".into() } else { format!("{} Bytes", bytes as i64).into() });
    }
    let power = (1..8).find(|power| bytes < base.powi(power + 1)).unwrap_or(8);
    let letter = ["K", "M", "G", "T", "P", "E", "Z", "Y"][power as usize - 1];
    let prefix = if binary { format!("{letter}i") } else { letter.replace('K', "k") };
    Ok(format!("{:.1} {prefix}B", bytes / base.powi(power)).into())
}
