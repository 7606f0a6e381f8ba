//! The lock that every program takes before it edits the account files, as `lckpwdf` does.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::io::Errno;

use crate::{Error, IoContext, Result};

const LOCK_FILE: &str = "/etc/.pwd.lock";
const PATIENCE: Duration = Duration::from_secs(30);

/// Held until dropped.
pub(super) struct Lock(OwnedFd);

impl Lock {
    /// A mark for a tool to inherit. If we are killed the tool goes on, and the mark makes a revert wait for its end.
    /// It is an `flock`, which does not stand in the way of the tool's own `fcntl` lock on the same file.
    pub(super) fn for_tool() -> Result<Self> {
        let lock = Self::open(OFlags::empty())?;
        lock.wait(|file| fs::flock(file, FlockOperation::NonBlockingLockShared))?;
        Ok(lock)
    }

    pub(super) fn exclusive() -> Result<Self> {
        let lock = Self::open(OFlags::CLOEXEC)?;
        lock.wait(|file| fs::flock(file, FlockOperation::NonBlockingLockExclusive))?;
        lock.wait(|file| fs::fcntl_lock(file, FlockOperation::NonBlockingLockExclusive))?;
        Ok(lock)
    }

    fn open(flags: OFlags) -> Result<Self> {
        let flags = flags | OFlags::WRONLY | OFlags::CREATE;
        fs::open(LOCK_FILE, flags, Mode::from_raw_mode(0o600)).map(Self).on("open", LOCK_FILE)
    }

    fn wait(&self, attempt: impl Fn(&OwnedFd) -> rustix::io::Result<()>) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match attempt(&self.0) {
                Err(Errno::AGAIN | Errno::ACCESS) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err(Errno::AGAIN | Errno::ACCESS) => {
                    return Err(Error::Refused("another program keeps the account files locked; try again".into()));
                }
                locked => return locked.on("lock", LOCK_FILE),
            }
        }
    }
}
