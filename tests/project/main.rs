//! What ships beside the programs: the examples, the reference pages and the package.

mod examples;
mod package;
mod reference;
