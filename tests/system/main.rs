//! Commands, packages and services, against real shells, apt, dnf and systemd.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod apt;
mod commands;
mod debconf;
mod dnf;
mod modules;
mod nginx;
mod postgres;
mod repositories;
mod services;
mod support;
