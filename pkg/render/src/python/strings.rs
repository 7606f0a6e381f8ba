//! Python's operations on text that both methods and filters use.

use crate::fault::Result;
use crate::limits::check_text;

/// `str.isspace` also counts the four separator characters.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

/// `str.splitlines`.
pub fn lines(mut text: &str, keep_ends: bool) -> Vec<&str> {
    let is_break =
        |c| matches!(c, '\n' | '\r' | '\x0b' | '\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut lines = Vec::new();
    while let Some((at, found)) = text.char_indices().find(|(_, c)| is_break(*c)) {
        let end = at + if text[at..].starts_with("\r\n") { 2 } else { found.len_utf8() };
        lines.push(&text[..if keep_ends { end } else { at }]);
        text = &text[end..];
    }
    lines.extend((!text.is_empty()).then_some(text));
    lines
}

pub fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars.as_str().to_lowercase().chars()).collect()
}

pub fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase()
}

/// `str.title`: a word is a run of letters.
pub fn title(text: &str) -> String {
    text.split_inclusive(|c| !is_cased(c)).map(capitalize).collect()
}

pub fn strip<'a>(text: &'a str, chars: Option<&str>, start: bool, end: bool) -> &'a str {
    let is_stripped = |c| chars.map_or_else(|| is_space(c), |chars| chars.contains(c));
    let text = if start { text.trim_start_matches(is_stripped) } else { text };
    if end { text.trim_end_matches(is_stripped) } else { text }
}

pub fn replace(text: &str, old: &str, new: &str, limit: usize) -> Result<String> {
    if new.len() > old.len() {
        check_text(text.matches(old).take(limit).count().saturating_mul(new.len() - old.len()))?;
    }
    Ok(text.replacen(old, new, limit))
}

/// Pads to `width`. `left_share` says how many of the missing characters go in front.
pub fn pad(text: &str, width: usize, fill: &str, left_share: impl FnOnce(usize) -> usize) -> Result<String> {
    check_text(width)?;
    let missing = width.saturating_sub(text.chars().count());
    let left = left_share(missing);
    Ok([&fill.repeat(left), text, &fill.repeat(missing - left)].concat())
}

pub fn center(text: &str, width: usize, fill: &str) -> Result<String> {
    pad(text, width, fill, |missing| missing / 2 + (missing & width & 1))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
