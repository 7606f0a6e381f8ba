//! The `ptrace` requests that `nix` lacks, or that it cannot make with a real-time signal.
#![allow(unsafe_code)]

use std::io;
use std::ptr::null_mut;

use libc::{c_long, c_void};

const GET_SYSCALL_INFO: c_long = 0x420e;

fn checked(returned: c_long) -> io::Result<c_long> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}

/// The next thread that has stopped or ended, with its status.
pub fn wait() -> io::Result<(u32, i32)> {
    let mut status = 0;
    // SAFETY: `status` is valid for the write.
    let thread = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL) };
    checked(thread.into()).map(|_| (thread.cast_unsigned(), status))
}

/// Lets a thread run to the next edge of a system call, with this signal or none.
pub fn resume(thread: u32, signal: i32) -> io::Result<()> {
    // SAFETY: this request reads and writes no memory of ours.
    checked(unsafe { libc::ptrace(libc::PTRACE_SYSCALL, thread, null_mut::<c_void>(), c_long::from(signal)) }).map(drop)
}

/// Leaves a thread stopped until SIGCONT comes, as it would be without us.
pub fn listen(thread: u32) -> io::Result<()> {
    // SAFETY: this request reads and writes no memory of ours.
    checked(unsafe { libc::ptrace(libc::PTRACE_LISTEN, thread, null_mut::<c_void>(), null_mut::<c_void>()) }).map(drop)
}

/// The kernel's `ptrace_syscall_info`, in words.
pub fn call_info(thread: u32) -> io::Result<[u64; 10]> {
    let mut words = [0u64; 10];
    let (thread, size) = (c_long::from(thread), size_of_val(&words));
    // SAFETY: the kernel writes at most `size` bytes, which is what `words` has.
    checked(unsafe { libc::syscall(libc::SYS_ptrace, GET_SYSCALL_INFO, thread, size, words.as_mut_ptr()) })?;
    Ok(words)
}

fn transfer(request: c_long, thread: u32, bytes: &mut [u8]) -> io::Result<usize> {
    let mut vector = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let (thread, set) = (c_long::from(thread), c_long::from(libc::NT_PRSTATUS));
    // SAFETY: both requests stay within the vector, which is `bytes`, and then store the length that they used.
    checked(unsafe { libc::syscall(libc::SYS_ptrace, request, thread, set, &raw mut vector) })?;
    Ok(vector.iov_len)
}

/// The general registers. Their length tells the thread's instruction set.
pub fn registers(thread: u32) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; 512];
    let length = transfer(libc::PTRACE_GETREGSET.into(), thread, &mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}

pub fn set_registers(thread: u32, bytes: &mut [u8]) -> io::Result<()> {
    transfer(libc::PTRACE_SETREGSET.into(), thread, bytes).map(drop)
}
