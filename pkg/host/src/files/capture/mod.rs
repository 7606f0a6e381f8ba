//! Undo for commands: saving named trees around a state, or tracing its commands and saving what they touch.

mod ahead;
mod collector;
mod gaps;
mod ledger;
mod record;
mod saving;

use std::path::{Path, PathBuf};

pub(crate) use collector::Collector;
pub(crate) use record::Captured;

use crate::process::{Command, Output};
use crate::{Error, Host, Result, Writer};

/// What a trace never saves: the kernel's own trees, scratch space, logs and caches.
const NEVER_SAVED: [&str; 8] = ["/proc", "/sys", "/dev", "/run", "/tmp", "/var/tmp", "/var/log", "/var/cache"];

pub enum Capture {
    Nothing,
    Trees(Vec<PathBuf>),
    Trace(Tracing),
}

#[derive(Clone)]
pub struct Tracing {
    /// A command that cannot be traced fails before it starts. Otherwise it runs, with a warning.
    pub is_required: bool,
    /// Further trees that are not saved.
    pub ignored: Vec<PathBuf>,
}

/// How the running state's commands get their undo.
#[derive(Default)]
pub(crate) struct Capturing {
    is_set: bool,
    has_trees: bool,
    tracing: Option<Tracing>,
    /// The change that was under way as the state began. One that has begun since has an undo of its own.
    around: Option<usize>,
    /// The next command is the state's purpose, so a crash before its first change has to leave a record too.
    is_announced: bool,
    warnings: Vec<String>,
}

impl Host {
    /// Whether a state around the present one has said how commands are captured.
    pub fn has_capture(&self) -> bool {
        self.capturing.borrow().is_set
    }
}

impl Writer<'_> {
    /// Runs a state's change. Gives its outcome, and what the operator should know of its undo.
    pub fn capturing<T>(&self, capture: Capture, change: impl FnOnce() -> T) -> Result<(T, Vec<String>)> {
        let mut own = Capturing { is_set: true, around: self.under_way(), ..Capturing::default() };
        match &capture {
            Capture::Nothing => {}
            Capture::Trees(_) => own.has_trees = true,
            Capture::Trace(tracing) => own.tracing = Some(tracing.clone()),
        }
        let outer = self.capturing.replace(own);
        let outcome = match &capture {
            Capture::Trees(paths) => self.guarding_command(paths, || Ok(change())),
            _ => Ok(change()),
        };
        let warnings = self.capturing.replace(outer).warnings;
        Ok((outcome?, warnings))
    }

    pub(crate) fn tracing(&self) -> Option<Tracing> {
        let mut tracing = self.capturing.borrow().tracing.clone().filter(|_| self.is_recording())?;
        tracing.ignored.extend(NEVER_SAVED.map(PathBuf::from).into_iter().chain([self.cache_dir.clone()]));
        tracing.ignored.extend(self.journal().map(|journal| journal.folder().to_owned()));
        let resolved: Vec<_> = tracing.ignored.iter().filter_map(|path| path.canonicalize().ok()).collect();
        tracing.ignored = tracing.ignored.iter().map(|path| path.components().collect()).chain(resolved).collect();
        tracing.ignored.retain(|path| path.is_absolute());
        Some(tracing)
    }

    fn traces_commands(&self) -> bool {
        let capturing = self.capturing.borrow();
        capturing.tracing.is_some() && capturing.around == self.under_way() && self.is_recording()
    }

    /// Whether the running state's named trees are in the journal.
    pub fn has_captured_trees(&self) -> bool {
        self.capturing.borrow().has_trees && self.is_recording()
    }

    pub(crate) fn captures_commands(&self) -> bool {
        self.traces_commands() || self.has_captured_trees()
    }

    /// Call before a command that has no undo of its own. Unless it is captured, this is [`Self::not_revertible`].
    pub fn announce_command(&self, what: impl Into<String>) -> Result<()> {
        self.capturing.borrow_mut().is_announced = true;
        if self.captures_commands() { Ok(()) } else { self.not_revertible(what) }
    }

    /// As [`Self::run`], for a program whose effects nobody knows. It is traced if the state asks for that.
    pub fn run_captured(&self, command: &Command) -> Result<Output> {
        let Some(tracing) = self.tracing().filter(|_| self.traces_commands()) else { return self.run(command) };
        let is_announced = std::mem::take(&mut self.capturing.borrow_mut().is_announced);
        let mut collector = Collector::for_command(*self, tracing, is_announced);
        let output = collector.run(command);
        collector.finish();
        output
    }

    fn warn_of_capture(&self, warning: String) {
        self.capturing.borrow_mut().warnings.push(warning);
    }
}

impl Capture {
    /// Refuses a tree that cannot be saved.
    pub fn check_tree(host: &Host, path: &Path) -> Result<()> {
        let journal = host.journal().map(|journal| journal.folder().to_owned());
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let fault = match () {
            () if !path.is_absolute() => "is not an absolute path",
            () if path.to_string_lossy().contains(['*', '?', '\0']) && !path.exists() => "is a pattern, and not a path",
            () if NEVER_SAVED[..3].iter().any(|kernel| real.starts_with(kernel)) => "holds no ordinary files",
            () if journal.is_some_and(|journal| journal.starts_with(&real) || real.starts_with(journal)) => {
                "overlaps the journal"
            }
            () => return Ok(()),
        };
        Err(Error::Refused(format!("'{}' {fault}", path.display())))
    }
}
