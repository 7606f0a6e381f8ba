//! YAML 1.1, read as Salt's loader reads it and written as its dumpers write it.

mod dump;
mod event;
#[allow(unsafe_code)]
mod libyaml;
mod load;
mod quick;
mod scalar;

pub use dump::{DumpOptions, Flow, SortKeys, dump};
pub use event::{Event, Properties, Style};
pub use libyaml::Reader;
pub use load::{Lines, Marked, load, load_marked, load_ordered};

/// Why text is not YAML, or why data cannot be written as YAML. It never quotes a value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", if *.line == 0 { String::new() } else { format!("; line {}", .line) })]
pub struct Error {
    /// Counted from 1. It is 0 for an error in writing.
    pub line: u32,
    pub message: String,
}

impl Error {
    fn new(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
