//! A set of secret texts, and finding them in other text.

use std::ops::Range;

use base64::Engine;
use foldhash::{HashMap, HashSet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Value, json};

/// A shorter secret is not masked inside a word: `1` or `web` is part of too much else.
pub(super) const SHORTEST: usize = 6;
/// Shorter lines of a secret, such as `[main]`, are taken to give nothing away on their own.
const SHORTEST_LINE: usize = 12;

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');

/// As it stands in a URL, in a shell's single quotes, and in those of SQL or YAML.
fn escaped(text: &str) -> [String; 6] {
    let in_url = utf8_percent_encode(text, IN_URL).to_string();
    let [by_python, by_hand, doubled] = [r#"'"'"'"#, r"'\''", "''"].map(|quote| text.replace('\'', quote));
    [in_url.replace("%2F", "/"), in_url.replace("%20", "+"), in_url, by_python, by_hand, doubled]
}

#[derive(Clone, Default)]
pub struct Texts {
    /// By their first bytes, so that a search costs the same however many there are.
    long: HashMap<[u8; SHORTEST], Vec<Box<str>>>,
    short: HashSet<Box<str>>,
}

impl Texts {
    pub fn is_empty(&self) -> bool {
        self.long.is_empty() && self.short.is_empty()
    }

    /// With the forms in which output repeats a text: line by line as in a diff, escaped, and in base64.
    pub fn add(&mut self, text: &str) {
        let bare = text.trim();
        self.add_exactly(bare);
        if bare.len() < SHORTEST {
            return;
        }
        bare.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE).for_each(|line| self.add_exactly(line));
        let quoted = [json::dump(&bare.into(), &Default::default()).unwrap_or_default(), crate::string_repr(bare)];
        quoted.iter().filter_map(|it| it.get(1..it.len().checked_sub(1)?)).for_each(|form| self.add_exactly(form));
        escaped(bare).iter().for_each(|form| self.add_exactly(form));
        self.add_exactly(base64::prelude::BASE64_STANDARD.encode(text).trim_end_matches('='));
    }

    /// Each text and number in a value.
    pub fn add_within(&mut self, value: &Value) {
        super::each_text(value, 0, &mut |text| self.add(text));
    }

    fn add_exactly(&mut self, text: &str) {
        match text.as_bytes().first_chunk() {
            Some(start) => {
                let alike = self.long.entry(*start).or_default();
                if let Err(place) = alike.binary_search_by(|known| (**known).cmp(text)) {
                    alike.insert(place, text.into());
                }
            }
            None if text.is_empty() => {}
            None => drop(self.short.insert(text.into())),
        }
    }

    /// Where the secrets are. A short one counts if it is the whole text, or with `by_word` a word of it.
    pub(super) fn find(&self, text: &str, by_word: bool, found: &mut Vec<Range<usize>>) {
        let bytes = text.as_bytes();
        if self.short.contains(text.trim()) {
            found.push(0..text.len());
        }
        for (at, start) in bytes.windows(SHORTEST).enumerate().take_while(|_| !self.long.is_empty()) {
            let alike = self.long.get(start).into_iter().flatten();
            found.extend(alike.filter(|it| bytes[at..].starts_with(it.as_bytes())).map(|it| at..at + it.len()));
        }
        let is_letter = |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        for secret in self.short.iter().filter(|_| by_word) {
            let places = text.match_indices(&**secret).map(|(at, _)| at..at + secret.len());
            found.extend(places.filter(|place| !is_letter(place.start.checked_sub(1)) && !is_letter(Some(place.end))));
        }
    }
}
