//! The programs. Each is a module with a `Cli` and a `run`; the files in `bin/` only call them.

pub mod allocator;
pub mod api;
pub mod call;
pub mod common;
pub mod cp;
pub mod key;
mod logging;
mod login;
pub mod master;
pub mod minion;
pub mod parts;
pub mod run;
pub mod zester;
