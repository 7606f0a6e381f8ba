//! Keeping a daemon small.

#![allow(unsafe_code)]

/// Gives back what a burst of work made the heap grow by.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions, and touches only free memory.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
