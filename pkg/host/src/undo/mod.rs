//! Recording changes and undoing them.
//!
//! A kind of change is a type that implements [`Undo`], and that its family lists as a [`Kind`]. Code that makes such a
//! change wraps it in [`Writer::journalled`](crate::Writer::journalled).

mod dependence;
mod history;
mod holder;
mod inspect;
mod kinds;
mod record;
mod recorder;
mod recovery;
mod request;
mod revert;
pub(crate) mod session;
mod setting;
mod touched;

use std::cell::RefCell;
use std::ops::Deref;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use zester_journal::{Confirmation, Duty, Gone, Journal, Moment, Retention, Run, Unconfirmed};

pub use dependence::Dependence;
pub use history::{History, Status};
pub use inspect::{Standing, StepAccount, Topic};
pub use kinds::{Kind, Kinds, kind};
pub use record::{Label, Reverter, Tally};
pub(crate) use recorder::Recorder;
pub use recorder::refuse_while_awaited;
pub use request::{RunRequest, new_run_id, now};
pub use revert::{Revert, RevertOptions, StepChanges, Undone};
pub use setting::{Changed, Setting};
pub use touched::{Part, Sort, Touched};

use crate::files::Pretended;
use crate::{Error, Host, Result, Writer};

/// What was found and what was done: enough to undo one change without the state that asked for it.
///
/// Later releases read these records, so add fields with `#[serde(default)]` and never rename one.
pub trait Undo: Serialize + DeserializeOwned {
    /// Names the type in the journal.
    const KIND: &'static str;
    /// Reverted after all other kinds, in the run's own order, and only once a change that its step watched has been
    /// undone. This is for restarting a service.
    const LAST: bool = false;

    /// What was changed, such as "user ana". A preview relies on it to tell that two records are about one thing.
    fn subject(&self) -> String;

    /// The things that it changed, for the host's history and to tell whether a later run has built on it. A change
    /// that turned out to do nothing has none.
    fn touched(&self) -> Vec<Touched> {
        vec![Sort::Setting.whole(self.subject(), "changed")]
    }

    /// From what the change found to what it left, without secrets.
    fn forward_diff(&self, _run: &Run) -> Option<String> {
        None
    }

    /// Compares the host with the record, and puts back what was found unless `reverting.test` is set.
    ///
    /// The change may not have started, or have stopped half-way, and so may an earlier call of this method.
    fn revert(&self, reverting: &Reverting) -> Result<Reverted>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reverted {
    /// The description is in the past tense, in a preview too: "Removed user ana". `stays` has what is not revertible.
    Restored { description: String, diff: Option<String>, stays: Vec<String> },
    /// The host is already as it was found.
    Already,
    /// Someone has changed it since, and it was left alone. The text says what differs.
    Conflict(String),
    /// The text says what stays.
    NotRevertible(String),
    /// Not revertible, and nothing was touched. A later revert with `force` undoes what it can.
    NeedsForce(String),
}

impl Reverted {
    pub fn restored(description: impl Into<String>) -> Self {
        Self::Restored { description: description.into(), diff: None, stays: Vec::new() }
    }

    /// Of a change with several parts: a line for each that was undone, and each that stays.
    pub fn in_part(done: Vec<String>, stays: Vec<String>) -> Self {
        match (done.is_empty(), stays.is_empty()) {
            (true, true) => Self::Already,
            (true, false) => Self::NotRevertible(stays.join("; ")),
            (false, _) => Self::Restored { description: done.join("\n"), diff: None, stays },
        }
    }
}

/// The circumstances of one [`Undo::revert`]. It dereferences to the host.
pub struct Reverting<'a> {
    pub host: &'a Host,
    /// Change nothing, and answer as if it had been done.
    pub test: bool,
    /// Overwrite later edits, after saving them with [`Self::keep`].
    pub force: bool,
    /// The change was seen to succeed. If not, it failed or the run was killed, and any part of it may have happened.
    pub finished: bool,
    /// An earlier revert stopped inside this record, so any part of it may be undone already.
    pub resumed: bool,
    /// The run has no end, and any records after this one were not synced, so more may have been lost.
    pub(crate) is_last_synced: bool,
    pub(crate) run: &'a Run,
    pub(crate) pretended: &'a RefCell<Pretended>,
}

impl Reverting<'_> {
    /// Nothing that it changes is journalled. A preview has none.
    pub fn writer(&self) -> Result<Writer<'_>> {
        if self.test {
            Err(Error::Refused("the preview of a revert changes nothing".into()))
        } else {
            Ok(self.host.writer())
        }
    }
}

impl Deref for Reverting<'_> {
    type Target = Host;

    fn deref(&self) -> &Host {
        self.host
    }
}

/// A change with no undo.
#[derive(Serialize, Deserialize)]
struct Irreversible {
    what: String,
}

impl Undo for Irreversible {
    const KIND: &'static str = "irreversible";

    fn subject(&self) -> String {
        self.what.clone()
    }

    fn touched(&self) -> Vec<Touched> {
        vec![Sort::Other.whole(&self.what, "not revertible")]
    }

    fn revert(&self, _: &Reverting) -> Result<Reverted> {
        Ok(Reverted::NotRevertible(self.what.clone()))
    }
}
