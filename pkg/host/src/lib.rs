//! The only code that touches the system.
//!
//! A [`Host`] reads. Every change goes through a [`Writer`], which first records how to undo it, and which only a
//! [`Session`] hands out.

#![expect(clippy::disallowed_methods, reason = "this is the crate that the others have to go through")]

pub mod accounts;
pub mod archive;
mod cache;
mod error;
pub mod facts;
pub mod files;
pub mod heap;
mod host;
pub mod http;
mod mirror;
pub mod mounts;
pub mod packages;
pub mod process;
pub mod rehearsal;
pub mod secrets;
pub mod services;
pub mod sysctl;
mod umask;
pub mod undo;

pub use cache::Cache;
pub use error::{Error, IoContext, Result};
pub use host::{Host, Writer};
pub use mirror::Mirrored;
pub use umask::{current_umask, with_umask};
pub use undo::session::Session;
