//! The system call at which a thread has stopped, on each instruction set.

use std::io;

use crate::raw;

/// What the kernel turns into a restart, unless a signal's handler runs.
const RESTART_UNLESS_HANDLED: i64 = -514;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    X86_64,
    X86,
    Arm64,
    Arm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub abi: Abi,
    pub number: u64,
    pub args: [u64; 6],
}

/// Where things are in the general registers, counted in words.
struct Layout {
    abi: Abi,
    /// As `linux/audit.h` numbers it.
    audit: u32,
    bytes: usize,
    word: usize,
    number: usize,
    args: [usize; 6],
    result: usize,
    /// Holds 0 at a call's entry. Without one, the result is `-ENOSYS` there.
    direction: Option<usize>,
}

#[rustfmt::skip]
const LAYOUTS: [Layout; 4] = [
    Layout { abi: Abi::X86_64, audit: 0xc000_003e, bytes: 216, word: 8, number: 15, args: [14, 13, 12, 7, 9, 8], result: 10, direction: None },
    Layout { abi: Abi::X86, audit: 0x4000_0003, bytes: 68, word: 4, number: 11, args: [0, 1, 2, 3, 4, 5], result: 6, direction: None },
    Layout { abi: Abi::Arm64, audit: 0xc000_00b7, bytes: 272, word: 8, number: 8, args: [0, 1, 2, 3, 4, 5], result: 0, direction: Some(7) },
    Layout { abi: Abi::Arm, audit: 0x4000_0028, bytes: 72, word: 4, number: 7, args: [0, 1, 2, 3, 4, 5], result: 0, direction: Some(12) },
];

fn unknown() -> io::Error {
    io::Error::other("it ran a program for an unknown instruction set")
}

/// `None` at a call's exit.
pub fn entered(thread: u32) -> io::Result<Option<Call>> {
    const ENTRY: u64 = 1;
    let [head, _, _, number, args @ ..] = match raw::call_info(thread) {
        // The request came with Linux 5.3.
        Err(error) if error.raw_os_error() == Some(libc::EIO) => return Ok(Registers::of(thread)?.entered()),
        info => info?,
    };
    if head & 0xff != ENTRY {
        return Ok(None);
    }
    let layout = LAYOUTS.iter().find(|layout| u64::from(layout.audit) == head >> 32).ok_or_else(unknown)?;
    let mask = u64::MAX >> (64 - 8 * layout.word);
    Ok(Some(Call { abi: layout.abi, number, args: args.map(|arg| arg & mask) }))
}

pub struct Registers {
    layout: &'static Layout,
    bytes: Vec<u8>,
}

impl Registers {
    pub fn of(thread: u32) -> io::Result<Self> {
        let bytes = raw::registers(thread)?;
        Ok(Self { layout: LAYOUTS.iter().find(|layout| layout.bytes == bytes.len()).ok_or_else(unknown)?, bytes })
    }

    fn get(&self, index: usize) -> u64 {
        let word = self.bytes.chunks(self.layout.word).nth(index).unwrap_or_default();
        word.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
    }

    fn entered(&self) -> Option<Call> {
        let Layout { abi, number, args, direction, .. } = *self.layout;
        let is_entry = direction.map_or_else(|| self.result() == -i64::from(libc::ENOSYS), |at| self.get(at) == 0);
        is_entry.then(|| Call { abi, number: self.get(number), args: args.map(|at| self.get(at)) })
    }

    /// At a call's exit. An error is its number, negated.
    pub fn result(&self) -> i64 {
        let unused = 64 - 8 * self.layout.word;
        (self.get(self.layout.result) << unused).cast_signed() >> unused
    }

    /// At a call's exit: has the kernel make it again.
    pub fn restart(mut self, thread: u32) -> io::Result<()> {
        let result = self.bytes.chunks_mut(self.layout.word).nth(self.layout.result).unwrap_or_default();
        result.iter_mut().zip(RESTART_UNLESS_HANDLED.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        raw::set_registers(thread, &mut self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use nix::sys::ptrace::{self, Options};
    use nix::sys::wait::{WaitStatus, waitpid};
    use nix::unistd::Pid;

    use super::*;

    /// Old kernels have only the registers to go by.
    #[test]
    fn the_registers_tell_what_the_kernel_does_of_each_call() {
        let mut shell = Command::new("sh")
            .args(["-c", "read _; exec ls /"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let (thread, pid) = (shell.id(), Pid::from_raw(shell.id().cast_signed()));
        ptrace::seize(pid, Options::PTRACE_O_TRACESYSGOOD).and_then(|()| ptrace::interrupt(pid)).unwrap();
        shell.stdin.take().unwrap().write_all(b"\n").unwrap();
        let mut entries = 0;
        loop {
            match waitpid(pid, None).unwrap() {
                WaitStatus::PtraceSyscall(_) => {
                    let call = entered(thread).unwrap();
                    assert_eq!(Registers::of(thread).unwrap().entered(), call);
                    entries += usize::from(call.is_some());
                }
                WaitStatus::Exited(..) => break,
                _ => {}
            }
            raw::resume(thread, 0).unwrap();
        }
        assert!(entries > 10 && shell.wait().is_err(), "{entries}");
    }
}
