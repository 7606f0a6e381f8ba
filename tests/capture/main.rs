//! Undo for commands, on disposable hosts.
//!
//! They need `gcc`, `strace` and `attr`.

#![allow(clippy::disallowed_methods, clippy::unwrap_used)]

mod crashes;
mod gaps;
mod installers;
mod programs;
mod scenes;
