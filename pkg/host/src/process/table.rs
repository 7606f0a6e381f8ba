//! The processes that are running, as `/proc` shows them.

use std::fs;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Error, Host, IoContext, Result, Writer};

/// The kernel cuts a process's name to this length.
const LONGEST_NAME: usize = 15;

/// A process may end at any time, so what is read of it later can be missing.
#[derive(Clone, Debug)]
pub struct Running {
    pub pid: u32,
    short_name: String,
    /// What follows the name in `stat`.
    fields: Vec<String>,
}

/// The fields of `stat` that are numbers, by their numbers in proc(5).
#[derive(Clone, Copy)]
pub enum Figure {
    Parent = 4,
    UserTicks = 14,
    SystemTicks = 15,
    ChildrenUserTicks = 16,
    ChildrenSystemTicks = 17,
    Nice = 19,
    Threads = 20,
    StartTicks = 22,
    Processor = 39,
    WaitTicks = 42,
}

impl Running {
    pub fn figure(&self, figure: Figure) -> i64 {
        self.fields.get(figure as usize - 3).and_then(|field| field.parse().ok()).unwrap_or(0)
    }

    /// A letter such as `R` or `Z`.
    pub fn state(&self) -> &str {
        self.fields.first().map_or("", String::as_str)
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    /// One of its files in `/proc`.
    pub fn file(&self, name: &str) -> Option<String> {
        fs::read(self.path(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// One of its links in `/proc`.
    pub fn link(&self, name: &str) -> Option<PathBuf> {
        fs::read_link(self.path(name)).ok()
    }

    /// What its descriptors lead to.
    pub fn descriptors(&self) -> Option<Vec<PathBuf>> {
        Some(fs::read_dir(self.path("fd")).ok()?.flatten().flat_map(|entry| fs::read_link(entry.path())).collect())
    }

    /// The numbers on one line of its `status`, such as `Uid`.
    pub fn status(&self, key: &str) -> Vec<u64> {
        let status = self.file("status").unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        line.unwrap_or_default().split_whitespace().flat_map(str::parse).collect()
    }

    /// Empty for a kernel thread or a zombie.
    pub fn command_line(&self) -> Vec<String> {
        let line = self.file("cmdline").unwrap_or_default();
        // A program that rewrites its title leaves spaces between the words.
        let line = line.trim_end_matches('\0');
        line.split_terminator(if line.contains('\0') { '\0' } else { ' ' }).map(str::to_owned).collect()
    }

    /// Whole, where the command line has the part that the kernel cut off.
    pub fn name(&self) -> String {
        let whole = || Some(Path::new(self.command_line().first()?).file_name()?.to_str()?.to_owned());
        let whole = (self.short_name.len() >= LONGEST_NAME).then(whole).flatten();
        whole.filter(|whole| whole.starts_with(&self.short_name)).unwrap_or_else(|| self.short_name.clone())
    }
}

impl Host {
    pub fn process(&self, pid: u32) -> Option<Running> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(") ")?;
        Some(Running { pid, short_name: name.to_owned(), fields: fields.split(' ').map(str::to_owned).collect() })
    }

    /// In the order of their ids.
    pub fn processes(&self) -> Result<Vec<Running>> {
        let entries = fs::read_dir("/proc").on("list", "/proc")?.flatten();
        let mut pids: Vec<u32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        pids.sort_unstable();
        Ok(pids.into_iter().filter_map(|pid| self.process(pid)).collect())
    }
}

impl Writer<'_> {
    /// False if the process has ended. Signal 0 only asks that.
    pub fn signal(&self, process: &Running, signal: i32) -> Result<bool> {
        let chosen = (signal != 0).then(|| Signal::try_from(signal)).transpose();
        let chosen = chosen.map_err(|_| Error::Refused(format!("{signal} is not the number of a signal")))?;
        if let Some(chosen) = chosen {
            self.not_revertible(format!("{chosen} was sent to process {} ({})", process.pid, process.name()))?;
        }
        match kill(Pid::from_raw(process.pid.cast_signed()), chosen) {
            Err(Errno::ESRCH) => Ok(false),
            sent => sent.map(|()| true).on("signal", process.path("")),
        }
    }
}
