//! The type and value of a scalar, by YAML 1.1's rules with Salt's changes to them.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use crate::Value;

pub const TAG_PREFIX: &str = "tag:yaml.org,2002:";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Int,
    Float,
    Str,
    Binary,
    /// Read as a string, but quoted when written, for the sake of other readers.
    Timestamp,
    /// `<<`
    Merge,
    /// `=`
    Default,
}

impl Kind {
    pub fn of_plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool,
            "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool,
            "<<" => Self::Merge,
            "=" => Self::Default,
            _ if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.')) => Self::Str,
            _ if is_float(text) => Self::Float,
            _ if is_int(text) => Self::Int,
            _ if is_timestamp(text).is_some() => Self::Timestamp,
            _ => Self::Str,
        }
    }

    pub fn of_tag(tag: &str) -> Option<Self> {
        Some(match tag.strip_prefix(TAG_PREFIX)? {
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "str" | "python/unicode" | "timestamp" => Self::Str,
            "binary" => Self::Binary,
            "merge" => Self::Merge,
            _ => return None,
        })
    }

    pub fn construct(self, text: &str) -> Result<Value, &'static str> {
        match self {
            Self::Null => Ok(Value::None),
            Self::Str | Self::Timestamp => Ok(text.into()),
            Self::Bool => match text.to_ascii_lowercase().as_str() {
                "yes" | "true" | "on" => Ok(true.into()),
                "no" | "false" | "off" => Ok(false.into()),
                _ => Err("the value is not a boolean"),
            },
            // An integer beyond 128 bits keeps its digits, as text.
            Self::Int => {
                integer(text).map(Value::Int).or_else(|| is_int(text).then(|| text.into())).ok_or("not an integer")
            }
            Self::Float => float(text).map(Value::Float).ok_or("the value is not a number"),
            Self::Binary => binary(text).map(Value::bytes).ok_or("failed to decode base64 data"),
            Self::Merge => Err("`<<` is not a value: put it in quotes"),
            Self::Default => Err("`=` is not a value: put it in quotes"),
        }
    }
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['-', '+']).unwrap_or(text)
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && is_digits(text, 10)
}

/// `12`, or `12:30:05` in base 60.
fn is_whole_part(text: &str) -> bool {
    let mut parts = text.split(':');
    parts.next().is_some_and(is_decimal)
        && parts.all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn is_int(text: &str) -> bool {
    let text = unsigned(text);
    for (prefix, radix) in [("0b", 2), ("0x", 16), ("0", 8)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return is_digits(digits, radix) && (radix == 8 || !digits.is_empty());
        }
    }
    is_whole_part(text)
}

fn is_float(text: &str) -> bool {
    if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN") {
        return true;
    }
    let Some((whole, rest)) = text.split_once('.') else { return false };
    let (fraction, exponent) = rest.split_once(['e', 'E']).map_or((rest, None), |(a, b)| (a, Some(b)));
    let is_exponent =
        |text: &str| text.strip_prefix(['-', '+']).is_some_and(|digits| is_decimal(digits) && !digits.contains('_'));
    exponent.is_none_or(|exponent| is_exponent(exponent) && !whole.contains(':'))
        && if whole.is_empty() {
            is_decimal(fraction)
        } else {
            is_whole_part(unsigned(whole)) && is_digits(fraction, 10)
        }
}

fn is_timestamp(text: &str) -> Option<()> {
    fn digits(text: &str, least: usize, most: usize) -> Option<&str> {
        let count = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
        text.get(count..).filter(|_| count >= least)
    }
    const BLANKS: [char; 2] = [' ', '\t'];
    let rest = digits(digits(digits(text, 4, 4)?.strip_prefix('-')?, 1, 2)?.strip_prefix('-')?, 1, 2)?;
    if rest.is_empty() {
        return (text.len() == 10).then_some(());
    }
    let time = rest.strip_prefix(['T', 't']).or_else(|| Some(rest.strip_prefix(BLANKS)?.trim_start_matches(BLANKS)))?;
    let rest = digits(digits(digits(time, 1, 2)?.strip_prefix(':')?, 2, 2)?.strip_prefix(':')?, 2, 2)?;
    let rest = rest.strip_prefix('.').map_or(Some(rest), |fraction| digits(fraction, 0, usize::MAX))?;
    let zone = rest.trim_start_matches(BLANKS);
    if rest.is_empty() || zone == "Z" {
        return Some(());
    }
    let rest = digits(zone.strip_prefix(['-', '+'])?, 1, 2)?;
    (rest.is_empty() || digits(rest.strip_prefix(':')?, 2, 2)?.is_empty()).then_some(())
}

fn integer(text: &str) -> Option<i128> {
    // Salt drops leading zeros, so that a mode such as 0644 is the decimal 644.
    let has_radix = text.starts_with("0b") || text.starts_with("0x");
    let trimmed = if has_radix { text } else { text.trim_start_matches('0') }.replace('_', "");
    let digits = unsigned(&trimmed);
    let size = if trimmed.is_empty() && text.starts_with('0') {
        0
    } else if let Some((rest, radix)) =
        [("0b", 2), ("0x", 16)].iter().find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, *radix)))
    {
        i128::from_str_radix(rest, radix).ok()?
    } else if digits.starts_with('0') {
        i128::from_str_radix(digits, 8).ok()?
    } else {
        digits.split(':').try_fold(0i128, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?))?
    };
    if trimmed.starts_with('-') { size.checked_neg() } else { Some(size) }
}

fn float(text: &str) -> Option<f64> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let size = match unsigned(&text) {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        digits => digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?,
    };
    Some(if text.starts_with('-') { -size } else { size })
}

fn binary(text: &str) -> Option<Vec<u8>> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    let digits: String = text.split_ascii_whitespace().collect();
    GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(digits).ok()
}
