//! The state functions and execution functions: a folder for each family, a file for each state function.

use zester_state::Family;

pub mod accounts;
mod test;

pub const FAMILIES: &[&Family] = &[
    // One on each line, in alphabetical order.
    &test::FAMILY,
];
