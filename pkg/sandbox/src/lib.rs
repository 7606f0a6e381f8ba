//! A throwaway view of this host: an overlay of each mount, in namespaces of its own, with few capabilities.
//!
//! It contains accidents, and not hostile code. All of it lives in memory and in those namespaces, so it ends with its
//! first process, and that ends with the job.

#![expect(clippy::disallowed_methods, reason = "it writes only to file systems that it has made in memory")]

mod filter;
mod inside;
mod layers;
mod mounts;
mod outside;
pub mod proxy;
mod raw;
mod root;

pub use inside::enter;
pub use layers::{Layers, Written};
pub use outside::Sandbox;

/// As a program's only argument, it asks for [`enter`].
pub const FLAG: &str = "--in-sandbox";

/// Where the layers are mounted, in the sandbox's own namespace. Every host has it, and the view needs nothing from it.
const STAGE: &str = "/sys";
const ROOT: &str = "/sys/root";

#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {source}")]
pub struct Error {
    action: String,
    source: std::io::Error,
}

pub type Result<T> = std::result::Result<T, Error>;

trait Doing<T> {
    fn to(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Doing<T> for std::result::Result<T, E> {
    fn to(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|source| Error { action: action.to_string(), source: source.into() })
    }
}
