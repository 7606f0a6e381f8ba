//! The `state.*` functions: from a request to a plan, and from the plan to results.

mod apply;
mod execute;
pub(crate) mod journal;
mod request;
mod revert;
mod tree;

use zester_state::Family;

pub const FAMILIES: &[&Family] = &[&apply::FAMILY, &revert::FAMILY];
