//! Commands, packages and services, against real shells, apt, dnf and systemd.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod acl;
mod apache;
mod apt;
mod commands;
mod debconf;
mod dnf;
mod firewalld;
mod http;
mod iptables;
mod languages;
mod machine;
mod modules;
mod mysql;
mod nftables;
mod nginx;
mod postgres;
mod postgres_states;
mod repositories;
mod selinux;
mod services;
mod support;
mod x509;
mod zypper;
