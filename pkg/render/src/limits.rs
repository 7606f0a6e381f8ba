//! Bounds on what a template may cost. Each is far above what real trees need.

use crate::fault::{Result, fail};

/// The stack that a rendering thread needs for the deepest template these limits allow.
pub const STACK_SIZE: usize = 256 << 20;

pub(crate) const MAX_SOURCE_BYTES: usize = 16 << 20;
/// Operators, filters and lookups applied one to the result of the other, and `elif` branches.
pub(crate) const MAX_CHAIN: usize = 2000;
/// Macro calls, includes and imports under way at once.
pub(crate) const MAX_CALL_DEPTH: usize = 400;
/// Statements and expressions under way at once, over all calls.
pub(crate) const MAX_NESTING: usize = 8000;
/// Renders under way at once, when a template calls a function that renders.
pub(crate) const MAX_REENTRY: usize = 32;
pub(crate) const MAX_SCOPES: usize = 2_000_000;
pub(crate) const MAX_TEXT_BYTES: usize = 64 << 20;
pub(crate) const MAX_ITEMS: usize = 2_000_000;
/// The limit of Jinja's sandbox.
pub(crate) const MAX_RANGE: usize = 100_000;
pub(crate) const DEFAULT_MAX_STEPS: u64 = 50_000_000;

pub(crate) fn check_text(bytes: usize) -> Result<()> {
    if bytes > MAX_TEXT_BYTES {
        fail!("the template builds more than {} MiB of text", MAX_TEXT_BYTES >> 20);
    }
    Ok(())
}

pub(crate) fn check_items(count: usize) -> Result<()> {
    if count > MAX_ITEMS {
        fail!("the template builds a list of more than {} items", MAX_ITEMS);
    }
    Ok(())
}
