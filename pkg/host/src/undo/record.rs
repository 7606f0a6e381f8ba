//! The lines of a run's log. This is format 1 of the journal.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use zester_value::secret::Audience;

use crate::files::Announcement;

/// An undo record stays as text until it is needed, since that of a large tree takes many times the memory as values.
pub(crate) type Encoded = Box<RawValue>;

/// Changes are numbered from 0 in the order of their `Intent` records.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Begin {
        time: String,
        request: String,
        #[serde(default)]
        by: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        published: bool,
    },
    /// The step that the following changes belong to.
    Step(Label),
    /// Durable before the change starts, unless it is `covered`.
    Intent(Intent),
    /// What a change has learnt on its way. Until an outcome replaces its undo, that is read with a list of `parts`.
    Part {
        change: usize,
        part: Encoded,
    },
    /// The change has ended. `undo` replaces the intent's, if the change learnt more.
    Outcome {
        change: usize,
        finished: bool,
        undo: Option<Encoded>,
    },
    End(Tally),
    /// Durable before a revert touches the change. A revert's first says whose it is.
    Undoing {
        change: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<Reverter>,
    },
    /// The change needs nothing more. `restored` says that the host was changed to get there.
    Undone {
        change: usize,
        restored: bool,
        /// Some of it could not be undone.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        stays: bool,
    },
    /// The revert found a conflict and touched nothing.
    Left {
        change: usize,
    },
    RevertEnd,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Intent {
    pub kind: String,
    /// The change that was under way when this one was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub last: bool,
    /// The last synced record vouches for the change, so this one was not synced first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub covered: bool,
    /// The changes that this record vouches for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ahead: Option<Announcement>,
    pub undo: Encoded,
}

/// Who asked for a revert, and when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reverter {
    pub name: String,
    pub time: String,
}

/// The step that makes a change, for revert's report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    /// The step's position in its plan.
    pub number: usize,
    /// `module.function`.
    pub function: String,
    pub id: String,
    pub name: String,
    pub sls: Option<String>,
    /// The numbers of the steps whose changes this one reacts to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub watched: Vec<usize>,
    /// Revert shows no name, value or diff.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// Revert shows no diff.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hide_diff: bool,
    /// `revert: false`: nothing is saved, and the step is reported as not revertible.
    #[serde(skip)]
    pub unrecorded: bool,
}

impl Label {
    pub(crate) fn masked(self) -> Self {
        let [id, name] = [&self.id, &self.name].map(|text| Audience::Record.mask(text).into_owned());
        Self { id, name, ..self }
    }
}

/// How many of a run's steps changed something, and how many failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub changed: usize,
    pub failed: usize,
    /// A signal stopped the run before its last step.
    pub interrupted: bool,
}
