//! Keeping the daemon small.

#![allow(unsafe_code)]

/// Gives back what a large job or pillar made the heap grow by.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}
