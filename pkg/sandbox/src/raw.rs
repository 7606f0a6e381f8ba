//! The calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, RawFd};

use nix::unistd::ForkResult;
use rustix::thread::UnshareFlags;
use seccompiler::BpfProgram;

fn checked(returned: impl Into<i64>) -> io::Result<()> {
    if returned.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// For the calling thread alone. Its first child is the first process of the new pid namespace.
pub fn leave_namespaces() -> io::Result<()> {
    let all =
        UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWPID | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
    // SAFETY: the table of descriptors stays shared, so every thread's descriptors keep their meaning.
    Ok(unsafe { rustix::thread::unshare_unsafe(all | UnshareFlags::FS) }?)
}

pub fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name.iter_mut().zip(b"lo").for_each(|(letter, byte)| *letter = *byte as libc::c_char);
    let flags = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    let request = libc::ifreq { ifr_name, ifr_ifru: flags };
    // SAFETY: the request is a whole `ifreq`, which the kernel only reads.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) })
}

/// The crate's own way also sets `no_new_privs`, under which `sudo` would not work as it does on the host.
pub fn install_filter(program: &BpfProgram) -> io::Result<()> {
    let len = u16::try_from(program.len()).map_err(io::Error::other)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: the crate's instructions have the kernel's layout, and the kernel only reads `len` of them.
    checked(unsafe {
        libc::prctl(libc::PR_SET_SECCOMP, libc::c_ulong::from(libc::SECCOMP_MODE_FILTER), &raw const program)
    })
}

/// Call it only as the program starts, before anything owns a descriptor.
pub fn close_inherited(descriptor: RawFd) {
    // SAFETY: nothing in this process owns it, and one that is not open is left as it is.
    unsafe { libc::close(descriptor) };
}

/// Call it only while the process has one thread.
pub fn fork() -> io::Result<ForkResult> {
    // SAFETY: with no other thread, the child inherits no lock that is held.
    Ok(unsafe { nix::unistd::fork() }?)
}
