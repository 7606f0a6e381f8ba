//! `'{0:>8} {name}'.format(...)`, and the padding that it shares with `%`.

use zester_value::{Dict, Value, float_repr};

use super::number::{float_digits, integer_digits};
use super::{Number, escape_html, integer, repr, string, text, text_like};
use crate::eval::Run;
use crate::fault::{Fault, Result, fail};
use crate::limits::check_text;
use crate::wording::words;

const MAX_FLOAT_PRECISION: usize = 1100;

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
    Centre,
    AfterSign,
}

pub struct Layout {
    pub fill: char,
    pub align: Option<Align>,
    /// What goes before a number that is not negative.
    pub positive: &'static str,
    pub alternate: bool,
    pub width: usize,
    pub precision: Option<usize>,
    pub grouping: Option<char>,
}

impl Layout {
    pub fn check(&self) -> Result<()> {
        check_text(self.width.max(self.precision.unwrap_or(0)))
    }

    pub fn float_precision(&self) -> Result<usize> {
        Some(self.precision.unwrap_or(6))
            .filter(|digits| *digits <= MAX_FLOAT_PRECISION)
            .ok_or_else(|| Fault::new("precision too big"))
    }

    fn padded(&self, sign: &str, body: &str, align: Align) -> String {
        let missing = self.width.saturating_sub(sign.len() + body.chars().count());
        let fill = |count| self.fill.to_string().repeat(count);
        match align {
            Align::Left => [sign, body, &fill(missing)].concat(),
            Align::Right => [&fill(missing), sign, body].concat(),
            Align::Centre => [&fill(missing / 2), sign, body, &fill(missing.div_ceil(2))].concat(),
            Align::AfterSign => [sign, &fill(missing), body].concat(),
        }
    }

    pub fn text(&self, text: &str) -> Result<String> {
        let end = self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text.len(), |(end, _)| end);
        Ok(self.padded("", &text[..end], self.align.unwrap_or(Align::Left)))
    }

    pub fn number(&self, is_negative: bool, prefix: &str, digits: &str) -> String {
        let sign = [if is_negative { "-" } else { self.positive }, if self.alternate { prefix } else { "" }].concat();
        let align = self.align.unwrap_or(if self.fill == '0' { Align::AfterSign } else { Align::Right });
        let Some(separator) = self.grouping else { return self.padded(&sign, digits, align) };
        let (radix, size) = if prefix.is_empty() { (10, 3) } else { (16, 4) };
        let (whole, rest) = digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
        let mut grouped = String::new();
        for (index, digit) in whole.chars().enumerate() {
            grouped.extend((index > 0 && (whole.len() - index) % size == 0).then_some(separator));
            grouped.push(digit);
        }
        self.padded(&sign, &(grouped + rest), align)
    }
}

/// `!s`, `!r` and `!a`.
pub fn converted(value: &Value, conversion: char) -> Result<String> {
    let escaped = |c: char| match u32::from(c) {
        ..0x80 => c.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    match conversion {
        's' => text(value).map(Into::into),
        'r' => repr(value),
        'a' => Ok(repr(value)?.chars().map(escaped).collect()),
        _ => fail!("Unknown conversion specifier {conversion}"),
    }
}

pub fn character(value: &Value) -> Result<String> {
    match value.as_str() {
        Some(text) if text.chars().count() == 1 => Ok(text.to_owned()),
        _ => u32::try_from(integer(value)?)
            .ok()
            .and_then(char::from_u32)
            .map(String::from)
            .ok_or_else(|| Fault::new("not a character's code")),
    }
}

fn parse_specification(specification: &str) -> Result<(Layout, Option<char>)> {
    let align_of = |c| {
        [('<', Align::Left), ('>', Align::Right), ('^', Align::Centre), ('=', Align::AfterSign)]
            .into_iter()
            .find(|(mark, _)| *mark == c)
            .map(|(_, align)| align)
    };
    let mut chars = specification.chars().peekable();
    let fill = specification.chars().nth(1).and_then(align_of).and_then(|_| chars.next());
    let align = chars.next_if(|c| align_of(*c).is_some()).and_then(align_of);
    let positive = match chars.next_if(|c| "+- ".contains(*c)) {
        Some('+') => "+",
        Some(' ') => " ",
        _ => "",
    };
    let alternate = chars.next_if_eq(&'#').is_some();
    let fill = chars.next_if(|c| *c == '0' && fill.is_none()).or(fill).unwrap_or(' ');
    let number = |chars: &mut std::iter::Peekable<std::str::Chars>| {
        let digits = std::iter::from_fn(|| chars.next_if(char::is_ascii_digit)?.to_digit(10));
        digits.fold(0usize, |number, digit| number.saturating_mul(10).saturating_add(digit as usize))
    };
    let width = number(&mut chars);
    let grouping = chars.next_if(|c| ",_".contains(*c));
    let precision = chars.next_if_eq(&'.').map(|_| number(&mut chars));
    let (layout, kind) = (Layout { fill, align, positive, alternate, width, precision, grouping }, chars.next());
    if chars.next().is_some() {
        fail!("Invalid format specifier");
    }
    layout.check().map(|()| (layout, kind))
}

/// `format(value, specification)`.
fn formatted(value: &Value, specification: &str) -> Result<String> {
    if specification.is_empty() {
        return text(value).map(Into::into);
    }
    let (layout, kind) = parse_specification(specification)?;
    match (Number::of(super::defined(value)?), kind) {
        (None, None | Some('s')) if let Some(text) = value.as_str() => layout.text(text),
        (Some(Number::Int(_)), Some('c')) => Ok(layout.number(false, "", &character(value)?)),
        (Some(Number::Int(number)), None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X')) if layout.precision.is_none() => {
            let (prefix, digits) = integer_digits(number.unsigned_abs(), kind.unwrap_or('d'));
            Ok(layout.number(number < 0, prefix, &digits))
        }
        (Some(number @ Number::Float(_)), None | Some('n'))
        | (Some(number), Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%')) => {
            let number = number.float();
            Ok(layout.number(
                number.is_sign_negative() && !number.is_nan(),
                "",
                &float_field(number.abs(), kind, &layout)?,
            ))
        }
        _ => fail!("the format '{specification}' does not apply to '{}'", value.type_name()),
    }
}

fn float_field(magnitude: f64, kind: Option<char>, layout: &Layout) -> Result<String> {
    let precision = layout.float_precision()?;
    let digits = |number, kind, precision| float_digits(number, kind, precision, layout.alternate);
    Ok(match kind {
        None if layout.precision.is_none() => float_repr(magnitude),
        None => match digits(magnitude, 'g', precision) {
            // Without a type, a whole number keeps `.0`, or turns to an exponent if that leaves no room for it.
            whole if whole.bytes().all(|byte| byte.is_ascii_digit()) && whole.len() < precision => whole + ".0",
            whole if whole.bytes().all(|byte| byte.is_ascii_digit()) => {
                let text = digits(magnitude, 'e', precision.saturating_sub(1));
                let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
                let short = if mantissa.contains('.') {
                    mantissa.trim_end_matches('0').trim_end_matches('.')
                } else {
                    mantissa
                };
                format!("{short}e{exponent}")
            }
            other => other,
        },
        Some('%') => digits(magnitude * 100.0, 'f', precision) + "%",
        Some(kind) => digits(magnitude, kind, precision),
    })
}

struct Formatter<'a> {
    positional: &'a [Value],
    named: &'a Dict,
    escapes: bool,
    /// The index for the next `{}`.
    next: usize,
    has_numbered_field: bool,
}

