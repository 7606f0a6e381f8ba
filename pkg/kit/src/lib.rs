//! What families share. It knows of no one family.
#![forbid(clippy::disallowed_methods)]

pub mod arguments;
pub mod by_state;
pub mod edit;
pub mod files;
pub mod pending;
pub mod source;
pub mod table;
mod waiting;
