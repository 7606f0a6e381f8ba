//! Large data that is no longer needed. Freeing it piece by piece can take a tenth of a run.

use std::sync::atomic::{AtomicBool, Ordering};

static ENDS_SOON: AtomicBool = AtomicBool::new(false);

/// For a process that does one job and ends: from now on [`discard`] frees nothing.
pub fn leave_to_exit() {
    ENDS_SOON.store(true, Ordering::Relaxed);
}

/// Drops what holds nothing but memory.
pub fn discard<T>(data: T) {
    if ENDS_SOON.load(Ordering::Relaxed) {
        std::mem::forget(data);
    }
}
