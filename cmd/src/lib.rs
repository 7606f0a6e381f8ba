//! The programs. Each is a module with a `Cli` and a `run`; the files in `bin/` only call them.

pub mod call;
pub mod common;
pub mod minion;
pub mod zester;
