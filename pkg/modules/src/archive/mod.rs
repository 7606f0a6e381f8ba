//! Tar and zip archives.

mod extracted;
mod layout;
mod options;
mod stamp;
mod transform;

use zester_state::prelude::*;

pub const FAMILY: Family = Family { states: &[state::<extracted::Extracted>("archive.extracted")], ..Family::EMPTY };
