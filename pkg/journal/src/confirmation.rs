//! The one run that is undone unless it is confirmed in time.
//!
//! A confirmation removes its file and a missed deadline renames it, so exactly one of the two succeeds.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::IoContext;
use crate::run::sync_folder;
use crate::store::remove_if_present;
use crate::{Error, Journal, Result};

const HEADER: &str = "zester unconfirmed 1\n";
const WAITING: &str = "unconfirmed";
const LAPSED: &str = "unconfirmed.lapsed";

#[derive(Clone, Serialize, Deserialize)]
pub struct Unconfirmed {
    pub run: String,
    pub seconds: u32,
    /// A new sign-in to the master confirms it.
    pub by_master: bool,
    /// `None` until the run has ended.
    pub ended: Option<Moment>,
    /// Its revert has begun.
    #[serde(skip)]
    pub has_lapsed: bool,
}

/// By two clocks: one that nobody can set, and one that outlives a reboot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Moment {
    boot: String,
    uptime: f64,
    time: f64,
}

impl Moment {
    pub fn now() -> Self {
        let kernel = |name| fs::read_to_string(Path::new("/proc").join(name)).unwrap_or_default();
        let uptime = kernel("uptime").split(' ').next().and_then(|seconds| seconds.parse().ok());
        Self {
            boot: uptime.map(|_| kernel("sys/kernel/random/boot_id").trim().to_owned()).unwrap_or_default(),
            uptime: uptime.unwrap_or_default(),
            time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
        }
    }

    fn elapsed(&self) -> Duration {
        let now = Self::now();
        let is_same_boot = now.boot == self.boot && !now.boot.is_empty();
        Duration::try_from_secs_f64(if is_same_boot { now.uptime - self.uptime } else { now.time - self.time })
            .unwrap_or_default()
    }
}

impl Unconfirmed {
    pub fn time_left(&self) -> Duration {
        let allowed = Duration::from_secs(if self.has_lapsed { 0 } else { self.seconds.into() });
        allowed.saturating_sub(self.ended.as_ref().map(Moment::elapsed).unwrap_or_default())
    }
}

/// The duty to watch the deadline. When its holder ends, it passes to whoever waits for it.
pub struct Duty {
    _lock: File,
}

pub struct Confirmation {
    folder: PathBuf,
}

impl Journal {
    pub fn confirmation(&self) -> Confirmation {
        Confirmation::within(self.folder())
    }
}

impl Confirmation {
    pub fn within(journal: &Path) -> Self {
        Self { folder: journal.into() }
    }

    pub fn awaited(&self) -> Result<Option<Unconfirmed>> {
        for name in [WAITING, LAPSED] {
            let path = self.folder.join(name);
            let text = match fs::read_to_string(&path).map_err(|error| (error.kind(), error)) {
                Err((ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied, _)) => continue,
                text => text.map_err(|(_, error)| error).on("read", &path)?,
            };
            return match text.strip_prefix(HEADER).map(serde_json::from_str) {
                Some(Ok(run)) => Ok(Some(Unconfirmed { has_lapsed: name == LAPSED, ..run })),
                _ => Err(Error::Damaged {
                    path,
                    line: 1,
                    cause: "remove it, and revert its run yourself if need be".into(),
                }),
            };
        }
        Ok(None)
    }

    fn duty_file(&self) -> Result<File> {
        let path = self.folder.join("unconfirmed.duty");
        File::options().append(true).create(true).open(&path).on("open", &path)
    }

    pub fn wait_for_duty(&self) -> Result<Duty> {
        let file = self.duty_file()?;
        file.lock().on("lock", &self.folder).map(|()| Duty { _lock: file })
    }

    /// `None` if someone has it.
    pub fn take_duty(&self) -> Result<Option<Duty>> {
        self.duty_file().map(|file| file.try_lock().is_ok().then_some(Duty { _lock: file }))
    }

    /// It is on the disk when this returns.
    pub fn note(&self, run: &Unconfirmed, _duty: &Duty) -> Result<()> {
        let draft = self.folder.join("unconfirmed.new");
        let write =
            |mut file: File| writeln!(file, "{HEADER}{}", serde_json::to_string(run)?).and_then(|()| file.sync_all());
        File::create(&draft)
            .and_then(write)
            .and_then(|()| fs::rename(&draft, self.folder.join(WAITING)))
            .on("write", &draft)?;
        sync_folder(&self.folder)
    }

    /// False if it is too late.
    pub fn confirm(&self) -> Result<bool> {
        self.decide(fs::remove_file(self.folder.join(WAITING)))
    }

    /// False if it has been confirmed.
    pub fn lapse(&self) -> Result<bool> {
        let lapsed = self.folder.join(LAPSED);
        Ok(lapsed.exists() || self.decide(fs::rename(self.folder.join(WAITING), &lapsed))?)
    }

    fn decide(&self, attempt: std::io::Result<()>) -> Result<bool> {
        match attempt {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            decided => {
                decided.on("change", &self.folder.join(WAITING)).and_then(|()| sync_folder(&self.folder)).map(|()| true)
            }
        }
    }

    /// For a run that is undone, or had nothing to undo.
    pub fn close(&self) -> Result<()> {
        [WAITING, LAPSED].into_iter().try_for_each(|name| remove_if_present(&self.folder.join(name)))?;
        sync_folder(&self.folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_a_run_is_either_confirmed_or_lapses() {
        let folder = tempfile::tempdir().unwrap();
        let confirmation = Confirmation::within(folder.path());
        let write = |time: u64| {
            let run = format!(
                r#"{{"run":"1","seconds":60,"by_master":false,"ended":{{"boot":"b","uptime":9.5,"time":{time}}}}}"#
            );
            fs::write(folder.path().join("unconfirmed"), format!("zester unconfirmed 1\n{run}\n")).unwrap();
            confirmation.awaited().unwrap().unwrap().time_left().as_secs()
        };
        assert_eq!(write(1), 0);
        assert!(confirmation.confirm().unwrap() && !confirmation.lapse().unwrap());
        // A clock that a reboot has set back gives no more than the whole time again.
        assert_eq!(write(99_999_999_999), 60);
        assert!(confirmation.lapse().unwrap() && !confirmation.confirm().unwrap());
        assert!(confirmation.awaited().unwrap().unwrap().time_left().is_zero());
    }
}
