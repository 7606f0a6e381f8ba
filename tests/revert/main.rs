//! Revert keeps its promises: after crashes, on full disks, among other people's edits and links.
//!
//! They need `strace`, `attr`, `acl` and `cron`.

#![allow(clippy::disallowed_methods)]
#![allow(clippy::unwrap_used)]

mod confirmed;
mod conflicts;
mod crashes;
mod disks;
mod exactness;
mod families;
mod format;
mod history;
mod identity;
mod links;
mod model;
mod runs;
mod scenes;
mod several;
mod signals;
mod torn;
