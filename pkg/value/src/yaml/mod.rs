//! YAML 1.1, read as Salt's loader reads it and written as its dumpers write it.

mod dump;
mod event;
#[allow(unsafe_code)]
mod libyaml;
mod lines;
mod load;
mod quick;
mod scalar;

use std::ops::Range;

pub use dump::{DumpOptions, Flow, SortKeys, Verbatim, dump};
pub use event::{Event, Events, Properties, Style};
pub use libyaml::Reader;
pub use lines::Lines;
pub use load::{Marked, load, load_foreign, load_marked, load_ordered};
pub use quick::Quick;

/// Why text is not YAML, or why data cannot be written as YAML. It may quote a key, an anchor or a tag, but no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", if *.line == 0 { String::new() } else { format!("; line {}", .line) })]
pub struct Error {
    /// Counted from 1. It is 0 for an error in writing.
    pub line: u32,
    pub message: String,
    /// The part of the message that comes from the document.
    quote: Range<usize>,
}

impl Error {
    fn new(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into(), quote: 0..0 }
    }

    fn quoting(line: u32, before: &str, quote: &str, after: &str) -> Self {
        Self { line, message: [before, quote, after].concat(), quote: before.len()..before.len() + quote.len() }
    }

    /// The message with nothing from the document, in which a secret without quotes may have been read as a name.
    pub fn discreet(&self) -> String {
        match (self.message.get(..self.quote.start), self.message.get(self.quote.end..)) {
            (Some(before), Some(after)) if !self.quote.is_empty() => [before, "...", after].concat(),
            _ => self.message.clone(),
        }
    }
}
