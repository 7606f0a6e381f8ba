//! The families that manage an application: a folder for each.
#![forbid(clippy::disallowed_methods)]

use zester_state::Family;

mod apache;
mod postgres;

pub const FAMILIES: &[&Family] = &[&apache::FAMILY, &postgres::FAMILY];
