//! The state functions and execution functions: a folder for each family, a file for each state function.

use zester_state::Family;

pub mod accounts;
mod cmd;
mod module;
mod test;
mod waiting;

pub const FAMILIES: &[&Family] = &[
    // One on each line, in alphabetical order.
    &cmd::FAMILY,
    &module::FAMILY,
    &test::FAMILY,
];
