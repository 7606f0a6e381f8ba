//! What the user and group states share.

pub(crate) mod arguments;
pub(crate) mod findings;
pub(crate) mod policy;
pub(crate) mod rules;

pub(crate) use policy::Policy;

/// Stands for a password hash in results, as in Salt.
pub(crate) const HIDDEN_HASH: &str = "XXX-REDACTED-XXX";
