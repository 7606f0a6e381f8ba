//! How much the daemon does at once. Whatever is in progress holds open files, and what waits holds none.

use std::cell::Cell;

use nix::sys::resource::{Resource, getrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

pub const MAX_QUEUED: usize = 10_000;
/// Of `saltutil` jobs, and of the daemon's own requests.
const SMALL_LANE: usize = 4;
/// The daemon's own open files, with those of the small lanes.
const RESERVED_FILES: u64 = 40;
/// The job's lock, its process and the pipe to that.
const FILES_PER_JOB: u64 = 3;

/// Jobs that take turns, in the order of their arrival.
pub struct Lane {
    places: Semaphore,
    queued: Cell<usize>,
}

pub struct Slots {
    pub jobs: Lane,
    /// It must be possible to see and to kill the jobs that fill the other lane.
    pub saltutil: Lane,
    pub requests: Semaphore,
}

impl Slots {
    pub fn new(process_count_max: Option<usize>) -> Self {
        let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft);
        let room = usize::try_from(files.saturating_sub(RESERVED_FILES) / FILES_PER_JOB).unwrap_or(usize::MAX);
        let jobs = process_count_max.unwrap_or(room).min(room).clamp(1, Semaphore::MAX_PERMITS);
        Self { jobs: Lane::new(jobs), saltutil: Lane::new(SMALL_LANE), requests: Semaphore::new(SMALL_LANE) }
    }
}

impl Lane {
    fn new(places: usize) -> Self {
        Self { places: Semaphore::new(places), queued: Cell::new(0) }
    }

    pub fn is_full(&self) -> bool {
        self.queued.get() >= MAX_QUEUED
    }

    pub async fn enter(&self) -> Option<SemaphorePermit<'_>> {
        self.queued.update(|count| count + 1);
        let place = self.places.acquire().await.ok();
        self.queued.update(|count| count - 1);
        place
    }
}
