//! What each system call means for files.

use crate::registers::{Abi, Call};

/// Which arguments name a file.
#[derive(Clone, Copy)]
pub struct Operand {
    /// A descriptor: the file itself, or the directory that a relative path starts from.
    pub descriptor: Option<usize>,
    pub path: Option<usize>,
    pub last_link: LastLink,
}

/// Whether a link at the end of the path is followed.
#[derive(Clone, Copy)]
pub enum LastLink {
    Followed,
    Kept,
    /// Unless this argument has `AT_SYMLINK_NOFOLLOW`.
    FollowedUnless(usize),
    /// If this argument has `AT_SYMLINK_FOLLOW`.
    FollowedIf(usize),
}

#[derive(Clone, Copy)]
pub enum OpenFlags {
    Argument(usize),
    /// In the `open_how` that this argument points to.
    Structure(usize),
    Fixed(i32),
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Harmless,
    Open(Operand, OpenFlags),
    Create(Operand),
    Remove(Operand),
    Attributes(Operand),
    Link(Operand, Operand),
    Rename(Operand, Operand),
    Bind,
    Connect,
    OpenByHandle,
    Clone,
    Clone3,
    Ptrace,
    JoinNamespace,
    Mount,
    Ring,
    Socket,
    /// It changes the running kernel.
    Kernel,
    Unknown,
    /// It fails with `EINTR` at any signal, where most calls start again.
    Wait,
}

const fn path(path: usize, last_link: LastLink) -> Operand {
    Operand { descriptor: None, path: Some(path), last_link }
}

const fn at(descriptor: usize, last_link: LastLink) -> Operand {
    Operand { descriptor: Some(descriptor), path: Some(descriptor + 1), last_link }
}

fn name(abi: Abi, number: usize) -> Option<&'static str> {
    match abi {
        Abi::X86_64 => syscalls::x86_64::Sysno::new(number).map(|call| call.name()),
        Abi::X86 => syscalls::x86::Sysno::new(number).map(|call| call.name()),
        Abi::Arm64 => syscalls::aarch64::Sysno::new(number).map(|call| call.name()),
        Abi::Arm if number >> 16 == 0xf => Some("one of Arm's own, such as set_tls"),
        Abi::Arm => syscalls::arm::Sysno::new(number).map(|call| call.name()),
    }
}

/// Calls that write through a descriptor need none, since its opening was seen.
fn meaning(name: &str) -> Meaning {
    use LastLink::{Followed, FollowedIf, FollowedUnless, Kept};
    match name {
        "open" => Meaning::Open(path(0, Followed), OpenFlags::Argument(1)),
        "openat" => Meaning::Open(at(0, Followed), OpenFlags::Argument(2)),
        "openat2" => Meaning::Open(at(0, Followed), OpenFlags::Structure(2)),
        "creat" => Meaning::Open(path(0, Followed), OpenFlags::Fixed(libc::O_WRONLY | libc::O_CREAT)),
        "truncate" | "truncate64" => Meaning::Open(path(0, Followed), OpenFlags::Fixed(libc::O_WRONLY)),
        "mkdir" | "mknod" => Meaning::Create(path(0, Kept)),
        "mkdirat" | "mknodat" => Meaning::Create(at(0, Kept)),
        "symlink" => Meaning::Create(path(1, Kept)),
        "symlinkat" => Meaning::Create(at(1, Kept)),
        "unlink" | "rmdir" => Meaning::Remove(path(0, Kept)),
        "unlinkat" => Meaning::Remove(at(0, Kept)),
        "link" => Meaning::Link(path(0, Kept), path(1, Kept)),
        "linkat" => Meaning::Link(at(0, FollowedIf(4)), at(2, Kept)),
        "rename" => Meaning::Rename(path(0, Kept), path(1, Kept)),
        "renameat" | "renameat2" => Meaning::Rename(at(0, Kept), at(2, Kept)),
        "chmod" | "chown" | "chown32" | "setxattr" | "removexattr" => Meaning::Attributes(path(0, Followed)),
        "lchown" | "lchown32" | "lsetxattr" | "lremovexattr" => Meaning::Attributes(path(0, Kept)),
        "fchmod" | "fchown" | "fchown32" | "fsetxattr" | "fremovexattr" => {
            Meaning::Attributes(Operand { descriptor: Some(0), path: None, last_link: Kept })
        }
        "fchmodat" => Meaning::Attributes(at(0, Followed)),
        "fchmodat2" => Meaning::Attributes(at(0, FollowedUnless(3))),
        "fchownat" => Meaning::Attributes(at(0, FollowedUnless(4))),
        "setxattrat" | "removexattrat" => Meaning::Attributes(at(0, FollowedUnless(2))),
        "bind" => Meaning::Bind,
        "connect" => Meaning::Connect,
        "open_by_handle_at" => Meaning::OpenByHandle,
        "clone" => Meaning::Clone,
        "clone3" => Meaning::Clone3,
        "ptrace" => Meaning::Ptrace,
        "setns" => Meaning::JoinNamespace,
        "mount" | "umount" | "umount2" | "move_mount" | "fsmount" | "pivot_root" => Meaning::Mount,
        "socket" => Meaning::Socket,
        "init_module" | "finit_module" | "delete_module" | "sethostname" | "setdomainname" | "settimeofday"
        | "clock_settime" | "clock_settime64" | "swapon" | "swapoff" => Meaning::Kernel,
        "io_uring_setup" => Meaning::Ring,
        "epoll_wait"
        | "epoll_pwait"
        | "epoll_pwait2"
        | "rt_sigtimedwait"
        | "rt_sigtimedwait_time64"
        | "semop"
        | "semtimedop"
        | "semtimedop_time64"
        | "io_getevents"
        | "accept"
        | "accept4"
        | "recvfrom"
        | "recvmsg" => Meaning::Wait,
        _ => Meaning::Harmless,
    }
}

/// Each meaning is looked up by name once.
pub struct Table([Vec<Option<Meaning>>; 4]);

impl Table {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| vec![None; 1024]))
    }

    pub fn meaning_of(&mut self, call: &Call) -> Meaning {
        let number = usize::try_from(call.number).unwrap_or(usize::MAX);
        let look_up = || name(call.abi, number).map_or(Meaning::Unknown, meaning);
        self.0[call.abi as usize].get_mut(number).map_or_else(look_up, |known| *known.get_or_insert_with(look_up))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_instruction_set_has_numbers_of_its_own() {
        let mut table = Table::new();
        let mut meaning = |abi, number| table.meaning_of(&Call { abi, number, args: [0; 6] });
        for (abi, unlinkat) in [(Abi::X86_64, 263), (Abi::X86, 301), (Abi::Arm64, 35), (Abi::Arm, 328)] {
            assert!(matches!(meaning(abi, unlinkat), Meaning::Remove(_)), "{abi:?}");
            assert!(matches!(meaning(abi, 1000), Meaning::Unknown), "{abi:?}");
        }
        assert!(matches!(meaning(Abi::X86_64, 35), Meaning::Harmless));
        assert!(matches!(meaning(Abi::Arm, 0xf_0005), Meaning::Harmless));
    }
}
