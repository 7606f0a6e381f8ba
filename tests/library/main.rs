//! The smaller state families, each against the real tool.

mod cron;
mod git;
mod kernel;
mod python;
mod settings;
