//! The kinds of undo record that a program reads. Each family brings its own.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::record::{Intent, Record};
use super::{Reverted, Reverting, Run, Sort, Touched, Undo};
use crate::{Error, Host, Result};

/// What the primitives that every family uses record.
const BUILT_IN: &[Kind] = &[
    kind::<super::Irreversible>(),
    kind::<crate::files::Files>(),
    kind::<crate::files::CreatedTree>(),
    kind::<crate::files::Captured>(),
];

/// An [`Undo`] under its name. A kind stays for as long as a journal may hold it.
#[derive(Clone, Copy)]
pub struct Kind {
    name: &'static str,
    decode: fn(&RawValue) -> serde_json::Result<Box<dyn Decoded>>,
}

pub const fn kind<U: Undo + 'static>() -> Kind {
    Kind { name: U::KIND, decode: |record| Ok(Box::new(serde_json::from_str::<U>(record.get())?)) }
}

/// An [`Undo`] of any kind.
pub(super) trait Decoded {
    fn describe(&self) -> String;
    fn touches(&self) -> Vec<Touched>;
    fn diff(&self, run: &Run) -> Option<String>;
    fn undo(&self, reverting: &Reverting) -> Result<Reverted>;
}

impl<U: Undo> Decoded for U {
    fn describe(&self) -> String {
        self.subject()
    }

    fn touches(&self) -> Vec<Touched> {
        self.touched()
    }

    fn diff(&self, run: &Run) -> Option<String> {
        self.forward_diff(run)
    }

    fn undo(&self, reverting: &Reverting) -> Result<Reverted> {
        self.revert(reverting)
    }
}

/// The built-in kinds, and those that were collected into it.
#[derive(Clone, Default)]
pub struct Kinds(Arc<[Kind]>);

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().collect())
    }
}

impl Host {
    pub(super) fn undo_kinds(&self) -> Kinds {
        self.recorder.borrow().kinds.clone()
    }
}

impl Kinds {
    /// A record that cannot be read is shown as that.
    pub(super) fn touched(&self, intent: &Intent) -> Vec<Touched> {
        let unknown = |error: Error| vec![Sort::Other.whole(&intent.kind, error.to_string())];
        self.decode(&intent.kind, &intent.undo).map_or_else(unknown, |undo| undo.touches())
    }

    fn all(&self) -> impl Iterator<Item = &Kind> {
        BUILT_IN.iter().chain(&*self.0)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.all().map(|kind| kind.name)
    }

    pub(super) fn decode(&self, name: &str, record: &RawValue) -> Result<Box<dyn Decoded>> {
        let unknown = || Error::Refused(format!("this release cannot undo a change of the kind `{name}`"));
        let kind = self.all().find(|kind| kind.name == name).ok_or_else(unknown)?;
        // The decoder's message may quote the record, which may hold a secret.
        (kind.decode)(record).map_err(|_| Error::Refused(format!("a record of the kind `{name}` cannot be read")))
    }

    /// Decodes every undo record of a run, and gives the kind of each.
    pub fn found_in(&self, run: &Run) -> Result<Vec<String>> {
        let mut kinds = Vec::<String>::new();
        for record in run.records()? {
            match record {
                Record::Intent(intent) => {
                    self.decode(&intent.kind, &intent.undo)?;
                    kinds.push(intent.kind);
                }
                Record::Outcome { change, undo: Some(undo), .. } => {
                    self.decode(kinds.get(change).map_or("", String::as_str), &undo)?;
                }
                _ => {}
            }
        }
        Ok(kinds)
    }
}
