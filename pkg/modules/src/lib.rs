//! The state functions and execution functions: a folder for each family, a file for each state function.
#![forbid(clippy::disallowed_methods)]

use zester_state::Family;

mod accounts;
mod acl;
mod aliases;
mod alternatives;
mod archive;
mod blockdev;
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
mod firewalld;
mod fleet;
mod git;
mod grains;
mod group;
mod hashutil;
mod hosts;
mod ini;
mod iptables;
mod kmod;
mod known_hosts;
mod locale;
mod log;
mod lookup;
mod matching;
mod module;
mod mount;
mod network;
mod nftables;
mod pillar;
mod pkg;
mod pkgrepo;
mod ps;
mod python;
mod random;
mod resource;
mod rule_order;
mod schedule;
pub mod secrets;
mod selinux;
mod service;
mod slsutil;
mod ssh_auth;
mod stateconf;
mod status;
pub mod sys;
mod sysctl;
mod system;
mod test;
mod timezone;
mod user;

pub use grains::grains;

pub const FAMILIES: &[&Family] = &[
    // One on each line, in alphabetical order.
    &acl::FAMILY,
    &aliases::FAMILY,
    &alternatives::FAMILY,
    &archive::FAMILY,
    &blockdev::FAMILY,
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
    &firewalld::FAMILY,
    &fleet::FAMILY,
    &git::FAMILY,
    &grains::FAMILY,
    &group::FAMILY,
    &hashutil::FAMILY,
    &hosts::FAMILY,
    &ini::FAMILY,
    &iptables::FAMILY,
    &kmod::FAMILY,
    &known_hosts::FAMILY,
    &locale::FAMILY,
    &log::FAMILY,
    &matching::FAMILY,
    &module::FAMILY,
    &mount::FAMILY,
    &network::FAMILY,
    &network::records::FAMILY,
    &nftables::FAMILY,
    &pillar::FAMILY,
    &pkg::FAMILY,
    &pkgrepo::FAMILY,
    &ps::FAMILY,
    &python::FAMILY,
    &resource::FAMILY,
    &random::FAMILY,
    &schedule::FAMILY,
    &secrets::FAMILY,
    &selinux::FAMILY,
    &service::FAMILY,
    &slsutil::FAMILY,
    &ssh_auth::FAMILY,
    &stateconf::FAMILY,
    &status::FAMILY,
    &sys::FAMILY,
    &sysctl::FAMILY,
    &system::FAMILY,
    &test::FAMILY,
    &timezone::FAMILY,
    &user::FAMILY,
];
