//! Salt's wire protocol, version 3, for both ends, and the operator's socket.
//!
//! A minion starts from [`client`], the master from [`server`], and an operator's command from [`operator`].

pub mod client;
pub mod crypto;
mod error;
mod fields;
pub mod file_view;
mod job;
mod names;
pub mod operator;
pub mod secrets;
pub mod server;
pub mod worker;
pub mod zmtp;

pub use error::{Error, Result};
pub use fields::Fields;
pub use job::{Call, Job, JobReturn, Targeting};
pub use names::{Jid, MinionId};

/// Version 2 has no key per minion, so minions could pose as each other.
const PROTOCOL_VERSION: i64 = 3;
/// The whole reply to a request that the master will not take. A minion answers it by signing in again.
const REFUSAL: &str = "bad load";
/// What a minion seals with its private key in every request.
const PROOF_TEXT: &[u8] = b"salt";
