//! What the user and group states share, and what other states need to know of accounts.

pub mod pending;
mod policy;

pub(crate) use policy::Policy;
