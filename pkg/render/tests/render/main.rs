#![allow(clippy::disallowed_methods)]
#![allow(clippy::unwrap_used)]

mod differences;
mod errors;
mod fuzz;
mod limits;
mod pipes;
mod same_as_salt;
mod world;
