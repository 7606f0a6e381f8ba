//! Users and groups: read from the local files in bulk, changed through shadow-utils, and restored record by record.

mod actor;
pub mod crypt;
mod defaults;
mod enumerate;
mod groups;
mod ids;
mod lock;
mod lookup;
mod records;
mod table;
mod tool;
mod undo;
mod users;

pub use actor::{Actors, acting_accounts, is_root};
pub use defaults::{home_of as default_home, makes_private_groups};
pub use groups::GroupEdit;
pub(crate) use ids::Id;
pub use records::{Ageing, Group, Shadow, User};
pub use table::Table;
pub use tool::Created;
pub use undo::UNDO;
pub(crate) use undo::{Accounts, Sheets};
pub use users::{Creation, PasswordEdit, Removal, UserEdit};
