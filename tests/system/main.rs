//! Commands, packages and services, against real shells, apt, dnf and systemd.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod apache;
mod apt;
mod commands;
mod debconf;
mod dnf;
mod iptables;
mod modules;
mod nginx;
mod postgres;
mod postgres_states;
mod repositories;
mod services;
mod support;
