//! Patterns as Salt's users write them: `fnmatch` globs, Python's regular expressions and address ranges.

mod cidr;
pub mod glob;
mod regex;
mod syntax;
mod template;

pub use cidr::Cidr;
pub use regex::{Flags, Match, Regex, escape};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("invalid regular expression `{pattern}`: {cause}")]
    Syntax { pattern: String, cause: String },
    #[error("cannot finish matching `{pattern}`: {cause}")]
    Runaway { pattern: String, cause: String },
    #[error("invalid replacement text: {0}")]
    Template(String),
    #[error("unknown regular expression flag `{0}`")]
    Flag(String),
    #[error("`{0}` is not an IP address or a network such as 10.0.0.0/24")]
    Network(String),
}
