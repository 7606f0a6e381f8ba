//! Keeping the daemon small.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

/// Gives back what a large job or pillar made the heap grow by.
pub fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no preconditions, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Lets go of the program's and its libraries' code and constants, most of which only starting and signing in need.
/// The kernel maps again what is used next, from its cache if it has not needed the room.
pub fn unmap_code() {
    // SAFETY: the callback is given what it expects, and takes no data.
    unsafe { libc::dl_iterate_phdr(Some(unmap_read_only), std::ptr::null_mut()) };
}

/// # Safety
/// `object` describes a loaded program or library.
unsafe extern "C" fn unmap_read_only(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the caller's promise. `sysconf` has no preconditions.
    let (base, segments, page) = unsafe {
        let segments = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
        ((*object).dlpi_addr as usize, segments, libc::sysconf(libc::_SC_PAGESIZE) as usize)
    };
    for segment in segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0) {
        let start = base.wrapping_add(segment.p_vaddr as usize);
        let (first, end) = (start.next_multiple_of(page), start + segment.p_filesz as usize);
        // SAFETY: these whole pages were never writable, so they read the same when they come back from the file.
        unsafe { libc::madvise(first as *mut c_void, end.saturating_sub(first) / page * page, libc::MADV_DONTNEED) };
    }
    0
}
