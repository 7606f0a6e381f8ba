//! Users and groups: read from the local files in bulk, and changed through shadow-utils.

mod lookup;
mod records;
mod table;

pub use records::{Ageing, Group, Shadow, User};
pub use table::Table;
