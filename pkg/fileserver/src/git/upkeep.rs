//! Fetching many remotes: now, or at intervals.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io, thread};

use zester_config::SourceSettings;

use super::Repository;
use crate::{Result, lock};

/// Of the event for a fetch, with `fileserver_events`.
pub const UPDATE_TAG: &str = "salt/fileserver/gitfs/update";
/// An SSH server turns connections away beyond ten that are signing in.
const AT_ONCE: usize = 8;
const STAGGER: Duration = Duration::from_millis(100);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// Nothing that needs a remote works until its first fetch has.
const FIRST_RETRY: Duration = Duration::from_secs(10);

impl Repository {
    pub fn warn_if_stale(&self, outcome: &Result<bool>) {
        if let (Err(error), Some(_)) = (outcome, self.stamp()) {
            tracing::warn!("{error}. Its last good fetch is served");
        }
    }
}

/// What came of [`Repository::update`] for each. Those that share a clone share one fetch.
pub fn update_all(repositories: &[Repository]) -> Vec<Result<bool>> {
    let mut distinct = HashMap::new();
    repositories.iter().for_each(|it| _ = distinct.entry(&it.folder).or_insert(it));
    let (waiting, done) = (Mutex::new(distinct.values()), Mutex::new(HashMap::new()));
    let next = || lock(&waiting).next();
    let work = || {
        while let Some(repository) = next() {
            let outcome = repository.update();
            lock(&done).insert(&repository.folder, outcome);
        }
    };
    thread::scope(|scope| {
        // A thread that cannot be had leaves more for the others.
        (1..distinct.len().min(AT_ONCE)).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
        work();
    });
    let done = lock(&done);
    let outcome = |repository: &Repository| match done.get(&repository.folder) {
        Some(Ok(has_changed)) => Ok(*has_changed),
        Some(Err(crate::Error::Git { problem, .. })) => Err(repository.fault(problem.clone())),
        _ => Err(repository.fault("was not fetched".into())),
    };
    repositories.iter().map(outcome).collect()
}

/// For as long as the process runs, fetches each remote at its interval, on a thread of its own so that none waits for
/// another. `fetched` is told of each fetch of a gitfs remote, and whether it changed anything.
pub fn keep_fetching(settings: &SourceSettings, fetched: Arc<dyn Fn(bool) + Send + Sync>) -> io::Result<()> {
    let mut all = Vec::<(Repository, bool)>::new();
    for (index, remote) in settings.git_remotes().enumerate() {
        let repository = Repository::of(remote, &settings.git_dir);
        match all.iter_mut().find(|(known, _)| known.folder == repository.folder) {
            Some((known, _)) => {
                known.origin.update_interval = known.origin.update_interval.min(remote.origin.update_interval)
            }
            None => all.push((repository, index < settings.gitfs.len())),
        }
    }
    remove_others(&settings.git_dir, &all);
    for ((repository, is_of_gitfs), position) in all.into_iter().zip(0..) {
        let fetched = fetched.clone();
        thread::Builder::new().name("git fetch".into()).spawn(move || {
            thread::sleep(STAGGER * position);
            loop {
                let (outcome, mut interval) = (repository.update(), repository.origin.update_interval);
                match &outcome {
                    Ok(has_changed) if is_of_gitfs => fetched(*has_changed),
                    Err(error) if repository.stamp().is_none() => {
                        tracing::error!("{error}");
                        interval = interval.min(FIRST_RETRY);
                    }
                    _ => repository.warn_if_stale(&outcome),
                }
                thread::sleep(interval.max(SHORTEST_INTERVAL));
            }
        })?;
    }
    Ok(())
}

/// The clones of remotes that the settings no longer have.
fn remove_others(git_dir: &Path, kept: &[(Repository, bool)]) {
    let folders = fs::read_dir(git_dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_ours = |folder: &std::path::PathBuf| folder.join("fetch.lock").exists();
    for folder in folders.filter(is_ours).filter(|folder| kept.iter().all(|(it, _)| it.folder != *folder)) {
        if let Err(error) = fs::remove_dir_all(&folder) {
            tracing::warn!("cannot remove {}: {error}", folder.display());
        }
    }
}
