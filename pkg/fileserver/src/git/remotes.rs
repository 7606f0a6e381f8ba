//! The remotes as one job sees them: each stays at the fetch that the job first found.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use zester_config::{GitRemote, RefType, SourceSettings};

use super::refs::{Refs, is_hex};
use super::repository::Stamp;
use super::{Repository, update_all};
use crate::{Error, Layer, Result, lock};

/// How long a request waits for a remote's first fetch. A minion waits a minute for its answer.
pub const PATIENCE: Duration = Duration::from_secs(45);
/// A remote is fetched out of turn no more often than this.
const REST: Duration = Duration::from_secs(10);

/// What to do while another thread or process fetches a remote for the first time.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    ForFirstFetch,
    /// Fail with [`Error::FirstFetch`].
    Never,
}

/// A commit, a root and a mountpoint.
type Placement = [String; 3];

pub(super) struct Seen {
    pub repository: Repository,
    refs: Mutex<Option<(Option<Stamp>, Arc<Refs>)>>,
    layers: Mutex<HashMap<Placement, Arc<Layer>>>,
}

pub struct Remotes {
    settings: Arc<SourceSettings>,
    wait: Wait,
    of_gitfs: OnceLock<Vec<Seen>>,
    of_pillar: OnceLock<Vec<Seen>>,
    /// Where each job fetches: whether this one has, for gitfs and for pillar.
    has_fetched: [AtomicBool; 2],
    /// The gitfs remotes as they were before that.
    before_fetch: OnceLock<Vec<Seen>>,
}

impl Remotes {
    /// It reads nothing until it is asked.
    pub fn new(settings: Arc<SourceSettings>, wait: Wait) -> Arc<Self> {
        let (of_gitfs, of_pillar, before_fetch) = Default::default();
        Arc::new(Self { settings, wait, of_gitfs, of_pillar, has_fetched: Default::default(), before_fetch })
    }

    pub fn settings(&self) -> &SourceSettings {
        &self.settings
    }

    /// Whether no gitfs remote that it has read has changed since.
    pub fn is_current(&self) -> bool {
        self.of_gitfs.get().into_iter().flatten().all(|seen| {
            let known = lock(&seen.refs).as_ref().map(|(stamp, _)| *stamp);
            known.is_none_or(|known| known == seen.repository.stamp())
        })
    }

