//! A minion's jobs on disk, shared by the daemon, its job processes and `saltutil`.
//!
//! A job is `JID.job` from the moment it is accepted until the master has its return. Whoever works on it holds a lock
//! on that file, so a job whose lock is free was left behind by a crash or by a master that could not be reached.
//! A job that waits for its turn has a mark in place of the lock, which would cost the daemon an open file.

#![expect(clippy::disallowed_methods, reason = "it writes only its own folder")]

pub mod control;
pub mod refresh;
mod signal;
pub mod state_run;
mod ticket;

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use ticket::{Part, Paths};
pub use ticket::{Queued, Ticket};
use zester_value::Dict;

/// How many ids of past jobs are kept, to refuse a job that arrives twice.
const REMEMBERED_JOBS: usize = 1000;
const MAX_RETURNS: usize = 10_000;
const MAX_RETURN_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub struct Jobs {
    current: PathBuf,
    seen: PathBuf,
}

impl Jobs {
    pub fn new(state_dir: &Path) -> Self {
        Self { current: state_dir.join("minion/jobs"), seen: state_dir.join("minion/seen") }
    }

    /// Makes the folders and gives the daemon's lock on them, or `None` if another daemon has it.
    pub fn take_charge(&self) -> io::Result<Option<File>> {
        for folder in [&self.current, &self.seen] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let lock = File::open(&self.seen)?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        // An earlier daemon's queue is gone, and its process id may be in use again.
        let marks = names(&self.current).into_iter().filter(|name| name.ends_with(Part::Queued.suffix()));
        marks.for_each(|mark| _ = fs::remove_file(self.current.join(mark)));
        Ok(Some(lock))
    }

    fn paths(&self, jid: &str) -> io::Result<Paths> {
        if jid.is_empty() || !jid.chars().all(|letter| letter.is_ascii_digit() || letter == '_') {
            return Err(io::Error::new(ErrorKind::InvalidInput, format!("{jid:?} is not a job id")));
        }
        Ok(Paths(self.current.join(jid)))
    }

    /// True only the first time that it is asked about `jid`.
    pub fn is_new(&self, jid: &str) -> io::Result<bool> {
        self.paths(jid)?;
        match File::create_new(self.seen.join(jid)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            created => created.map(|_| true),
        }
    }

    pub fn forget_old_jobs(&self) -> io::Result<()> {
        names(&self.seen).iter().rev().skip(REMEMBERED_JOBS).try_for_each(|jid| fs::remove_file(self.seen.join(jid)))
    }

    /// Records a job. `description` is what `saltutil.find_job` shows, so it must hold no secret.
    pub fn accept(&self, jid: &str, description: &Dict) -> io::Result<Ticket> {
        Ticket::create(self.paths(jid)?, description)
    }

    /// For the process that runs the job. `None` if it was cancelled or given up meanwhile.
    pub fn start(&self, jid: &str) -> io::Result<Option<Ticket>> {
        let ticket = Ticket::start(self.paths(jid)?)?;
        // A power cut must not make the minion forget a job that has begun.
        [&self.seen, &self.current].into_iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        Ok(ticket)
    }

    fn all(&self) -> impl Iterator<Item = Paths> {
        names(&self.current).into_iter().filter_map(|name| self.paths(name.strip_suffix(Part::Job.suffix())?).ok())
    }

    /// The jobs that nobody works on, oldest first. Each is the caller's for as long as it holds the ticket.
    pub fn abandoned(&self) -> impl Iterator<Item = Ticket> {
        self.all().filter_map(Ticket::adopt)
    }

    /// A job that is queued or running, or whose return has yet to reach the master.
    pub fn find(&self, jid: &str) -> Option<Dict> {
        self.paths(jid).ok()?.describe()
    }

    /// Whether the job is queued or running.
    pub fn is_running(&self, jid: &str) -> bool {
        self.paths(jid).is_ok_and(|paths| paths.is_running())
    }

    /// Whether so many returns wait for the master that none should be added without need.
    pub fn is_full(&self) -> bool {
        let entries = fs::read_dir(&self.current).into_iter().flatten().flatten();
        let returns =
            entries.filter(|entry| entry.file_name().as_encoded_bytes().ends_with(Part::Return.suffix().as_bytes()));
        let sizes: Vec<_> = returns.take(MAX_RETURNS).filter_map(|entry| Some(entry.metadata().ok()?.len())).collect();
        sizes.len() >= MAX_RETURNS || sizes.iter().sum::<u64>() >= MAX_RETURN_BYTES
    }

