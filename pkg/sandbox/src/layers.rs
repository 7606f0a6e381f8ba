//! Finds what was written in the view, by walking its upper layers from outside.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// With less room than this, a write has probably failed.
const NEARLY_FULL: u64 = 64 << 10;
/// A clock that was set back is not waited for.
const MOST_TICKS: usize = 50;

/// A path of the view that may differ from what it was at the last look.
pub struct Written {
    pub path: PathBuf,
    /// So may anything below it.
    pub is_tree: bool,
    /// The overlay has copied only its attributes.
    pub has_old_content: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    changed: (i64, i64),
    size: u64,
}

impl Stamp {
    fn of(found: &Metadata) -> Self {
        Self { inode: found.ino(), changed: (found.ctime(), found.ctime_nsec()), size: found.size() }
    }
}

pub struct Layers {
    stage: File,
    /// Each mount point, with its upper layer's name on the stage.
    uppers: Vec<(PathBuf, PathBuf)>,
    seen: HashMap<PathBuf, Stamp>,
}

impl Layers {
    pub(crate) fn new(stage: File, uppers: Vec<(PathBuf, PathBuf)>) -> io::Result<Self> {
        let mut layers = Self { stage, uppers, seen: HashMap::new() };
        layers.written(&[]).map(|_| layers)
    }

    pub fn is_full(&self) -> io::Result<bool> {
        let room = rustix::fs::fstatvfs(&self.stage)?;
        Ok(room.f_bavail.saturating_mul(room.f_frsize) < NEARLY_FULL || (room.f_files > 0 && room.f_favail == 0))
    }

    /// Since the last call, and but for what is at or below an `ignored` path. A directory comes before what it holds.
    pub fn written(&mut self, ignored: &[PathBuf]) -> io::Result<Vec<Written>> {
        let stage = PathBuf::from(format!("/proc/self/fd/{}", self.stage.as_raw_fd()));
        let is_ignored = |path: &Path| ignored.iter().any(|above| path.starts_with(above));
        let mut left: Vec<_> = self.uppers.iter().map(|(point, upper)| (point.clone(), stage.join(upper))).collect();
        let (mut earlier, mut written) = (std::mem::take(&mut self.seen), Vec::new());
        while let Some((path, upper)) = left.pop() {
            // A daemon may be at work, so an entry can go at any time.
            let Some(found) = upper.symlink_metadata().ok().filter(|_| !is_ignored(&path)) else { continue };
            let (stamp, was) = (Stamp::of(&found), earlier.remove(&path));
            if found.is_dir() {
                left.extend(
                    fs::read_dir(&upper)
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|it| (path.join(it.file_name()), it.path())),
                );
            }
            if was != Some(stamp) {
                let has =
                    |mark| rustix::fs::lgetxattr(&upper, format!("trusted.overlay.{mark}"), &mut [0u8; 0][..]).is_ok();
                let is_other = was.is_none_or(|was| was.inode != stamp.inode);
                let is_tree = !found.is_dir() || (is_other && (was.is_some() || has("opaque") || has("redirect")));
                let has_old_content = found.is_file() && has("metacopy") && !has("redirect");
                written.push(Written { path: path.clone(), is_tree, has_old_content });
            }
            self.seen.insert(path, stamp);
        }
        let gone = earlier.into_keys().filter(|path| !is_ignored(path));
        written.extend(gone.map(|path| Written { path, is_tree: true, has_old_content: false }));
        written.sort_by(|left, right| left.path.cmp(&right.path));
        self.let_clock_tick().map(|()| written)
    }

    /// File times are coarse, and the next write must not get the stamp of the last.
    fn let_clock_tick(&self) -> io::Result<()> {
        let newest = self.seen.values().map(|stamp| stamp.changed).max();
        for _ in 0..MOST_TICKS {
            self.stage.set_modified(SystemTime::now())?;
            if Some(Stamp::of(&self.stage.metadata()?).changed) > newest {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}
