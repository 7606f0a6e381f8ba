//! The real `zester-master` on loopback, with minions that speak the wire protocol from inside the test.

#![allow(clippy::disallowed_methods)]
#![allow(clippy::unwrap_used, clippy::panic)]

mod abilities;
mod access;
mod admission;
mod api;
mod harness;
mod hosted;
mod jobs;
mod keys;
mod limits;
mod peers;
mod publishing_peers;
mod reactor;
mod runners;
mod salt_minions;
mod services;
mod sources;
mod vulnerabilities;
mod workers;
