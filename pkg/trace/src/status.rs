//! What `/proc` says of a process.

use std::fs;

const EXITING: u64 = 0x4;
/// SIGCHLD, SIGCONT, SIGURG and SIGWINCH.
const IGNORED_BY_DEFAULT: u64 = 1 << 16 | 1 << 17 | 1 << 22 | 1 << 27;

/// The name and the start time of a process that has not begun to exit.
pub(crate) fn living(pid: u32) -> Option<(String, u64)> {
    let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let field = |number: usize| rest.split(' ').nth(number - 3)?.parse::<u64>().ok();
    (field(9)? & EXITING == 0).then_some((name.to_owned(), field(22)?))
}

/// It tells a living process from a later one with its id.
pub fn start_time(pid: u32) -> Option<u64> {
    living(pid).map(|(_, started)| started)
}

/// Whether each signal that waits for this thread is one that it ignores.
pub(crate) fn ignores_pending_signals(thread: u32) -> Option<bool> {
    let status = String::from_utf8_lossy(&fs::read(format!("/proc/{thread}/status")).ok()?).into_owned();
    let set = |name| u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix(name))?.trim(), 16).ok();
    let ignored = set("SigIgn:")? | (IGNORED_BY_DEFAULT & !set("SigCgt:")?);
    Some((set("SigPnd:")? | set("ShdPnd:")?) & !set("SigBlk:")? & !ignored == 0)
}
