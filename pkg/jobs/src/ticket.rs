//! One job's files, and the lock that shows someone is working on it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use zester_value::{Dict, Value, file, msgpack};

/// Starts every record. MessagePack follows.
const FORMAT: &[u8] = b"zester job 1\n";
/// No larger message can be sent to a master.
const MAX_RECORD: u64 = 128 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Job,
    Pid,
    /// A link to the daemon in `/proc`, so that it counts only while the daemon lives.
    Queued,
    Return,
}

impl Part {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Job => ".job",
            Self::Pid => ".pid",
            Self::Queued => ".queued",
            Self::Return => ".return",
        }
    }
}

/// The path of a job's files, less the suffix.
pub(crate) struct Paths(pub PathBuf);

impl Paths {
    fn of(&self, part: Part) -> PathBuf {
        self.0.with_extension(&part.suffix()[1..])
    }

    fn read(&self, part: Part) -> io::Result<Dict> {
        let path = self.of(part);
        let bytes = file::read(&path, MAX_RECORD)
            .map_err(|cause| io::Error::new(cause.kind(), format!("cannot read {}: {cause}", path.display())))?;
        match bytes.strip_prefix(FORMAT).map(msgpack::unpack) {
            Some(Ok(Value::Dict(record))) => Ok(record),
            Some(Err(cause)) => Err(io::Error::other(format!("{} is damaged or too large: {cause}", path.display()))),
            _ => Err(io::Error::other(format!("{} is damaged or of another format", path.display()))),
        }
    }

    fn draft(&self, record: &Dict) -> io::Result<NamedTempFile> {
        let mut draft = NamedTempFile::new_in(self.0.parent().unwrap_or(Path::new(".")))?;
        draft.write_all(FORMAT)?;
        draft.write_all(&msgpack::pack(&record.clone().into()))?;
        Ok(draft)
    }

    pub fn store_return(&self, fields: &Dict) -> io::Result<()> {
        let draft = self.draft(fields)?;
        draft.as_file().sync_all()?;
        draft.persist(self.of(Part::Return))?;
        Ok(())
    }

    pub fn pid(&self) -> Option<i32> {
        fs::read_link(self.of(Part::Pid)).ok()?.to_str()?.parse().ok().filter(|pid| *pid > 1)
    }

    /// The daemon and the job's process share the lock. Someone clearing up holds it alone.
    pub fn is_running(&self) -> bool {
        let is_shared = |file: File| file.try_lock().is_err() && file.try_lock_shared().is_ok();
        !self.of(Part::Return).exists() && (self.is_queued() || file::open(&self.of(Part::Job)).is_ok_and(is_shared))
    }

    fn is_queued(&self) -> bool {
        self.of(Part::Queued).exists() && !self.of(Part::Return).exists()
    }

    /// A job that has not started has the pid 0.
    pub fn describe(&self) -> Option<Dict> {
        let description = self.read(Part::Job).ok()?;
        description.insert("pid", self.pid().unwrap_or(0));
        Some(description)
    }
}

/// The right to work on a job, until it is dropped.
pub struct Ticket {
    paths: Paths,
    _lock: File,
}

impl Ticket {
    pub(crate) fn create(paths: Paths, description: &Dict) -> io::Result<Self> {
        let draft = paths.draft(description)?;
        draft.as_file().lock_shared()?;
        Ok(Self { _lock: draft.persist_noclobber(paths.of(Part::Job))?, paths })
    }

    pub(crate) fn start(paths: Paths) -> io::Result<Option<Self>> {
        let lock = match file::open(&paths.of(Part::Job)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        lock.lock_shared()?;
        if !paths.of(Part::Job).exists() {
            return Ok(None);
        }
        lock.sync_all()?;
        // A link appears whole, and needs no free block.
        symlink(std::process::id().to_string(), paths.of(Part::Pid))?;
        Ok((!paths.of(Part::Return).exists()).then_some(Self { paths, _lock: lock }))
    }

    pub(crate) fn adopt(paths: Paths) -> Option<Self> {
        let lock = file::open(&paths.of(Part::Job)).ok()?;
        let is_free = lock.try_lock().is_ok() && !paths.is_queued() && paths.of(Part::Job).exists();
        is_free.then_some(Self { paths, _lock: lock })
    }

    /// Keeps the job for this process without keeping a file open.
    pub fn queue(self) -> Queued {
        let is_marked = symlink(format!("/proc/{}", std::process::id()), self.paths.of(Part::Queued)).is_ok();
        Queued { paths: self.paths, lock: (!is_marked).then_some(self._lock) }
    }

    pub fn description(&self) -> io::Result<Dict> {
        self.paths.read(Part::Job)
    }

    pub fn is_finished(&self) -> bool {
        !self.paths.of(Part::Job).exists()
    }

    pub fn has_return(&self) -> bool {
        self.paths.of(Part::Return).exists()
    }

    /// Keeps the outcome until the master has it.
    pub fn store_return(&self, fields: &Dict) -> io::Result<()> {
        self.paths.store_return(fields)
    }

    pub fn stored_return(&self) -> io::Result<Option<Dict>> {
        self.has_return().then(|| self.paths.read(Part::Return)).transpose()
    }

    /// Forgets the job. The record goes first, so that it is never seen without its return.
    pub fn finish(self) -> io::Result<()> {
        fs::remove_file(self.paths.of(Part::Job))?;
        _ = fs::remove_file(self.paths.of(Part::Pid));
        _ = fs::remove_file(self.paths.of(Part::Queued));
        if self.has_return() { fs::remove_file(self.paths.of(Part::Return)) } else { Ok(()) }
    }

    /// Keeps a return that cannot be read for a person to look at, and gives its new path.
    pub fn set_return_aside(&self) -> io::Result<PathBuf> {
        let aside = self.paths.0.with_extension("damaged");
        fs::rename(self.paths.of(Part::Return), &aside).map(|()| aside)
    }

    /// Keeps a job that cannot be read for a person to look at, and gives its new path.
    pub fn set_aside(self) -> io::Result<PathBuf> {
        let aside = self.paths.0.with_extension("damaged");
        fs::rename(self.paths.of(Part::Job), &aside).map(|()| aside)
    }
}

/// A job that waits for its turn.
pub struct Queued {
    paths: Paths,
    /// Only if a full disk had no room for the mark.
    lock: Option<File>,
}

impl Queued {
    /// `None` if the job was cancelled meanwhile. Otherwise an error leaves it to be reported as not finished.
    pub fn resume(self) -> io::Result<Option<Ticket>> {
        let Self { paths, lock } = self;
        let take = || file::open(&paths.of(Part::Job)).and_then(|lock| lock.lock_shared().map(|()| lock));
        // The lock comes before the mark goes, so that the job never looks abandoned.
        let lock = lock.map(Ok).or_else(|| paths.is_queued().then(take));
        _ = fs::remove_file(paths.of(Part::Queued));
        Ok(lock.transpose()?.map(|lock| Ticket { paths, _lock: lock }))
    }
}
