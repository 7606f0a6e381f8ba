//! The commits that each job is served, so that a fetch in the middle of a job does not mix two.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use zester_config::SourceSettings;
use zester_fileserver::git::{Remotes, Wait};
use zester_wire::MinionId;

use crate::lock;

const JOBS_OF_A_MINION: usize = 8;
/// Since a job last asked for a file.
const LIFE: Duration = Duration::from_secs(3600);

struct View {
    number: u64,
    remotes: Arc<Remotes>,
    used: Instant,
}

pub struct Views {
    settings: Arc<SourceSettings>,
    newest: Mutex<Arc<Remotes>>,
    /// The latest used first.
    of_jobs: Mutex<HashMap<MinionId, VecDeque<View>>>,
}

impl Views {
    pub fn new(settings: Arc<SourceSettings>) -> Self {
        Self { newest: Remotes::new(settings.clone(), Wait::Never).into(), settings, of_jobs: Mutex::default() }
    }

    pub fn newest(&self) -> Arc<Remotes> {
        let mut newest = lock(&self.newest);
        if !newest.is_current() {
            *newest = Remotes::new(self.settings.clone(), Wait::Never);
            // An old view keeps its commits on the disk.
            lock(&self.of_jobs).retain(|_, views| {
                views.retain(|view| view.used.elapsed() < LIFE);
                !views.is_empty()
            });
        }
        newest.clone()
    }

    pub fn of_job(&self, minion: &MinionId, number: u64) -> Arc<Remotes> {
        let newest = self.newest();
        if self.settings.gitfs.is_empty() {
            return newest;
        }
        let mut of_jobs = lock(&self.of_jobs);
        let views = of_jobs.entry(minion.clone()).or_default();
        let known = views.iter().position(|view| view.number == number).and_then(|index| views.remove(index));
        let remotes = known.map_or(newest, |view| view.remotes);
        views.push_front(View { number, remotes: remotes.clone(), used: Instant::now() });
        views.truncate(JOBS_OF_A_MINION);
        remotes
    }
}
