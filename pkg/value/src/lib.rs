//! The data model shared by templates, pillar, state arguments and the wire.
//!
//! It behaves as Python's does: cloning a [`List`] or a [`Dict`] gives another handle on the same container.

pub mod argument;
mod compare;
mod convert;
mod dict;
pub mod file;
pub mod json;
mod list;
pub mod merge;
pub mod msgpack;
mod repr;
pub mod secret;
mod serde_support;
pub mod spent;
mod table;
pub mod text;
mod traverse;
mod value;
pub mod yaml;

pub use compare::ByContent;
pub use dict::{Deferred, Dict};
pub use list::{Items, List};
pub use repr::{float_repr, string_repr};
pub use table::{Entries, Table};
pub use value::{Object, Undefined, Value};

/// How deep data may nest. Recursive operations stop here, which also ends a container that holds itself.
pub const MAX_DEPTH: usize = 200;
