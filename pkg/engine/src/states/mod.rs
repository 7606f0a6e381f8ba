//! The `state.*` functions: from a request to a plan, and from the plan to results.

mod apply;
mod disable;
mod execute;
mod given;
mod graph;
mod journal;
mod master;
mod recipe;
mod rehearse;
mod request;
mod show;
mod staged;
mod sync;
mod tree;
mod validate;

use zester_state::Family;

pub(crate) use request::previewing;
pub(crate) use sync::limited_python;
pub(crate) use tree::Names;

pub const FAMILIES: &[&Family] = &[
    &apply::FAMILY,
    &disable::FAMILY,
    &given::FAMILY,
    &graph::FAMILY,
    &journal::FAMILY,
    &recipe::FAMILY,
    &rehearse::FAMILY,
    &show::FAMILY,
    &staged::FAMILY,
    &sync::FAMILY,
    &validate::FAMILY,
];
