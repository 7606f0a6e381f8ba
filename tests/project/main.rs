//! What ships beside the programs: the examples, the reference pages and the package.

#![allow(clippy::disallowed_methods)]
#![allow(clippy::unwrap_used)]

mod examples;
mod package;
mod programs;
mod reference;
mod salt_functions;
mod switch;
