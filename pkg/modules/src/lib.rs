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
mod group;
mod log;
mod lookup;
mod matching;
mod module;
mod pillar;
pub mod secrets;
mod slsutil;
pub mod source;
mod ssh_auth;
pub mod sys;
mod test;
mod user;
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
    &group::FAMILY,
    &log::FAMILY,
    &matching::FAMILY,
    &module::FAMILY,
    &pillar::FAMILY,
    &secrets::FAMILY,
    &slsutil::FAMILY,
    &ssh_auth::FAMILY,
    &sys::FAMILY,
    &test::FAMILY,
    &user::FAMILY,
];
