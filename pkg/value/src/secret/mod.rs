//! The secrets that this process knows of, and masking them.
//!
//! Text passes through templates, commands and tools, which keep no mark on it. So a secret is noted once, where it
//! enters, and is looked for wherever text leaves.

mod shapes;
mod texts;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock};

pub use texts::Texts;

use crate::{Dict, MAX_DEPTH, Value};

pub const MASK: &str = "<redacted>";
/// The key under which a master tells a minion that asks which of its pillar's values were decrypted.
pub const PILLAR_KEY: &str = "__zester_decrypted__";
/// A result keeps its shape, even if one of these is someone's password.
const RESULT_KEYS: [&str; 8] = ["name", "changes", "result", "comment", "duration", "warnings", "start_time", "diff"];

#[derive(Default)]
struct Known {
    decrypted: Texts,
    declared: Texts,
    /// Each text as it was noted, with whether it was decrypted.
    in_order: Vec<(bool, String)>,
}

/// Notes a text as [`noted_since`] gives it.
pub fn note(is_decrypted: bool, text: &str) {
    let known = &mut *KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if is_decrypted { &mut known.decrypted } else { &mut known.declared }.add(text);
    known.in_order.push((is_decrypted, text.to_owned()));
}

/// The texts after the first `count`, each with whether it was decrypted, for another process of the same job.
pub fn noted_since(count: usize) -> Vec<(bool, String)> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner).in_order.iter().skip(count).cloned().collect()
}

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);

/// A plain text that nobody is shown from now on.
pub fn note_decrypted(text: &str) {
    note(true, text);
}

/// The value of a secret parameter. Whoever gave it may see it in their results, but nothing keeps it. A short
/// one, such as a `y` on standard input, is left out.
pub fn note_declared(value: &Value) {
    each_text(value, 0, &mut |text| {
        if text.len() >= texts::SHORTEST {
            note(false, text);
        }
    });
}

/// Where text is going.
#[derive(Clone, Copy)]
pub enum Audience<'a> {
    /// To whoever asked for the job.
    Caller,
    /// Into a log, an event, the list of runs or a progress line.
    Record,
    /// Into a record of a job that had these secrets.
    RecordOf(&'a Texts),
}

impl Audience<'_> {
    /// Whether any secret has been noted that this audience must not see.
    pub fn has_noted(self) -> bool {
        let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
        !known.decrypted.is_empty() || (!matches!(self, Self::Caller) && !known.declared.is_empty())
    }

    fn noted_in(self, text: &str) -> Vec<Range<usize>> {
        let (known, mut found) = (KNOWN.read().unwrap_or_else(PoisonError::into_inner), Vec::new());
        known.decrypted.find(text, true, &mut found);
        if !matches!(self, Self::Caller) {
            known.declared.find(text, false, &mut found);
        }
        if let Self::RecordOf(texts) = self {
            texts.find(text, false, &mut found);
        }
        found
    }

    /// Whether a text holds a secret that has been noted.
    pub fn is_barred_from(self, text: &str) -> bool {
        !self.noted_in(text).is_empty()
    }

    pub fn is_barred_from_any(self, value: &Value) -> bool {
        let mut is_barred = false;
        if self.has_noted() {
            each_text(value, 0, &mut |text| is_barred = is_barred || self.is_barred_from(text));
        }
        is_barred
    }

    /// In order, and apart from each other.
    pub fn places_in(self, text: &str) -> Vec<Range<usize>> {
        let mut found = self.noted_in(text);
        if !matches!(self, Self::Caller) {
            shapes::find(text, &mut found);
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
            touches
        });
        found
    }

    pub fn mask(self, text: &str) -> Cow<'_, str> {
        let (mut masked, mut done) = (String::new(), 0);
        for place in self.places_in(text) {
            masked.extend([&text[done..place.start], MASK]);
            done = place.end;
        }
        if masked.is_empty() { text.into() } else { (masked + &text[done..]).into() }
    }

    /// A value with no secret is given back as it is.
    pub fn mask_value(self, value: &Value) -> Value {
        let is_needed = !matches!(self, Self::Caller) || self.has_noted();
        is_needed.then(|| self.masked(value, 0)).flatten().unwrap_or_else(|| value.clone())
    }

    fn masked(self, value: &Value, depth: usize) -> Option<Value> {
        let changed = |text: &str| if let Cow::Owned(masked) = self.mask(text) { Some(masked.into()) } else { None };
        match value {
            _ if depth > MAX_DEPTH => None,
            Value::Str(text) | Value::Markup(text) => changed(text),
            Value::Bytes(bytes) => changed(&String::from_utf8_lossy(bytes)),
            // A short number is more likely a count or a status.
            Value::Int(100_000..) | Value::Float(_) => {
                changed(&value.to_string()).filter(|masked: &Value| *masked == MASK)
            }
            Value::Dict(dict) => self.masked_dict(dict, depth).map(Into::into),
            _ => {
                let items = value.to_vec()?;
                let masked: Vec<_> = items.iter().map(|item| self.masked(item, depth + 1)).collect();
                masked
                    .iter()
                    .any(Option::is_some)
                    .then(|| masked.into_iter().zip(items).map(|(new, old)| new.unwrap_or(old)).collect())
            }
        }
    }

    fn masked_dict(self, dict: &Dict, depth: usize) -> Option<Dict> {
        let is_fixed = |key: &Value| RESULT_KEYS.iter().any(|fixed| key == fixed);
        let entry = |(key, value): (Value, Value)| {
            [self.masked(&key, depth + 1).filter(|_| !is_fixed(&key)), self.masked(&value, depth + 1)]
        };
        let changes: Vec<_> = dict.iter().map(entry).collect();
        changes.iter().flatten().any(Option::is_some).then(|| {
            let masked = Dict::new();
            for ((key, value), [new_key, new_value]) in dict.iter().zip(changes) {
                let distinct = |key: Value| match masked.lookup(&key) {
                    Some(_) => key.to_string().replacen(MASK, &format!("{MASK} {}", masked.len()), 1).into(),
                    None => key,
                };
                masked.insert(new_key.map_or(key, distinct), new_value.unwrap_or(value));
            }
            masked
        })
    }
}

