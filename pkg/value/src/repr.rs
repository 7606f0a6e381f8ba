//! Values as Python prints them: `Display` is `str()` and `Debug` is `repr()`.

use std::borrow::Cow;
use std::fmt;

use crate::{Dict, List, MAX_DEPTH, Value};

/// A float as Python writes it: `2.0`, `1e+16`, `1e-05`.
pub fn float_repr(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    if number == 0.0 || (1e-4..1e16).contains(&number.abs()) {
        return if number.fract() == 0.0 { format!("{number:.1}") } else { number.to_string() };
    }
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// Text in quotes, as Python's `repr` writes it.
pub fn string_repr(text: &str) -> String {
    let is_printable = |c: char| {
        !c.is_control()
            && (c == ' ' || !c.is_whitespace())
            && !matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
    };
    quoted(text.chars(), is_printable)
}

fn quoted(chars: impl Iterator<Item = char> + Clone, is_printable: impl Fn(char) -> bool) -> String {
    let has = |wanted| chars.clone().any(|c| c == wanted);
    let quote = if has('\'') && !has('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in chars {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if c == '\\' || c == quote => out.extend(['\\', c]),
            _ if is_printable(c) => out.push(c),
            '\0'..='\u{ff}' => out.push_str(&format!("\\x{:02x}", c as u32)),
            _ => out.push_str(&format!("\\u{:04x}", c as u32)),
        }
    }
    out.push(quote);
    out
}

struct Printer<'a, 'b> {
    out: &'a mut fmt::Formatter<'b>,
    /// The containers being printed, so that one which holds itself prints as `[...]`.
    open: Vec<usize>,
}

impl Printer<'_, '_> {
    fn value(&mut self, value: &Value) -> fmt::Result {
        match value {
            Value::None => self.out.write_str("None"),
            Value::Bool(flag) => self.out.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => self.out.write_str(itoa::Buffer::new().format(*number)),
            Value::Float(number) => self.out.write_str(&float_repr(*number)),
            Value::Str(text) => self.out.write_str(&string_repr(text)),
            Value::Markup(text) => write!(self.out, "Markup({})", string_repr(text)),
            Value::Bytes(bytes) => {
                write!(self.out, "b{}", quoted(bytes.iter().map(|byte| char::from(*byte)), |c| matches!(c, ' '..='~')))
            }
            Value::List(list) => self.container(list.identity(), ["[", "]"], &*list.items(), Self::value),
            Value::Tuple(items) => {
                let close = if items.len() == 1 { ",)" } else { ")" };
                self.container(items.as_ptr() as usize, ["(", close], &**items, Self::value)
            }
            Value::Dict(dict) if dict.is_ordered() && dict.is_empty() => self.out.write_str("OrderedDict()"),
            Value::Dict(dict) if dict.is_ordered() => {
                self.container(dict.identity(), ["OrderedDict([", "])"], dict.iter(), |printer, (key, value)| {
                    printer.value(&Value::Tuple([key, value].into()))
                })
            }
            Value::Dict(dict) => self.container(dict.identity(), ["{", "}"], dict.iter(), |printer, (key, value)| {
                printer.value(&key)?;
                printer.out.write_str(": ")?;
                printer.value(&value)
            }),
            Value::Undefined(_) => self.out.write_str("Undefined"),
            Value::Object(object) => write!(self.out, "{object}"),
        }
    }

    fn container<T>(
        &mut self,
        identity: usize,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        print: impl Fn(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        if self.open.contains(&identity) || self.open.len() > 2 * MAX_DEPTH {
            return write!(self.out, "{open}...{close}");
        }
        self.open.push(identity);
        self.out.write_str(open)?;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.out.write_str(", ")?;
            }
            print(self, item)?;
        }
        self.open.pop();
        self.out.write_str(close)
    }
}

impl Value {
    /// What `Display` writes, without a copy if it is text already.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Str(text) | Self::Markup(text) => Cow::Borrowed(text),
            Self::Int(number) => itoa::Buffer::new().format(*number).to_owned().into(),
            _ => self.to_string().into(),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printer { out, open: Vec::new() }.value(self)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Str(text) | Self::Markup(text) => out.pad(text),
            Self::Undefined(_) => Ok(()),
            _ => fmt::Debug::fmt(self, out),
        }
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::Dict(self.clone()).fmt(out)
    }
}

impl fmt::Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::List(self.clone()).fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dict;

    #[test]
    fn floats_print_as_python_prints_them() {
        let printed = [2.0, 0.1, 1e16, 1e15, 0.00001, 0.0001, -1.5e300, f64::NAN].map(float_repr);
        assert_eq!(printed, ["2.0", "0.1", "1e+16", "1000000000000000.0", "1e-05", "0.0001", "-1.5e+300", "nan"]);
    }

    #[test]
    fn containers_print_as_python_prints_them() {
        let value = Value::from(dict! { "it's" => vec![Value::None, true.into()], 1 => "a\nb" });
        assert_eq!(value.to_string(), r#"{"it's": [None, True], 1: 'a\nb'}"#);
    }

    #[test]
    fn a_list_that_holds_itself_can_be_printed_copied_and_compared() {
        let list = List::new();
        list.extend([list.clone().into(), list.clone().into()]);
        let value = Value::from(list);
        assert_eq!(value.deep_copy().to_string(), "[[...], [...]]");
        assert_ne!(value, value.deep_copy());
    }
}
