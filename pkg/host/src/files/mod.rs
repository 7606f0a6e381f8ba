//! Reading and changing files.
//!
//! A path is resolved once, to an open directory and a name, and everything else is done relative to that. A link
//! that an unprivileged user could have planted leads only where that user could have gone (see `trust`).

mod acl;
mod append;
mod birth;
mod capture;
mod change;
mod compare;
mod content;
mod describe;
mod disks;
mod flags;
mod group;
mod guard;
mod keep;
mod kernel;
mod labels;
mod name;
mod names;
mod node;
mod owners;
mod place;
mod publish;
mod put_back;
mod read;
mod resolve;
mod restore;
mod room;
mod secrets;
mod staged;
mod stat;
mod touched;
mod tree;
mod trust;
mod verdict;
mod versions;
mod view;
mod watched;
mod write;

pub use acl::{Acl, Acls, Grantee};
pub use capture::{Capture, Tracing};
pub(crate) use capture::{Captured, Capturing, Collector};
pub(crate) use change::Files;
pub use compare::{Comparison, Difference, Suspect};
pub use content::Content;
pub use describe::unified_diff;
pub use flags::Flags;
pub(crate) use group::{Announcement, Commit, Group};
pub(crate) use keep::CreatedTree;
pub(crate) use name::Name;
pub use node::Attributes;
pub use read::LARGEST_READ;
pub(crate) use room::Room;
pub(crate) use secrets::Marked;
pub use staged::{Staged, Temporary, TemporaryFolder};
pub use stat::{Kind, Stat, Time};
pub(crate) use view::Pretended;
pub(crate) use watched::{Care, Plan, Watched};

use crate::undo::{self, Changed, kind};

/// What the changes to files record, beyond their content, owners and modes.
pub const UNDO: &[undo::Kind] =
    &[kind::<kernel::KernelValue>(), kind::<Changed<flags::FlagsOf>>(), kind::<labels::Relabelled>()];

/// What a run's changes to files know of its earlier changes.
#[derive(Default)]
pub(crate) struct Memory {
    versions: versions::Versions,
    former_owners: owners::Owners,
}

/// What to do when a path's last part is a symbolic link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Links {
    /// Act on what it points to.
    Follow,
    /// Act on the link itself.
    NoFollow,
}
