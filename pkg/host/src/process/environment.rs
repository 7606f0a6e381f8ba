//! Our environment, with what `environ.setenv` has changed in it.
//!
//! The process's own table is never written, which would be unsound beside other threads. The changes lie over it, and
//! every program that we start gets them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::files::{Attributes, Content};
use crate::{Error, Host, Result, Writer};

/// A variable without a value is unset.
pub type Changes = BTreeMap<String, Option<String>>;

const FORMAT: u32 = 1;

static CHANGES: Mutex<Changes> = Mutex::new(Changes::new());

fn lock() -> MutexGuard<'static, Changes> {
    CHANGES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn changes() -> Changes {
    lock().clone()
}

/// `None` also for a value that is not text.
pub fn variable(name: &str) -> Option<String> {
    lock().get(name).cloned().unwrap_or_else(|| std::env::var(name).ok())
}

pub fn variables() -> BTreeMap<String, String> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    let inherited = std::env::vars_os().map(|(name, value)| (text(name), Some(text(value))));
    let all: Changes = inherited.chain(changes()).collect();
    all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The changes that a minion's later jobs start with.
#[derive(Serialize, Deserialize)]
struct HandedDown {
    format: u32,
    variables: Changes,
}

fn handed_down(host: &Host, file: &Path) -> Result<Changes> {
    let Some(bytes) = host.read_if_present(file)? else { return Ok(Changes::new()) };
    let stored = serde_json::from_slice::<HandedDown>(&bytes).ok().filter(|stored| stored.format == FORMAT);
    let unreadable = || Error::Refused(format!("{} cannot be read. Restart the minion", file.display()));
    Ok(stored.ok_or_else(unreadable)?.variables)
}

/// Takes on what an earlier job has handed down in this file.
pub fn inherit(file: &Path) -> Result<()> {
    let inherited = handed_down(&Host::default(), file)?;
    lock().extend(inherited);
    Ok(())
}

impl Writer<'_> {
    /// For the rest of this process, so there is nothing to undo.
    pub fn set_variables(&self, changes: &Changes) {
        lock().extend(changes.clone());
        self.forget_cached();
    }

    /// Adds to what later jobs [inherit].
    pub fn hand_down_variables(&self, file: &Path, changes: &Changes) -> Result<()> {
        let mut variables = handed_down(self, file)?;
        variables.extend(changes.clone());
        let stored = serde_json::to_vec(&HandedDown { format: FORMAT, variables });
        let stored = stored.map_err(|error| Error::Refused(error.to_string()))?;
        self.hide_diffs();
        self.write(file, Content::Bytes(&stored), Attributes { mode: Some(0o600), ..Attributes::default() })
    }
}
