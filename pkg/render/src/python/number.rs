//! Numbers: reading them from text as Python does, and writing them with a precision.

use zester_value::Value;

/// A boolean counts as an integer.
#[derive(Clone, Copy)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Bool(flag) => Some(Self::Int((*flag).into())),
            Value::Int(number) => Some(Self::Int(*number)),
            Value::Float(number) => Some(Self::Float(*number)),
            _ => None,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    /// Without its fraction, if it is finite and fits.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Int(number) => Some(number),
            Self::Float(number) => (number.abs() < 1.7e38).then_some(number as i128),
        }
    }
}

/// An underscore may stand only between two digits.
fn without_underscores(text: &str) -> Option<String> {
    let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric());
    let between_digits = |(at, _)| is_digit(text[..at].chars().next_back()) && is_digit(text[at + 1..].chars().next());
    text.match_indices('_').all(between_digits).then(|| text.replace('_', ""))
}

/// `int(text, base)`. Base 0 reads it from the prefix.
pub fn parse_integer(text: &str, base: u32) -> Option<i128> {
    let text = without_underscores(text.trim())?.to_ascii_lowercase();
    let digits = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        digits.strip_prefix(prefix).filter(|_| base == 0 || base == radix).map(|digits| (digits, radix))
    });
    let (digits, radix) = prefixed.unwrap_or((digits, if base == 0 { 10 } else { base }));
    if !(2..=36).contains(&radix) || digits.starts_with(['-', '+']) {
        return None;
    }
    i128::from_str_radix(digits, radix).ok().map(|number| if text.starts_with('-') { -number } else { number })
}

/// `float(text)`.
pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim())?.parse().ok()
}

/// `round(number, digits)`: halves go to the even neighbour.
pub fn round_to(number: f64, digits: i64) -> f64 {
    match usize::try_from(digits) {
        Ok(digits) => format!("{number:.*}", digits.min(340)).parse().unwrap_or(number),
        Err(_) => {
            let unit = 10f64.powi(digits.unsigned_abs().min(308) as i32);
            (number / unit).round_ties_even() * unit
        }
    }
}

/// The digits of an integer for the conversion `kind`, and the prefix that `#` asks for.
pub(super) fn integer_digits(magnitude: u128, kind: char) -> (&'static str, String) {
    match kind {
        'b' => ("0b", format!("{magnitude:b}")),
        'o' => ("0o", format!("{magnitude:o}")),
        'x' => ("0x", format!("{magnitude:x}")),
        'X' => ("0X", format!("{magnitude:X}")),
        _ => ("", magnitude.to_string()),
    }
}

/// The digits of a number that is not negative, for the conversions `e`, `f` and `g` in either case.
pub(super) fn float_digits(magnitude: f64, kind: char, precision: usize, alternate: bool) -> String {
    let digits = match kind.to_ascii_lowercase() {
        _ if !magnitude.is_finite() => magnitude.to_string().to_lowercase(),
        'f' if alternate && precision == 0 => format!("{magnitude:.0}."),
        'f' => format!("{magnitude:.precision$}"),
        'e' => {
            let (mantissa, exponent) = scientific(magnitude, precision);
            format!("{mantissa}e{exponent:+03}")
        }
        _ => general(magnitude, precision.max(1), alternate),
    };
    if kind.is_ascii_uppercase() { digits.to_uppercase() } else { digits }
}

fn scientific(magnitude: f64, precision: usize) -> (String, i64) {
    let text = format!("{magnitude:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

fn general(magnitude: f64, significant: usize, keep_zeros: bool) -> String {
    let trimmed = |digits: String| match keep_zeros || !digits.contains('.') {
        true => digits,
        false => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
    };
    let (mantissa, exponent) = scientific(magnitude, significant - 1);
    if (-4..significant as i64).contains(&exponent) {
        trimmed(format!("{magnitude:.*}", (significant as i64 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}
