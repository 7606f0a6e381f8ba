//! The families that manage an application: a folder for each.
#![forbid(clippy::disallowed_methods)]

use zester_state::Family;

mod apache;
mod http;
mod languages;
mod mysql;
mod postgres;
mod webutil;
mod x509;

pub const FAMILIES: &[&Family] = &[
    &apache::FAMILY,
    &http::FAMILY,
    &languages::FAMILY,
    &mysql::FAMILY,
    &postgres::FAMILY,
    &webutil::FAMILY,
    &x509::FAMILY,
];
