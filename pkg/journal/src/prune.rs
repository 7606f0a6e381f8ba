use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::{Fate, Journal, Lock, Result, Run};

/// How much of the past is kept. The newest run always is, and the newest that can be undone.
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

struct Weighed {
    run: Run,
    bytes: u64,
    is_old: bool,
    /// What a revert kept may be the only copy, so it goes by age alone.
    holds_kept: bool,
}

impl Journal {
    /// Drops the oldest runs that exceed a limit, and gives those that held what a revert had kept.
    ///
    /// The runs with something to undo have the first claim on the limits, so the others never push one out.
    pub fn prune(&self, _lock: &Lock, holds_undo: impl Fn(&Run) -> bool) -> Result<Vec<Run>> {
        let (limit, all) = (self.retention, self.weigh(SystemTime::now())?);
        let size = all.iter().map(|it| it.bytes).fold(0, u64::saturating_add);
        if all.len() <= limit.runs && size <= limit.bytes && !all.iter().any(|it| it.is_old) {
            return Ok(Vec::new());
        }
        let newest = all.first().map(|it| it.run.sequence);
        let (undoable, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| holds_undo(&it.run));
        let others_allowed = limit.runs.saturating_sub(undoable.len()).max(limit.runs / 4);
        let (mut bytes, mut with_kept) = (0u64, Vec::new());
        for (class, allowed, is_undoable) in [(undoable, limit.runs, true), (others, others_allowed, false)] {
            for (newer, Weighed { run, bytes: own, is_old, holds_kept }) in class.into_iter().enumerate() {
                bytes = bytes.saturating_add(own);
                let is_surplus = !holds_kept && (newer >= allowed || bytes > limit.bytes);
                if (is_surplus || is_old) && Some(run.sequence) != newest && !(is_undoable && newer == 0) {
                    self.remove(&run, Fate::Pruned, is_undoable)?;
                    with_kept.extend(holds_kept.then_some(run));
                }
            }
        }
        Ok(with_kept)
    }

    /// The longest pause since a run does not count towards its age, since it may be a jump of the clock.
    fn weigh(&self, now: SystemTime) -> Result<Vec<Weighed>> {
        let between = |earlier, later: SystemTime| later.duration_since(earlier).unwrap_or_default();
        let (mut next, mut longest_pause) = (now, Duration::ZERO);
        let weigh = |run: Run| {
            let (written, holds_kept) = (run.written().unwrap_or(now).min(now), run.kept_path().exists());
            longest_pause = longest_pause.max(between(written, std::mem::replace(&mut next, written)));
            let is_old = between(written, now).saturating_sub(longest_pause) > self.retention.age;
            Weighed { bytes: if holds_kept { 0 } else { disk_usage(&run.folder) }, is_old, holds_kept, run }
        };
        Ok(self.runs()?.into_iter().map(weigh).collect())
    }
}

fn disk_usage(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.blocks().saturating_mul(512)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: Retention = Retention { runs: 100, age: Duration::from_secs(90 * DAY), bytes: 1 << 30 };
    const DAY: u64 = 24 * 60 * 60;

    /// Each letter is a run that saved 100 kB, the oldest first. Capitals have something to undo, and `k` holds what a
    /// revert kept. `days_ago` dates them.
    fn left_by(retention: Retention, runs: &str, days_ago: &[u64]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::new(folder.path(), retention);
        let lock = journal.try_lock().unwrap().unwrap();
        for (index, id) in runs.chars().enumerate() {
            let mut open = journal.create(&id.to_string(), &lock).unwrap();
            open.save(&mut &[1; 100_000][..]).unwrap();
            let run = open.run().clone();
            open.close().unwrap();
            (id == 'k').then(|| run.new_keeping_place().unwrap());
            let written = SystemTime::now() - Duration::from_secs(DAY * days_ago.get(index).unwrap_or(&0));
            fs::File::open(run.log_path()).unwrap().set_modified(written).unwrap();
        }
        journal.prune(&lock, |run| run.id.contains(char::is_uppercase)).unwrap();
        let left: String = journal.runs().unwrap().into_iter().rev().map(|run| run.id).collect();
        assert_eq!(journal.gone().len(), runs.len() - left.len());
        left
    }

    #[test]
    fn runs_are_pruned_by_count_size_and_age_but_never_the_newest() {
        assert_eq!(left_by(USUAL, "ABCD", &[]), "ABCD");
        assert_eq!(left_by(Retention { runs: 3, ..USUAL }, "ABCD", &[]), "BCD");
        assert_eq!(left_by(Retention { bytes: 250_000, ..USUAL }, "ABCD", &[]), "CD");
        assert_eq!(left_by(Retention { runs: 0, bytes: 0, ..USUAL }, "ABCD", &[]), "D");
        assert_eq!(left_by(USUAL, "ABCD", &[180, 120, 60, 0]), "BCD");
    }

    #[test]
    fn runs_with_nothing_to_undo_never_push_out_one_that_has() {
        assert_eq!(left_by(Retention { runs: 4, ..USUAL }, "ABcdefg", &[]), "ABfg");
        assert_eq!(left_by(Retention { runs: 2, ..USUAL }, "ABcd", &[]), "ABd");
        assert_eq!(left_by(Retention { bytes: 1, ..USUAL }, "ABcd", &[]), "Bd");
        assert_eq!(left_by(USUAL, "Abcd", &[180, 120, 60, 0]), "Abcd");
    }

    #[test]
    fn one_jump_of_the_clock_prunes_nothing() {
        assert_eq!(left_by(USUAL, "kBCD", &[367, 366, 365, 0]), "kBCD");
        assert_eq!(left_by(USUAL, "kBCD", &[2, 1, 10_000, 0]), "kBCD");
    }

    #[test]
    fn what_a_revert_kept_goes_by_age_alone() {
        assert_eq!(left_by(Retention { runs: 1, bytes: 1, ..USUAL }, "kbcD", &[]), "kD");
        assert_eq!(left_by(USUAL, "kBCD", &[180, 120, 60, 0]), "BCD");
    }
}
