//! Reading the files that a run is about to check, on another core.
//!
//! What was read counts only until a change is made or a program is run, and for a moment at most. Nobody waits for
//! the reader: a file that it has not reached is read in the usual way.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, SigmaskHow};
use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use zeroize::Zeroizing;

use super::place::{INERT, NEVER_FOLLOW};
use super::read::same_bytes;
use super::{Content, Stat};
use crate::Host;

const LARGEST: u64 = 16 << 10;
const MOST_HELD: u64 = 2 << 20;
const LIFETIME: Duration = Duration::from_millis(50);

static HAS_SPARE_CORE: LazyLock<bool> = LazyLock::new(|| thread::available_parallelism().is_ok_and(|it| it.get() > 1));

struct Sighting {
    time: Instant,
    stat: Stat,
    bytes: Zeroizing<Vec<u8>>,
}

impl Sighting {
    /// Only of a small regular file with no link in its path. The files under /proc have a size of 0.
    fn of(path: &Path) -> Option<Self> {
        let (time, stat) = (Instant::now(), Stat::from(fs::lstat(path).ok()?));
        if !stat.is_file() || !(1..=LARGEST).contains(&stat.size) {
            return None;
        }
        let flags = OFlags::RDONLY | INERT | NEVER_FOLLOW;
        let file = fs::openat2(fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()?;
        let mut bytes = Zeroizing::new(vec![0; stat.size as usize]);
        File::from(file).read_exact(&mut bytes).ok()?;
        Some(Self { time, stat, bytes })
    }
}

struct Row {
    files: Vec<(PathBuf, OnceLock<Sighting>)>,
    /// The file that was asked for last.
    position: AtomicUsize,
}

impl Row {
    /// It leaves the very next file to the run, which would reach it first.
    fn read(&self) {
        let (mut index, mut room) = (0, MOST_HELD);
        loop {
            index = (index + 1).max(self.position.load(Relaxed) + 2);
            let Some((path, slot)) = self.files.get(index).filter(|_| room >= LARGEST) else { return };
            if let Some(sighting) = Sighting::of(path) {
                room -= sighting.stat.size;
                _ = slot.set(sighting);
            }
        }
    }
}

/// The reader stops when this is dropped.
pub(crate) struct ReadAhead(Arc<Row>);

impl ReadAhead {
    fn start(paths: Vec<PathBuf>) -> Option<Self> {
        let files = paths.into_iter().map(|path| (path, OnceLock::new())).collect();
        let row = Arc::new(Row { files, position: 0.into() });
        let (ours, theirs) = (Self(row.clone()), row);
        // The thread inherits the mask. Signals are for the one that runs the states.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK).ok()?;
        let reader = thread::Builder::new().spawn(move || theirs.read());
        mask.thread_set_mask().ok()?;
        reader.ok().map(|_| ours)
    }

    fn find(&self, path: &Path) -> Option<&Sighting> {
        let mut rest = self.0.files.iter().enumerate().skip(self.0.position.load(Relaxed));
        let (index, (_, slot)) = rest.find(|(_, (next, _))| next.as_os_str() == path)?;
        self.0.position.store(index, Relaxed);
        slot.get().filter(|sighting| sighting.time.elapsed() < LIFETIME)
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.0.position.store(self.0.files.len(), Relaxed);
    }
}

impl Host {
    /// Starts to read files that are about to be checked, in this order.
    pub fn read_ahead(&self, paths: Vec<PathBuf>) {
        self.ahead.replace(HAS_SPARE_CORE.then(|| ReadAhead::start(paths)).flatten());
    }

    /// A regular file that has just been read ahead.
    pub fn stat_from_ahead(&self, path: &Path) -> Option<Stat> {
        Some(self.ahead.borrow().as_ref()?.find(path)?.stat)
    }

    pub(super) fn held_just_now(&self, path: &Path, content: Content) -> bool {
        let ahead = self.ahead.borrow();
        let Some(seen) = ahead.as_ref().and_then(|ahead| ahead.find(path)) else { return false };
        match content {
            Content::Bytes(bytes) => *seen.bytes == bytes,
            _ => content.open(self).is_ok_and(|it| same_bytes(&seen.bytes[..], BufReader::new(it)).unwrap_or(false)),
        }
    }
}