    /// The jobs that are queued or running. It looks at every waiting return too.
    pub fn running(&self) -> Vec<Dict> {
        self.all().filter(Paths::is_running).filter_map(|paths| paths.describe()).collect()
    }
}

/// Sorted. A folder that cannot be read holds no jobs.
fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// Where `environ.setenv` leaves variables for the minion's later jobs. The daemon removes it when it starts.
pub fn environment_path(state_dir: &Path) -> PathBuf {
    state_dir.join("minion/environment")
}

#[cfg(test)]
mod tests {
    use zester_value::dict;

    use super::*;

    fn jobs() -> (tempfile::TempDir, Jobs) {
        let folder = tempfile::tempdir().unwrap();
        let jobs = Jobs::new(folder.path());
        jobs.take_charge().unwrap();
        (folder, jobs)
    }

    #[test]
    fn a_job_id_is_new_only_once_and_never_a_path() {
        let (_folder, jobs) = jobs();
        assert_eq!([jobs.is_new("1").unwrap(), jobs.is_new("1").unwrap()], [true, false]);
        assert!(jobs.is_new("../1").is_err());
    }

    #[test]
    fn a_job_is_abandoned_with_its_return_once_nobody_holds_it() {
        let (_folder, jobs) = jobs();
        let ticket = jobs.accept("1", &dict! { "fun" => "test.echo" }).unwrap();
        assert_eq!((jobs.running().len(), jobs.abandoned().count()), (1, 0));
        ticket.store_return(&dict! { "return" => 7 }).unwrap();
        drop(ticket);
        assert!(jobs.running().is_empty() && jobs.find("1").is_some());
        let adopted = jobs.abandoned().next().unwrap();
        assert_eq!(adopted.stored_return().unwrap(), Some(dict! { "return" => 7 }));
        adopted.finish().unwrap();
        assert!(jobs.find("1").is_none() && jobs.start("1").unwrap().is_none());
    }

    #[test]
    fn a_queued_job_that_is_killed_never_starts() {
        let (_folder, jobs) = jobs();
        let _ticket = jobs.accept("1", &Dict::new()).unwrap();
        assert_eq!(jobs.signal("1", 9).unwrap(), Some(0));
        assert!(jobs.start("1").unwrap().is_none());
    }

    #[test]
    fn a_queued_job_holds_no_lock_and_is_abandoned_only_by_a_cancellation_or_with_its_daemon() {
        let (_folder, jobs) = jobs();
        let [resumed, cancelled, _left] = ["1", "2", "3"].map(|jid| jobs.accept(jid, &Dict::new()).unwrap().queue());
        assert!(File::open(jobs.current.join("1.job")).unwrap().try_lock().is_ok());
        assert_eq!((jobs.running().len(), jobs.abandoned().count()), (3, 0));
        let _ticket = resumed.resume().unwrap().unwrap();
        assert_eq!(jobs.signal("2", 9).unwrap(), Some(0));
        assert_eq!((jobs.running().len(), jobs.abandoned().count()), (2, 1));
        assert!(cancelled.resume().unwrap().is_none());
        jobs.take_charge().unwrap().unwrap();
        assert_eq!((jobs.running().len(), jobs.abandoned().count()), (1, 2));
    }

    #[test]
    fn the_spool_is_full_by_the_size_of_its_returns() {
        let (_folder, jobs) = jobs();
        let stored = File::create(jobs.current.join("1.return")).unwrap();
        stored.set_len(MAX_RETURN_BYTES - 1).unwrap();
        assert!(!jobs.is_full());
        stored.set_len(MAX_RETURN_BYTES).unwrap();
        assert!(jobs.is_full());
    }

    #[test]
    fn a_fifo_in_the_spool_blocks_nobody() {
        let (_folder, jobs) = jobs();
        nix::unistd::mkfifo(&jobs.current.join("1.job"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(jobs.running().is_empty() && jobs.find("1").is_none() && jobs.abandoned().next().is_none());
    }

    #[test]
    fn a_record_of_another_format_is_not_guessed_at() {
        let (folder, jobs) = jobs();
        fs::write(folder.path().join("minion/jobs/1.job"), b"zester job 2\n\x80").unwrap();
        assert!(jobs.abandoned().next().unwrap().description().unwrap_err().to_string().contains("format"));
    }
}
