//! JSON as Python reads and writes it, with `NaN`, `Infinity` and exact large integers.

mod dump;
mod load;

pub use dump::{DumpOptions, dump};
pub use load::{load, load_ordered};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", if *.line == 0 { String::new() } else { format!(": line {} column {}", .line, .column) })]
pub struct Error {
    /// Counted from 1. It is 0 for an error in writing.
    pub line: u32,
    pub column: usize,
    pub message: String,
}
