//! `zester-call` itself, and the execution functions that templates lean on.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod command_line;
mod functions;
mod given;
mod operators;
mod settings;
