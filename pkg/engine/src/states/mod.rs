//! The `state.*` functions: from a request to a plan, and from the plan to results.

mod apply;
mod execute;
mod request;

use zester_state::Family;

pub const FAMILIES: &[&Family] = &[&Family { states: &[], functions: &[apply::SINGLE] }];
