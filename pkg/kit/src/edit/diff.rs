//! The `diff` of a state's changes.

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
        (false, false) => unified_diff(&String::from_utf8_lossy(old), &String::from_utf8_lossy(new)),
    }
}
