//! Reads the YAML that most state files are, a line at a time, many times faster than libyaml.
//!
//! It knows block mappings and lists, `|` blocks, and scalars and flow collections that stay on one line. At anything
//! else, valid or not, it gives up. What it does read, it reads as libyaml would.

mod scalars;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::event::Events;
use super::{Error, Event, Properties, Style};
use crate::MAX_DEPTH;
use scalars::{Scalar, is_blank, skip_spaces};

/// A line's tokens are all held at once.
const MAX_LINE: usize = 1 << 16;

pub struct Quick<'text> {
    /// From the start of the next line. `None` if the text has a character that calls for libyaml.
    unread: Option<&'text str>,
    line: u32,
    /// The collections that have begun, with their indentation.
    open: Vec<(Collection, usize)>,
    /// The line of a key or a dash whose value has not begun.
    awaiting: Option<u32>,
    tokens: Vec<(Token<'text>, u32)>,
    /// How many of the tokens have been handed out.
    taken: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Collection {
    Mapping,
    Sequence,
}

enum Token<'text> {
    Start { collection: Collection, flow: bool },
    End(Collection),
    Scalar(Scalar<'text>),
    DocumentStart,
    DocumentEnd,
    StreamEnd,
}

impl Events for Quick<'_> {
    #[inline]
    fn next(&mut self) -> Result<(Event<'_>, u32), Error> {
        while self.taken == self.tokens.len() {
            self.tokens.clear();
            self.taken = 0;
            self.read_line().ok_or_else(|| Error::new(self.line, "this needs a full parser"))?;
        }
        let ((token, line), properties) = (&self.tokens[self.taken], Properties::default());
        self.taken += 1;
        let event = match *token {
            Token::Start { collection: Collection::Mapping, flow } => Event::MappingStart { flow, properties },
            Token::Start { collection: Collection::Sequence, flow } => Event::SequenceStart { flow, properties },
            Token::End(Collection::Mapping) => Event::MappingEnd,
            Token::End(Collection::Sequence) => Event::SequenceEnd,
            Token::Scalar(Scalar { ref text, style }) => Event::Scalar { text, style, properties },
            Token::DocumentStart => Event::DocumentStart,
            Token::DocumentEnd => Event::DocumentEnd,
            Token::StreamEnd => Event::StreamEnd,
        };
        Ok((event, *line))
    }
}

/// Whether the text has only printable characters, and no line break but `\n`.
fn is_ordinary(text: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~' | b'\n');
    let is_printable =
        |c: char| c >= '\u{a0}' && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    // Without an early exit, the compiler checks many bytes at once.
    text.bytes().fold(true, |all, byte| all & is_plain(byte))
        || text.chars().all(|c| u8::try_from(c).is_ok_and(is_plain) || is_printable(c))
}

