//! The state functions and execution functions: a folder for each family, a file for each state function.

use zester_state::Family;

pub mod accounts;
mod cmd;
mod config;
mod cp;
mod defaults;
pub mod edit;
mod file;
mod fleet;
mod grains;
mod log;
mod lookup;
mod matching;
mod module;
mod pillar;
mod slsutil;
pub mod source;
pub mod sys;
mod test;
mod waiting;

pub use grains::grains;

pub const FAMILIES: &[&Family] = &[
    // One on each line, in alphabetical order.
    &cmd::FAMILY,
    &config::FAMILY,
    &cp::FAMILY,
    &defaults::FAMILY,
    &file::FAMILY,
    &fleet::FAMILY,
    &grains::FAMILY,
    &log::FAMILY,
    &matching::FAMILY,
    &module::FAMILY,
    &pillar::FAMILY,
    &slsutil::FAMILY,
    &sys::FAMILY,
    &test::FAMILY,
];
