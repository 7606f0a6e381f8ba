//! Files from git. The `git` program fetches into a cache on disk, which any number of processes share.
//!
//! ```text
//! git/HASH/
//!   repo/           a bare clone
//!   refs            the commit of each ref after the last fetch that succeeded, replaced in one step
//!   failure         why the latest fetch failed, if it did
//!   held            set by `fileserver.lock`
//!   fetch.lock      its flock is held during a fetch, and its time is that of the latest one's end
//!   trees/COMMIT-BOOT/   a commit's files, which never change; a reader holds a shared flock on the folder
//! ```

#![expect(clippy::disallowed_methods, reason = "the cache is a store of our own")]

mod checkout;
mod gitfs;
mod program;
mod refs;
mod remotes;
mod repository;
mod upkeep;

pub(crate) use checkout::Checkout;
pub(crate) use gitfs::Gitfs;
pub use remotes::{PATIENCE, Remotes, Wait};
pub use repository::Repository;
pub use upkeep::{UPDATE_TAG, keep_fetching, update_all};
