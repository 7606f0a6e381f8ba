//! Saving a file's content. Of a file that the run has saved before, only what is new is added.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};
use zester_journal::Piece;
use zester_value::secret::Audience;

use super::LARGEST_READ;
use super::content::Hashing;
use super::describe::LARGEST_DIFFED;
use super::node::{Digest, Node};
use super::secrets::LARGEST_MARKED;
use crate::{IoContext, Result, Writer};

/// Less than this is saved again, which costs about as much as a record does.
const SMALLEST_SHARED: u64 = 1024;
/// Naming a shorter piece takes more room than repeating it.
const SHORTEST_PIECE: usize = 64;
const PATIENCE: Duration = Duration::from_secs(1);

/// The version of each file that the run saved last.
#[derive(Default)]
pub(super) struct Versions(HashMap<PathBuf, Digest>);

impl Writer<'_> {
    /// `size` is what the content is expected to have.
    pub(super) fn save_version(&self, path: &Path, content: &mut dyn Read, size: u64) -> Result<Digest> {
        let is_shared = (SMALLEST_SHARED..=LARGEST_READ).contains(&size);
        let earlier = self.memory().versions.0.get(path).filter(|_| is_shared).cloned();
        let mut content = Hashing::new(content);
        let digest = match earlier {
            None => {
                let whole = self.save(&mut content)?;
                Digest::from(content.finish().on("read", path)?).at(vec![whole])
            }
            Some(earlier) => {
                let mut bytes = Vec::new();
                content.read_to_end(&mut bytes).on("read", path)?;
                let digest = Digest::from(content.finish().on("read", path)?);
                if digest.sha256 == earlier.sha256 { earlier } else { digest.at(self.save_changes(&earlier, &bytes)?) }
            }
        };
        if is_shared {
            self.memory().versions.0.insert(path.to_owned(), digest.clone());
        }
        Ok(digest)
    }

    /// Saves new content too where the history can show it as a diff, which is where neither side holds a secret. The
    /// change does not depend on that.
    pub(super) fn save_for_diff(
        &self,
        path: &Path,
        before: Option<&Node>,
        new: Digest,
        content: &mut dyn Read,
    ) -> Digest {
        let old = before.and_then(|before| before.digest.as_ref());
        if let Some(pieces) = old.filter(|old| self.is_marked_secret(old)).and_then(Digest::saved) {
            self.recognise_secrets(&self.read_saved(&pieces).unwrap_or_default());
        }
        let old =
            old.filter(|old| old.size.max(new.size) <= LARGEST_DIFFED && self.shows_diffs()).and_then(Digest::saved);
        let (may_be_secret, mut bytes) = (Audience::Caller.has_noted() && new.size <= LARGEST_MARKED, Vec::new());
        let is_read = (old.is_some() || may_be_secret) && content.take(new.size).read_to_end(&mut bytes).is_ok();
        if may_be_secret {
            self.mark_secrets(&bytes, &new);
        }
        let Some(old) = old else { return new };
        let is_secret = |side: &[u8]| Audience::Record.is_barred_from(&String::from_utf8_lossy(side));
        if Audience::Record.has_noted()
            && (is_secret(&bytes) || self.read_saved(&old).ok().is_none_or(|old| is_secret(&old)))
        {
            self.hide_diffs();
            return new;
        }
        let saved = self.ensure_room(new.size).and_then(|()| self.save_version(path, &mut &bytes[..], new.size));
        saved.ok().filter(|saved| is_read && saved.sha256 == new.sha256).unwrap_or(new)
    }

    fn read_saved(&self, pieces: &[Piece]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.current_run()?.saved(pieces)?.read_to_end(&mut bytes).on("read", "the journal")?;
        Ok(bytes)
    }

    fn save_changes(&self, earlier: &Digest, new: &[u8]) -> Result<Vec<Piece>> {
        let old_pieces = earlier.saved().unwrap_or_default();
        let mut shared = shared_runs(&self.read_saved(&old_pieces)?, new);
        // Each later record lists the pieces again, so past this many a fresh copy is cheaper.
        if (old_pieces.len() + 2 * shared.len()).pow(2) > new.len() / 8 {
            shared.clear();
        }
        let (mut pieces, mut done) = (Vec::<Piece>::new(), 0);
        for (from, to) in shared.into_iter().chain([(0, new.len()..new.len())]) {
            let added = (done < to.start).then(|| self.save(&mut &new[done..to.start])).transpose()?;
            for (offset, length) in added.into_iter().chain(slice(&old_pieces, from as u64, to.len() as u64)) {
                match pieces.last_mut() {
                    Some((start, extent)) if *start + *extent == offset => *extent += length,
                    _ => pieces.push((offset, length)),
                }
            }
            done = to.end;
        }
        Ok(pieces)
    }
}

/// The runs of `new` that `old` has too, each after its offset in `old`.
fn shared_runs(old: &[u8], new: &[u8]) -> Vec<(usize, Range<usize>)> {
    let head = old.iter().zip(new).take_while(|(left, right)| left == right).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(left, right)| left == right).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let [old_lines, new_lines] = [&old[head..old_end], &new[head..new_end]]
        .map(|middle| middle.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let bytes = |lines: &[&[u8]]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut runs, mut from, mut to) = (vec![(0, 0..head)], head, head);
    let deadline = Some(Instant::now() + PATIENCE);
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline) {
        let (taken, given) = (bytes(&old_lines[step.old_range()]), bytes(&new_lines[step.new_range()]));
        runs.extend(matches!(step, DiffOp::Equal { .. }).then_some((from, to..to + given)));
        (from, to) = (from + taken, to + given);
    }
    runs.push((old_end, new_end..new.len()));
    runs.retain(|(from, to)| to.len() >= SHORTEST_PIECE && old.get(*from..from + to.len()) == new.get(to.clone()));
    runs
}

/// Where `length` bytes from `start` are, of a content that is saved in these pieces.
fn slice(pieces: &[Piece], start: u64, length: u64) -> impl Iterator<Item = Piece> {
    let mut end = 0;
    pieces.iter().filter_map(move |(offset, extent)| {
        let begin = end;
        end += extent;
        let (low, high) = (begin.max(start), end.min(start + length));
        (low < high).then(|| (offset + low - begin, high - low))
    })
}
