use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::IoContext;
use crate::log::{self, Contents, Log};
use crate::{Error, Result, copy_sparse};

/// Saving leaves this share of the disk free, or `MOST_RESERVED` bytes if that is less.
const RESERVED_PERCENT: u64 = 5;
const MOST_RESERVED: u64 = 256 << 20;

/// An offset in a run's saved data, and a length.
pub type Piece = (u64, u64);

/// One run's folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub id: String,
    /// Orders the runs, which ids from different clocks cannot.
    pub sequence: u64,
    pub(crate) folder: PathBuf,
}

impl Run {
    pub(crate) fn log_path(&self) -> PathBuf {
        self.folder.join("log")
    }

    pub(crate) fn kept_path(&self) -> PathBuf {
        self.folder.join("kept")
    }

    /// A file that is there if a traced command outlived the run's job.
    pub fn outlived_marker(&self) -> PathBuf {
        self.folder.join("outlived")
    }

    fn data_path(&self) -> PathBuf {
        self.folder.join("data")
    }

    /// Every intact record. A torn end is dropped, and other damage is an error.
    pub fn records<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        Contents::read(&self.log_path())?.records()
    }

    /// A cheap look at the last record, which finds only a short one in a log that was closed.
    pub fn last_record<T: DeserializeOwned>(&self) -> Option<T> {
        log::last_record(&self.log_path())
    }

    /// A quick search of the log for any of these texts, as they stand in its JSON. A log that cannot be read may.
    pub fn may_mention(&self, texts: &[String]) -> bool {
        let has_any = |log: Vec<u8>| texts.iter().any(|text| memchr::memmem::find(&log, text.as_bytes()).is_some());
        fs::read(self.log_path()).ok().is_none_or(has_any)
    }

    /// The time of the last record.
    pub fn written(&self) -> Option<SystemTime> {
        fs::metadata(self.log_path()).or_else(|_| fs::metadata(&self.folder)).and_then(|log| log.modified()).ok()
    }

    pub fn log_size(&self) -> u64 {
        fs::metadata(self.log_path()).map_or(0, |log| log.len())
    }

    /// Whether a live process has the run open.
    pub fn is_open(&self) -> bool {
        File::open(self.log_path()).is_ok_and(|log| matches!(log.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Reads pieces of what [`OpenRun::save`] stored, one after the other.
    pub fn saved(&self, pieces: &[Piece]) -> Result<impl Read + use<>> {
        let path = self.data_path();
        let left = pieces.iter().rev().copied().filter(|(_, length)| *length > 0).collect();
        Ok(Pieces { data: File::open(&path).on("read", &path)?, left })
    }

    /// Makes an empty folder for something that a revert moves out of the way.
    pub fn new_keeping_place(&self) -> Result<PathBuf> {
        let kept = self.kept_path();
        DirBuilder::new().mode(0o700).recursive(true).create(&kept).on("create", &kept)?;
        let mut number = fs::read_dir(&kept).on("list", &kept)?.count();
        loop {
            number += 1;
            let place = kept.join(number.to_string());
            match DirBuilder::new().mode(0o700).create(&place) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => made.on("create", &place)?,
            }
            if fs::read_dir(&place).on("list", &place)?.next().is_none() {
                return sync_folder(&kept).and_then(|()| sync_folder(&self.folder)).map(|()| place);
            }
        }
    }

    /// Fails if storing this many bytes would nearly fill the disk.
    pub fn ensure_room(&self, needed: u64) -> Result<()> {
        let disk = rustix::fs::statvfs(&self.folder).on("measure", &self.folder)?;
        let (size, free) = (disk.f_blocks.saturating_mul(disk.f_frsize), disk.f_bavail.saturating_mul(disk.f_frsize));
        let reserved = (size / 100 * RESERVED_PERCENT).min(MOST_RESERVED);
        // A file system with no limit reports a size of zero.
        if size > 0 && needed > free.saturating_sub(reserved) {
            return Err(Error::NoRoom { path: self.folder.clone(), needed, free });
        }
        Ok(())
    }

    /// Opens the run to add to it. The caller holds the journal's lock.
    pub fn open(&self) -> Result<OpenRun> {
        Ok(OpenRun { log: Log::open(self.log_path())?, run: self.clone(), data: None, data_unsynced: false })
    }
}

struct Pieces {
    data: File,
    /// The next at the end.
    left: Vec<Piece>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((offset, length)) = self.left.last_mut() else { return Ok(0) };
        let most = buffer.len().min(usize::try_from(*length).unwrap_or(usize::MAX));
        let count = self.data.read_at(&mut buffer[..most], *offset)?;
        (*offset, *length) = (*offset + count as u64, *length - count as u64);
        self.left.pop_if(|(_, length)| *length == 0);
        Ok(count)
    }
}

/// A run that is being written.
pub struct OpenRun {
    run: Run,
    log: Log,
    data: Option<File>,
    data_unsynced: bool,
}

impl OpenRun {
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Adds a record, which survives the process but not yet a loss of power.
    pub fn append(&mut self, record: &impl Serialize) -> Result<()> {
        // A record must never reach the disk ahead of the contents it refers to.
        if let Some(data) = self.data.as_ref().filter(|_| self.data_unsynced) {
            data.sync_data().on("sync", &self.run.data_path())?;
            self.data_unsynced = false;
        }
        self.log.append(record)
    }

    /// Adds a record, and returns once it and everything before it is on the disk.
    pub fn commit(&mut self, record: &impl Serialize) -> Result<()> {
        self.append(record)?;
        self.sync()
    }

    pub fn sync(&mut self) -> Result<()> {
        self.log.sync()
    }

    /// Stores a stream and returns its offset and length. It becomes durable with the next record.
    pub fn save(&mut self, contents: &mut dyn Read) -> Result<Piece> {
        let path = self.run.data_path();
        let data = match &self.data {
            Some(data) => data,
            None => {
                let data = OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&path);
                let data = data.on("create", &path)?;
                sync_folder(&self.run.folder)?;
                self.data.insert(data)
            }
        };
        let offset = data.metadata().on("write", &path)?.len();
        self.data_unsynced = true;
        // The error to report is the copy's, whether or not its space can be given back.
        let length = copy_sparse(contents, data, offset).inspect_err(|_| drop(data.set_len(offset)));
        Ok((offset, length.on("save to", &path)?))
    }

    pub fn close(self) -> Result<()> {
        self.log.close()
    }
}

pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).on("sync", folder)
}
