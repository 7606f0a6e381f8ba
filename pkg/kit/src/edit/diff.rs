//! The `diff` of a state's changes.

use std::borrow::Cow;

use zester_host::files::unified_diff;

pub const HIDDEN: &str = "<show_changes=False>";

pub fn is_binary(content: &[u8]) -> bool {
    content.iter().take(512).any(|byte| *byte == 0)
}

/// A unified diff, or a sentence where either side is not text.
pub fn describe(old: &[u8], new: &[u8]) -> String {
    match (is_binary(old), is_binary(new)) {
        (true, true) => "Replace binary file".to_owned(),
        (true, false) => "Replace binary file with text file".to_owned(),
        (false, true) => "Replace text file with binary file".to_owned(),
        (false, false) => unified_diff(&as_text(old), &as_text(new)),
    }
}

/// What is not UTF-8 is shown as Latin-1, in which no two bytes look the same.
fn as_text(content: &[u8]) -> Cow<'_, str> {
    str::from_utf8(content).map_or_else(|_| content.iter().copied().map(char::from).collect(), Cow::from)
}
