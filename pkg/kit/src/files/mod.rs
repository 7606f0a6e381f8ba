//! Staged work on files: a `check` lists what to do as [`work::Work`], and `apply` performs that list. The list is also
//! what a preview adds to the forecast.

pub mod access;
pub mod path;
mod progress;
pub mod regular;
pub mod work;
