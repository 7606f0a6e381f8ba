//! The programs. Each is a module with a `Cli` and a `run`, and `programs` picks one.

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
pub mod programs;
pub mod run;
pub mod ssh;
pub mod zester;
