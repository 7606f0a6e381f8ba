//! Filters, tests and global functions: Jinja's, and those that Salt adds.

mod address;
mod combine;
mod convert;
mod dates;
mod dicts;
mod globals;
mod hashes;
mod host;
mod html;
mod links;
mod lists;
mod network;
mod numbers;
mod pretty;
mod query;
mod regex;
mod select;
mod sequences;
mod serialize;
mod shuffle;
mod tests;
mod text;
mod wrap;
mod xml;

pub use globals::{global, global_names};
pub use html::{strip_tags, unescape_html};
pub use regex::RegexCache;

use crate::error::did_you_mean;
use crate::python::Builtin;
use crate::syntax::ast::Role;
use crate::wording::Wording;

type Table = &'static [(&'static str, Builtin)];

const FILTERS: &[Table] = &[
    text::FILTERS,
    serialize::FILTERS,
    sequences::FILTERS,
    select::FILTERS,
    numbers::FILTERS,
    html::FILTERS,
    combine::FILTERS,
    convert::FILTERS,
    dates::FILTERS,
    dicts::FILTERS,
    hashes::FILTERS,
    host::FILTERS,
    links::FILTERS,
    lists::FILTERS,
    network::FILTERS,
    pretty::FILTERS,
    query::FILTERS,
    regex::FILTERS,
    shuffle::FILTERS,
    xml::FILTERS,
];

fn entries(role: Role) -> impl Iterator<Item = &'static (&'static str, Builtin)> {
    let tables = match role {
        Role::Filter => FILTERS,
        Role::Test => &[tests::TESTS],
    };
    tables.iter().copied().flatten()
}

pub fn find(role: Role, name: &str) -> Option<Builtin> {
    entries(role).find(|(known, _)| *known == name).map(|(_, function)| *function)
}

/// The message and the hint for a name that [`find`] does not know.
pub fn unknown(role: Role, name: &str) -> (Wording, Option<String>) {
    let (kind, other, other_use) = match role {
        Role::Filter => ("filter", Role::Test, format!("it is a test: write 'value is {name}'")),
        Role::Test => ("test", Role::Filter, format!("it is a filter: write 'value | {name}'")),
    };
    let hint = find(other, name).map(|_| other_use).or_else(|| did_you_mean(name, entries(role).map(|(name, _)| name)));
    (Wording::public(format!("No {kind} named '{name}'")), hint)
}
