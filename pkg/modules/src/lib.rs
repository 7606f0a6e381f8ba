//! The state functions and execution functions: a folder for each family, a file for each state function.
#![forbid(clippy::disallowed_methods)]

use zester_state::Family;

mod accounts;
mod aliases;
mod alternatives;
mod archive;
mod cmd;
mod config;
mod cp;
mod cron;
mod data;
mod debconf;
mod defaults;
mod disk;
mod environ;
mod file;
mod fleet;
mod git;
mod grains;
mod group;
mod hashutil;
mod hosts;
mod ini;
mod iptables;
mod known_hosts;
mod locale;
mod log;
mod lookup;
mod matching;
mod module;
mod mount;
mod network;
mod pillar;
mod pkg;
mod pkgrepo;
mod ps;
mod python;
mod random;
mod resource;
mod schedule;
pub mod secrets;
mod service;
mod slsutil;
mod ssh_auth;
mod stateconf;
mod status;
pub mod sys;
mod sysctl;
mod test;
mod timezone;
mod user;

pub use grains::grains;

pub const FAMILIES: &[&Family] = &[
    // One on each line, in alphabetical order.
    &aliases::FAMILY,
    &alternatives::FAMILY,
    &archive::FAMILY,
    &cmd::FAMILY,
    &config::FAMILY,
    &cp::FAMILY,
    &cron::FAMILY,
    &data::FAMILY,
    &debconf::FAMILY,
    &defaults::FAMILY,
    &disk::FAMILY,
    &environ::FAMILY,
    &file::FAMILY,
    &fleet::FAMILY,
    &git::FAMILY,
    &grains::FAMILY,
    &group::FAMILY,
    &hashutil::FAMILY,
    &hosts::FAMILY,
    &ini::FAMILY,
    &iptables::FAMILY,
    &known_hosts::FAMILY,
    &locale::FAMILY,
    &log::FAMILY,
    &matching::FAMILY,
    &module::FAMILY,
    &mount::FAMILY,
    &network::FAMILY,
    &network::records::FAMILY,
    &pillar::FAMILY,
    &pkg::FAMILY,
    &pkgrepo::FAMILY,
    &ps::FAMILY,
    &python::FAMILY,
    &resource::FAMILY,
    &random::FAMILY,
    &schedule::FAMILY,
    &secrets::FAMILY,
    &service::FAMILY,
    &slsutil::FAMILY,
    &ssh_auth::FAMILY,
    &stateconf::FAMILY,
    &status::FAMILY,
    &sys::FAMILY,
    &sysctl::FAMILY,
    &test::FAMILY,
    &timezone::FAMILY,
    &user::FAMILY,
];