/// What follows the dash of a list item.
fn after_dash(text: &str) -> Option<&str> {
    text.strip_prefix('-').filter(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// Every method that returns `None` has given up.
impl<'text> Quick<'text> {
    pub fn new(text: &'text str) -> Self {
        Self {
            unread: Some(text).filter(|text| is_ordinary(text)),
            line: 0,
            open: Vec::new(),
            awaiting: Some(0),
            tokens: vec![(Token::DocumentStart, 1)],
            taken: 0,
        }
    }

    fn push(&mut self, token: Token<'text>) {
        self.tokens.push((token, self.line));
    }

    fn read_line(&mut self) -> Option<()> {
        let unread = self.unread?;
        if unread.is_empty() {
            return self.finish();
        }
        let end = memchr::memchr(b'\n', unread.as_bytes()).unwrap_or(unread.len());
        let whole = unread.get(..end).filter(|line| line.len() < MAX_LINE)?;
        (self.unread, self.line) = (Some(unread.get(end + 1..).unwrap_or_default()), self.line + 1);
        let text = skip_spaces(whole);
        if text.is_empty() || text.starts_with('#') {
            return Some(());
        }
        if whole == "---" && self.awaiting == Some(0) {
            self.awaiting = Some(self.line);
            return Some(());
        }
        if whole.starts_with("---") || whole.starts_with("...") {
            return None;
        }
        self.content(whole.len() - text.len(), text)
    }

    fn finish(&mut self) -> Option<()> {
        // Text with no node in it may hold an empty document or none.
        if self.open.is_empty() && self.awaiting.is_some() {
            return None;
        }
        self.leave_empty();
        while let Some((collection, _)) = self.open.pop() {
            self.push(Token::End(collection));
        }
        self.push(Token::DocumentEnd);
        self.push(Token::StreamEnd);
        Some(())
    }

    fn leave_empty(&mut self) {
        if let Some(line) = self.awaiting.take() {
            self.tokens.push((Token::Scalar(Scalar { text: Cow::Borrowed(""), style: Style::Plain }), line));
        }
    }

    /// A line that begins a value, or goes on with a collection.
    fn content(&mut self, column: usize, text: &'text str) -> Option<()> {
        let is_item = after_dash(text).is_some();
        // A list may stand level with its key.
        let is_inside = |&(collection, indent): &(Collection, usize)| {
            column > indent || (column == indent && is_item && collection == Collection::Mapping)
        };
        if self.awaiting.is_some() && self.open.last().is_none_or(is_inside) {
            self.awaiting = None;
            return self.node(column, text);
        }
        self.leave_empty();
        let expected = if is_item { Collection::Sequence } else { Collection::Mapping };
        loop {
            match *self.open.last()? {
                level if level == (expected, column) => break,
                (collection, indent) if indent > column || (indent == column && !is_item) => {
                    self.open.pop();
                    self.push(Token::End(collection));
                }
                _ => return None,
            }
        }
        if is_item {
            return self.item(column, text);
        }
        let (key, rest) = scalars::read(text, false)?;
        self.entry(key, scalars::after_key(text, rest)?)
    }

    fn begin(&mut self, collection: Collection, column: usize) -> Option<()> {
        self.open.push((collection, column));
        self.push(Token::Start { collection, flow: false });
        (self.open.len() <= MAX_DEPTH).then_some(())
    }

    /// A node where a block collection may begin.
    fn node(&mut self, column: usize, text: &'text str) -> Option<()> {
        if after_dash(text).is_some() {
            self.begin(Collection::Sequence, column)?;
            return self.item(column, text);
        }
        let Some((scalar, rest)) = scalars::read(text, false) else { return self.value(text) };
        if let Some(value) = scalars::after_key(text, rest) {
            self.begin(Collection::Mapping, column)?;
            return self.entry(scalar, value);
        }
        self.push(Token::Scalar(scalar));
        is_blank(rest).then_some(())
    }

    fn item(&mut self, column: usize, text: &'text str) -> Option<()> {
        let rest = after_dash(text)?;
        if is_blank(rest) {
            self.awaiting = Some(self.line);
            return Some(());
        }
        let rest = skip_spaces(rest);
        self.node(column + text.len() - rest.len(), rest)
    }

    fn entry(&mut self, key: Scalar<'text>, rest: &'text str) -> Option<()> {
        self.push(Token::Scalar(key));
        if is_blank(rest) {
            self.awaiting = Some(self.line);
            return Some(());
        }
        self.value(skip_spaces(rest))
    }

    /// A node that is no block collection, and the rest of its line.
    fn value(&mut self, text: &'text str) -> Option<()> {
        if let "|" | "|-" = text {
            let (scalar, rest, lines) = scalars::literal(self.unread?, self.open.last()?.1, text == "|")?;
            self.push(Token::Scalar(scalar));
            (self.unread, self.line) = (Some(rest), self.line + lines);
            return Some(());
        }
        is_blank(self.inline(text, 0)?).then_some(())
    }

    /// A scalar or a flow collection, within `depth` flow collections. Returns what follows it.
    fn inline(&mut self, text: &'text str, depth: usize) -> Option<&'text str> {
        let (collection, close) = match text.bytes().next()? {
            b'[' if depth < MAX_DEPTH => (Collection::Sequence, ']'),
            b'{' if depth < MAX_DEPTH => (Collection::Mapping, '}'),
            _ => {
                let (scalar, rest) = scalars::read(text, depth > 0)?;
                self.push(Token::Scalar(scalar));
                return Some(rest);
            }
        };
        self.push(Token::Start { collection, flow: true });
        let mut text = skip_spaces(text.get(1..)?);
        while !text.starts_with(close) {
            if collection == Collection::Mapping {
                let (key, rest) = scalars::read(text, true)?;
                self.push(Token::Scalar(key));
                text = skip_spaces(scalars::after_key(text, rest)?);
            }
            text = skip_spaces(self.inline(text, depth + 1)?);
            if !text.starts_with(close) {
                text = skip_spaces(text.strip_prefix(',')?);
            }
        }
        self.push(Token::End(collection));
        text.get(1..)
    }
}
