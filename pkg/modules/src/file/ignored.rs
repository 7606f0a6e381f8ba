//! Differences in a file's content that are written, but set off no other state.

use zester_state::prelude::*;

/// What does not count as a change for `watch`, `onchanges` and `prereq`.
#[derive(Params)]
pub struct Ignored {
    /// Another order of the same lines sets off no other state.
    #[param(default)]
    ignore_ordering: bool,
    /// Nor do blank lines, and blanks at either end of a line.
    #[param(default)]
    ignore_whitespace: bool,
    /// Nor does what follows one of these markers on a line.
    #[param(default)]
    ignore_comment_characters: Vec<String>,
}

impl Ignored {
    fn markers(&self) -> impl Iterator<Item = &String> {
        self.ignore_comment_characters.iter().filter(|marker| !marker.is_empty())
    }

    pub fn is_anything(&self) -> bool {
        self.ignore_ordering || self.ignore_whitespace || self.markers().next().is_some()
    }

    fn substance<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let substance = |line: &'a str| {
            let comment = self.markers().filter_map(|marker| line.find(marker)).min();
            let line = comment.map_or(line, |at| line[..at].trim_end());
            let line = if self.ignore_whitespace { line.trim() } else { line };
            (!line.is_empty() || !(self.ignore_whitespace || comment.is_some())).then_some(line)
        };
        let mut lines: Vec<_> = text.split_terminator('\n').filter_map(substance).collect();
        if self.ignore_ordering {
            lines.sort_unstable();
        }
        lines
    }

    /// Whether both are text, and differ in nothing else.
    pub fn covers(&self, old: &[u8], new: &[u8]) -> bool {
        let texts = str::from_utf8(old).ok().zip(str::from_utf8(new).ok());
        texts.is_some_and(|(old, new)| self.substance(old) == self.substance(new))
    }
}
