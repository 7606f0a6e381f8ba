//! glibc's allocator, set up for one short job on one working thread.
#![allow(unsafe_code)]

/// By default the engine's thread gets a heap of its own, which grows by a system call for every few pages.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` only sets the allocator's own parameters, and is called before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_TOP_PAD, 1 << 20);
    }
}
