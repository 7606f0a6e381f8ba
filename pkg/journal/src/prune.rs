use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::{Journal, Lock, Result, Run, store};

/// How much of the past is kept. The newest run always is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub runs: usize,
    /// Counted from the run's last record, which a revert renews.
    pub age: Duration,
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { runs: 100, age: Duration::from_secs(90 * 24 * 60 * 60), bytes: 1 << 30 }
    }
}

impl Journal {
    /// Drops the oldest runs that exceed a limit. What a revert kept may be the only copy, so it goes by age alone.
    pub fn prune(&self, _lock: &Lock) -> Result<()> {
        let mut bytes = 0u64;
        for (newer, run) in self.runs()?.iter().enumerate() {
            let holds_kept = run.kept_path().exists();
            if !holds_kept {
                bytes = bytes.saturating_add(disk_usage(&run.folder));
            }
            let surplus = !holds_kept && (newer >= self.retention.runs || bytes > self.retention.bytes);
            if newer > 0 && (surplus || age(run) > self.retention.age) {
                store::remove(run)?;
            }
        }
        Ok(())
    }
}

fn age(run: &Run) -> Duration {
    let written = fs::metadata(run.log_path()).or_else(|_| fs::metadata(&run.folder)).and_then(|log| log.modified());
    written.ok().and_then(|written| written.elapsed().ok()).unwrap_or_default()
}

fn disk_usage(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.blocks().saturating_mul(512)).sum()
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    /// The ids left of runs `a` (oldest) to `d`, which each saved 100 kB.
    fn left_by(retention: Retention, prepare: impl Fn(&Run)) -> String {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::new(folder.path(), retention);
        let lock = journal.try_lock().unwrap().unwrap();
        for id in ["a", "b", "c", "d"] {
            let mut open = journal.create(id, &lock).unwrap();
            open.save(&mut &[1; 100_000][..]).unwrap();
            let run = open.run().clone();
            open.close().unwrap();
            prepare(&run);
        }
        journal.prune(&lock).unwrap();
        journal.runs().unwrap().into_iter().map(|run| run.id).collect()
    }

    fn backdate(run: &Run) {
        fs::File::open(run.log_path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }

    #[test]
    fn runs_are_pruned_by_count_size_and_age_but_never_the_newest() {
        let usual = Retention::default();
        assert_eq!(left_by(usual, |_| ()), "dcba");
        assert_eq!(left_by(Retention { runs: 3, ..usual }, |_| ()), "dcb");
        assert_eq!(left_by(Retention { bytes: 250_000, ..usual }, |_| ()), "dc");
        assert_eq!(left_by(Retention { runs: 0, bytes: 0, ..usual }, backdate), "d");
        assert_eq!(left_by(usual, backdate), "d");
    }

    #[test]
    fn what_a_revert_kept_goes_by_age_alone() {
        let keep = |run: &Run| drop(run.new_keeping_place().unwrap());
        assert_eq!(left_by(Retention { runs: 1, bytes: 1, ..Retention::default() }, keep), "dcba");
        let keep_long_ago = |run: &Run| {
            keep(run);
            backdate(run);
        };
        assert_eq!(left_by(Retention::default(), keep_long_ago), "d");
    }
}
