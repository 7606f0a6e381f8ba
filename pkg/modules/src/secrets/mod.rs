//! Secrets kept as age files beside the states that use them.

mod functions;
mod reference;

use zester_state::Family;

pub use reference::SecretRef;

pub const FAMILY: Family = Family {
    functions: &[functions::ENCRYPT, functions::KEYGEN],
    rehearsed: zester_state::Rehearsed::Yes,
    ..Family::EMPTY
};
