//! `'%s:%d' % (host, port)`.

use std::iter::Peekable;
use std::str::Chars;

use zester_value::Value;

use super::format::{Align, Layout, converted};
use super::number::{float_digits, integer_digits};
use super::{Number, integer, string, text_like, usable};
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::limits::check_text;
use crate::wording::words;

struct Values<'a> {
    whole: &'a Value,
    rest: std::slice::Iter<'a, Value>,
}

impl Values<'_> {
    fn next(&mut self) -> Result<Value> {
        self.rest.next().cloned().ok_or_else(|| Fault::new("not enough arguments for format string"))
    }

    /// A width or a precision: digits, or `*` for the next value.
    fn number(&mut self, chars: &mut Peekable<Chars>) -> Result<i64> {
        if chars.next_if_eq(&'*').is_some() {
            return integer(&self.next()?);
        }
        let digits = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)?.to_digit(10));
        Ok(digits.fold(0i64, |number, digit| number.saturating_mul(10).saturating_add(digit.into())))
    }

    fn keyed(&self, chars: &mut Peekable<Chars>) -> Result<Option<Value>> {
        if chars.next_if_eq(&'(').is_none() {
            return Ok(None);
        }
        let key: String = chars.take_while(|c| *c != ')').collect();
        let Value::Dict(dict) = self.whole else { fail!("format requires a mapping") };
        dict.get(&key).map(Some).ok_or_else(|| Fault::new(words!("the format needs the key '{key}'")))
    }
}

impl Run<'_> {
    pub fn percent_format(&mut self, format: &Value, values: &Value) -> Result<Value> {
        let positional = if let Value::Tuple(items) = values { items } else { std::slice::from_ref(values) };
        let mut values = Values { whole: values, rest: positional.iter() };
        let (mut chars, mut out) = (string(format)?.chars().peekable(), String::new());
        while let Some(c) = chars.next() {
            if c != '%' || chars.next_if_eq(&'%').is_some() {
                out.push(c);
                continue;
            }
            out += &field(&mut chars, &mut values, matches!(format, Value::Markup(_)))?;
            check_text(out.len())?;
        }
        if values.rest.len() > 0 && !matches!(values.whole, Value::Dict(_) | Value::List(_) | Value::Undefined(_)) {
            fail!("not all arguments converted during string formatting");
        }
        self.made(text_like(format, out))
    }
}

fn field(chars: &mut Peekable<Chars>, values: &mut Values, escapes: bool) -> Result<String> {
    let keyed = values.keyed(chars)?;
    let flags: String = std::iter::from_fn(|| chars.next_if(|c| "-+ #0".contains(*c))).collect();
    let width = values.number(chars)?;
    let precision = chars.next_if_eq(&'.').map(|_| values.number(chars)).transpose()?;
    chars.next_if(|c| "hlL".contains(*c));
    let Some(kind) = chars.next() else { fail!("incomplete format") };
    let value = keyed.map_or_else(|| values.next(), Ok)?;

    let is_left = flags.contains('-') || width < 0;
    let is_zero_filled = flags.contains('0') && !is_left && !"srac".contains(kind);
    let layout = Layout {
        fill: if is_zero_filled { '0' } else { ' ' },
        align: Some(if is_zero_filled {
            Align::AfterSign
        } else if is_left {
            Align::Left
        } else {
            Align::Right
        }),
        positive: if flags.contains('+') {
            "+"
        } else if flags.contains(' ') {
            " "
        } else {
            ""
        },
        alternate: flags.contains('#'),
        width: usize::try_from(width.unsigned_abs()).unwrap_or(usize::MAX),
        precision: precision.map(|precision| usize::try_from(precision).unwrap_or(0)),
        grouping: None,
    };
    layout.check()?;
    match kind {
        's' | 'r' | 'a' => {
            let text = converted(&value, kind)?;
            layout.text(&if escapes && !matches!(value, Value::Markup(_)) { super::escape_html(&text) } else { text })
        }
        'c' => layout.text(&super::format::character(&value)?),
        _ => number(usable(&value)?, kind, &layout),
    }
}

fn number(value: &Value, kind: char, layout: &Layout) -> Result<String> {
    let wrong = |needed| Fault::new(words!("%{kind} format: {needed} is required, not {}", value.type_name()));
    match (kind, Number::of(value)) {
        ('o' | 'x' | 'X', None | Some(Number::Float(_))) => Err(wrong("an integer")),
        ('d' | 'i' | 'u' | 'o' | 'x' | 'X', number) => {
            let whole = number.and_then(Number::whole).ok_or_else(|| wrong("a real number"))?;
            let (prefix, digits) = integer_digits(whole.unsigned_abs(), kind);
            let zeros = "0".repeat(layout.precision.unwrap_or(0).saturating_sub(digits.len()));
            Ok(layout.number(whole < 0, prefix, &(zeros + &digits)))
        }
        ('e' | 'E' | 'f' | 'F' | 'g' | 'G', number) => {
            let number = number.ok_or_else(|| wrong("a real number"))?.float();
            let digits = float_digits(number.abs(), kind, layout.float_precision()?, layout.alternate);
            Ok(layout.number(number.is_sign_negative() && !number.is_nan(), "", &digits))
        }
        _ => fail!("unsupported format character '{kind}'"),
    }
}