    fn see<'a>(&self, remotes: impl Iterator<Item = &'a GitRemote>) -> Vec<Seen> {
        let repositories = remotes.map(|remote| Repository::of(remote, &self.settings.git_dir));
        repositories.map(|repository| Seen { repository, refs: Mutex::default(), layers: Mutex::default() }).collect()
    }

    fn fetch_once(&self, all: &[Seen], has_fetched: &AtomicBool) {
        if !self.settings.is_of_master && !has_fetched.swap(true, Ordering::Relaxed) {
            let repositories: Vec<_> = all.iter().map(|seen| seen.repository.clone()).collect();
            // One that has never been fetched is an error when it is read.
            update_all(&repositories).iter().zip(&repositories).for_each(|(outcome, it)| it.warn_if_stale(outcome));
        }
    }

    /// In the order of the settings.
    pub(super) fn of_gitfs(&self) -> &[Seen] {
        let all = self.of_gitfs.get_or_init(|| self.see(self.settings.gitfs.iter()));
        self.fetch_once(all, &self.has_fetched[0]);
        all
    }

    /// The same without a fetch.
    pub(super) fn of_gitfs_at_hand(&self) -> &[Seen] {
        match !self.settings.is_of_master && !self.has_fetched[0].load(Ordering::Relaxed) {
            true => self.before_fetch.get_or_init(|| self.see(self.settings.gitfs.iter())),
            false => self.of_gitfs(),
        }
    }

    pub(super) fn refs(&self, seen: &Seen) -> Result<Arc<Refs>> {
        let (repository, started) = (&seen.repository, Instant::now());
        loop {
            if let Some(refs) = seen.refs_at_hand() {
                return Ok(refs);
            }
            if let Some(cause) = repository.failure() {
                return Err(repository.fault(format!("has never been fetched: {cause}")));
            }
            match repository.try_turn()? {
                // Another's fetch may have ended just now.
                Some(_) if repository.refs().is_some() || repository.failure().is_some() => {}
                Some(turn) => match repository.fetch(&turn) {
                    Err(error) if repository.failure().is_none() => return Err(error),
                    _ => {}
                },
                None if self.wait == Wait::Never || started.elapsed() > PATIENCE => {
                    return Err(Error::FirstFetch(repository.name().to_owned()));
                }
                None => std::thread::sleep(Duration::from_millis(50)),
            }
        }
    }

    /// The files of a pillar remote at a branch, a tag or, if `kinds` has it, a commit. `None` if it has no such ref and no
    /// fallback. `index` counts through all the pillar's remotes.
    pub fn pillar_layer(&self, index: usize, name: &str, kinds: &[RefType]) -> Result<Option<Arc<Layer>>> {
        let Some((remote, seen)) = self.pillar_remote(index) else { return Ok(None) };
        let refs = self.refs(seen)?;
        let mut commit = seen.resolve(&refs, name, kinds)?;
        if let (None, Some(fallback)) = (&commit, &remote.fallback) {
            commit = seen.resolve(&refs, fallback, &remote.ref_types)?;
        }
        commit.map(|commit| seen.layer([commit, remote.root.clone(), remote.mountpoint.clone()])).transpose()
    }

    /// For a ref that may have been pushed since the last fetch. It does nothing if that was a moment ago, or failed.
    pub fn refetch_for_pillar(&self, index: usize) -> Result<()> {
        let Some((_, Seen { repository, refs, .. })) = self.pillar_remote(index) else { return Ok(()) };
        let is_due = repository.time_since_fetch().is_none_or(|time| time > REST) && repository.failure().is_none();
        if let Some(turn) = is_due.then(|| repository.try_turn()).transpose()?.flatten() {
            repository.warn_if_stale(&repository.fetch(&turn));
        }
        lock(refs).take();
        Ok(())
    }

    fn pillar_remote(&self, index: usize) -> Option<(&GitRemote, &Seen)> {
        let remotes = || self.settings.git_pillar.iter().flatten();
        let all = self.of_pillar.get_or_init(|| self.see(remotes()));
        self.fetch_once(all, &self.has_fetched[1]);
        remotes().zip(all).nth(index)
    }
}

impl Seen {
    pub fn refs_at_hand(&self) -> Option<Arc<Refs>> {
        let mut known = lock(&self.refs);
        if known.is_none() {
            // In this order, a change between the two is noticed later.
            let stamp = self.repository.stamp();
            *known = Some((stamp, Arc::new(self.repository.refs()?)));
        }
        known.as_ref().map(|(_, refs)| refs.clone())
    }

    /// The commit that `name` stands for, as the first of `kinds` that has it.
    pub fn resolve(&self, refs: &Refs, name: &str, kinds: &[RefType]) -> Result<Option<String>> {
        for kind in kinds {
            let commit = match kind {
                RefType::Sha if is_hex(name) => self.repository.commit_starting_with(name)?,
                _ => refs.commit(*kind, name).map(str::to_owned),
            };
            if commit.is_some() {
                return Ok(commit);
            }
        }
        Ok(None)
    }

    pub fn layer(&self, placement: Placement) -> Result<Arc<Layer>> {
        /// Each holds a file open, and keeps a tree from being removed.
        const MOST_KEPT: usize = 64;

        if let Some(layer) = lock(&self.layers).get(&placement) {
            return Ok(layer.clone());
        }
        let [commit, root, mountpoint] = &placement;
        let unpacked = self.repository.checkout(commit);
        let checkout =
            unpacked.map_err(|cause| self.repository.fault(format!("cannot be read at {commit}: {cause}")))?;
        let (layer, mut layers) = (Layer::of_commit(checkout.into(), root, mountpoint), lock(&self.layers));
        if layers.len() >= MOST_KEPT {
            layers.clear();
        }
        Ok(layers.entry(placement).or_insert(layer).clone())
    }
}