/// The secrets in a text that are known by their shape.
pub fn shaped(text: &str) -> impl Iterator<Item = &str> {
    let mut found = Vec::new();
    shapes::find(text, &mut found);
    found.into_iter().map(|range| &text[range])
}

/// Visits each text and number in a value, but no key.
pub fn each_text(value: &Value, depth: usize, each: &mut dyn FnMut(&str)) {
    match value {
        _ if depth > MAX_DEPTH => {}
        Value::Str(text) | Value::Markup(text) => each(text),
        Value::Bytes(bytes) => each(&String::from_utf8_lossy(bytes)),
        Value::Int(_) | Value::Float(_) => each(&value.to_string()),
        Value::Dict(dict) => dict.values().for_each(|value| each_text(&value, depth + 1, each)),
        _ => value.to_vec().iter().flatten().for_each(|item| each_text(item, depth + 1, each)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_in_each_form_that_output_gives_it() {
        let mut texts = Texts::default();
        ["first \"line\" of it\nsecond line of it\n", "overlap", "lapping", "ab", "it's a/b"]
            .iter()
            .for_each(|text| texts.add(text));
        for (text, wanted) in [
            ("+first \"line\" of it\n+second line of it", "+<redacted>\n+<redacted>"),
            (r#"{"k": "first \"line\" of it\nsecond line of it"}"#, r#"{"k": "<redacted>"}"#),
            ("é overlapping b3ZlcmxhcA==", "é <redacted> <redacted>=="),
            (
                r#"it%27s%20a/b it%27s+a%2Fb 'it'"'"'s a/b' 'it''s a/b'"#,
                "<redacted> <redacted> '<redacted>' '<redacted>'",
            ),
            ("ab", MASK),
            ("ab about", "ab about"),
            (
                "deb http://u:p@ss@h/ https://token@h ssh://git@h",
                "deb http://u:<redacted>@h/ https://<redacted>@h ssh://git@h",
            ),
            ("-p '$6$saltsalt$hashhashhash' $1 $5$", "-p '<redacted>' $1 $5$"),
            ("-----BEGIN EC PRIVATE KEY-----\nMII\n-----END", "-----BEGIN EC PRIVATE KEY-----<redacted>-----END"),
        ] {
            assert_eq!(Audience::RecordOf(&texts).mask(text), wanted);
            assert_eq!(Audience::Caller.mask(text), text);
        }
    }
}
