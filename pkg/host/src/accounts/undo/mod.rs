//! The undo record of a change to accounts: the lines of the account files that it could touch, before and after.
//!
//! Reverting edits those lines under the system's lock, as `vipw` does. The tools could not put back a record's place
//! in its file, its subordinate ids or a group's administrators.

mod hazards;
mod restore;
mod scope;
mod sheet;
mod touch;
mod touched;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::undo::{Kind, Reverted, Reverting, Run, Touched, Undo, kind};
use sheet::File;
pub(crate) use sheet::Sheets;
use touch::Touch;

/// What the changes to users and groups record.
pub const UNDO: &[Kind] = &[kind::<Accounts>()];

#[derive(Serialize, Deserialize)]
pub(crate) struct Accounts {
    /// Such as "user ana".
    subject: String,
    touches: Vec<Touch>,
    /// From where, and to where.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved_home: Option<(PathBuf, PathBuf)>,
}

impl Accounts {
    pub(super) fn with_records_as_found(mut self) -> Result<Self> {
        let mut sheets = Sheets::default();
        for touch in &mut self.touches {
            touch.note_before(&mut sheets)?;
        }
        Ok(self)
    }

    /// Notes what the tools left. If a file cannot be read, the record stays as it would be after a crash.
    pub(super) fn observe(&mut self) {
        let mut sheets = Sheets::default();
        for touch in &mut self.touches {
            sheets.get(touch.file).iter().for_each(|sheet| touch.note_after(sheet));
        }
        self.touches.retain(|touch| !touch.is_nothing());
        self.moved_home.take_if(|(_, to)| to.symlink_metadata().is_err());
    }

    /// The tool changed nothing, so whatever is there now is someone else's.
    pub(super) fn disown(&mut self) {
        (self.touches, self.moved_home) = (Vec::new(), None);
    }
}

impl Undo for Accounts {
    const KIND: &'static str = "accounts";

    fn subject(&self) -> String {
        self.subject.clone()
    }

    fn touched(&self) -> Vec<Touched> {
        self.things()
    }

    fn forward_diff(&self, _: &Run) -> Option<String> {
        Some(self.diff())
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        restore::run(self, reverting)
    }
}

/// A user's comment field byte for byte, since it need not be UTF-8.
pub(super) fn stored_gecos(user: &str) -> Result<Vec<u8>> {
    let lines = Sheets::default().get(File::Passwd)?.lines_of(user);
    Ok(lines.first().map(|line| line.field(sheet::GECOS).to_vec()).unwrap_or_default())
}