impl Run<'_> {
    pub fn brace_format(&mut self, format: &Value, positional: &[Value], named: &Dict) -> Result<Value> {
        let escapes = matches!(format, Value::Markup(_));
        let mut formatter = Formatter { positional, named, escapes, next: 0, has_numbered_field: false };
        Ok(text_like(format, formatter.fill(self, string(format)?, 0)?))
    }
}

impl Formatter<'_> {
    fn fill(&mut self, run: &mut Run, mut rest: &str, depth: usize) -> Result<String> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let mut open = 1;
            let end = after.find(|c| {
                open += i32::from(c == '{') - i32::from(c == '}');
                open == 0
            });
            let Some(end) = end.filter(|_| brace == "{" && depth < 2) else {
                fail!("Single '{brace}' encountered in format string")
            };
            out += &self.field(run, &after[..end], depth)?;
            check_text(out.len())?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, run: &mut Run, field: &str, depth: usize) -> Result<String> {
        let mut in_brackets = false;
        let end = field.find(|c| {
            in_brackets = c == '[' || in_brackets && c != ']';
            !in_brackets && matches!(c, '!' | ':')
        });
        let (path, rest) = field.split_at(end.unwrap_or(field.len()));
        let (conversion, specification) = rest.split_once(':').unwrap_or((rest, ""));
        let mut value = self.lookup(run, path)?;
        if let Some(conversion) = conversion.strip_prefix('!') {
            value = converted(&value, conversion.parse().unwrap_or('?'))?.into();
        }
        let text = formatted(&value, &self.fill(run, specification, depth + 1)?)?;
        Ok(if self.escapes && !matches!(value, Value::Markup(_)) { escape_html(&text) } else { text })
    }

    fn lookup(&mut self, run: &mut Run, path: &str) -> Result<Value> {
        let (first, mut rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        let mut value = self.argument(first)?;
        while !rest.is_empty() {
            run.spend(1)?;
            if let Some(after) = rest.strip_prefix('.') {
                let name;
                (name, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
                value = run.attribute(&value, name)?;
            } else if let Some((key, after)) = rest.strip_prefix('[').and_then(|after| after.split_once(']')) {
                value = run.item(&value, &key.parse::<usize>().map_or_else(|_| key.into(), Value::from))?;
                rest = after;
            } else {
                fail!("a field of the format string is malformed");
            }
        }
        Ok(value)
    }

    fn argument(&mut self, name: &str) -> Result<Value> {
        let index = match name.parse::<usize>() {
            Ok(index) => {
                self.has_numbered_field = true;
                index
            }
            Err(_) if name.is_empty() => {
                self.next += 1;
                self.next - 1
            }
            Err(_) => {
                return self
                    .named
                    .get(name)
                    .ok_or_else(|| Fault::new("the format string names an argument that was not given"));
            }
        };
        if self.has_numbered_field && self.next > 0 {
            fail!("cannot mix automatic field numbering and manual field specification");
        }
        self.positional.get(index).cloned().ok_or_else(|| {
            Fault::new(words!("the format string needs more than {} argument(s)", self.positional.len()))
        })
    }
}
