//! The smaller state families, each against the real tool.

mod cron;
mod environ;
mod flags;
mod git;
mod kernel;
mod mounts;
mod python;
mod settings;
