//! The only code that touches the system.
//!
//! A [`Host`] reads. Every change goes through its [`Writer`], which first records how to undo it.

pub mod accounts;
pub mod archive;
mod error;
pub mod facts;
pub mod files;
mod host;
pub mod http;
pub mod mounts;
pub mod packages;
pub mod pip;
pub mod process;
pub mod services;
pub mod sysctl;
mod umask;
pub mod undo;

pub use error::{Error, IoContext, Result};
pub use host::{Host, Writer};
pub use umask::with_umask;
