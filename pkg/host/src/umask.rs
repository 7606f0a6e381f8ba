use nix::sys::stat::{Mode, umask};

/// Runs `work` under another umask. The umask belongs to the process, which runs one state at a time.
pub fn with_umask<T>(mask: Option<u32>, work: impl FnOnce() -> T) -> T {
    let outer = mask.map(|mask| umask(Mode::from_bits_truncate(mask)));
    let outcome = work();
    outer.map(umask);
    outcome
}

pub fn current_umask() -> u32 {
    let mask = umask(Mode::from_bits_truncate(0o077));
    umask(mask);
    mask.bits()
}
