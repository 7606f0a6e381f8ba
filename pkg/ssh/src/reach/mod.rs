//! Getting from a roster's entry to a running agent.

mod bootstrap;
mod builds;
mod client;
mod connection;
mod failure;
mod preparation;

pub use bootstrap::Launch;
pub use builds::Builds;
pub use client::Client;
pub use connection::{Connection, Finished};
pub use failure::Failure;
