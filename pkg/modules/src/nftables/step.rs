//! What the states share: each finds one action on one table.

use std::path::PathBuf;

use zester_state::Mode;
use zester_state::prelude::*;

use super::listing::Chain;
use super::saving;
use super::table::{Protocol, Table, Word, is_yet_to_come};
use super::undo::Action;

#[derive(Params)]
pub struct Within {
    /// The table.
    #[param(default = "filter")]
    pub table: Word,
    /// The table's family.
    #[param(default = Protocol::V4)]
    pub family: Protocol,
}

impl Within {
    pub fn table(&self) -> Table {
        Table::new(&self.table, self.family)
    }

    pub fn chain(&self, cx: &Context, name: &Word) -> Result<Option<Chain>> {
        if is_yet_to_come(cx) { Ok(None) } else { Ok(self.table().chain(&cx.host, &name.0)?) }
    }

    /// Only a preview goes on without it, since an earlier state may make it.
    pub fn needed_chain(&self, cx: &Context, name: &Word) -> Result<Option<Chain>> {
        let Self { table, family } = self;
        match self.chain(cx, name)? {
            None if cx.mode() == Mode::Apply => {
                fail!("Chain {name} in table {table} in family {family} does not exist")
            }
            found => Ok(found),
        }
    }
}

pub fn table_exists(cx: &Context, table: &Table) -> Result<bool> {
    Ok(!is_yet_to_come(cx) && table.exists(&cx.host)?)
}

#[derive(Params)]
pub struct Saving {
    /// After a change, write all tables to `/etc/nftables`, or if that is a directory to `salt-all-in-one.nft` in it.
    #[param(default)]
    pub save: bool,
    /// Another file for `save`.
    save_filename: Option<PathBuf>,
}

impl Saving {
    pub fn file(&self) -> Option<PathBuf> {
        self.save.then(|| saving::file(self.save_filename.as_deref()))
    }
}

pub struct Step {
    pub table: Table,
    pub action: Action,
    pub file: Option<PathBuf>,
    pub done: Report,
}

impl Step {
    pub fn new(name: impl ToString, table: Table, action: Action, done: String) -> Self {
        Self { table, action, file: None, done: Report::new(done, dict! { "locale" => name.to_string() }) }
    }

    pub fn proposed(self, preview: String) -> Result<Check<Self>> {
        let file = self.file.clone().map(Effect::Entry);
        Ok(Check::differs(self, preview, Dict::new()).foreseeing(file))
    }

    pub fn perform(self, host: Writer) -> Result<Report> {
        self.action.perform(host, &self.table)?;
        let saved = self.file.map(|file| saving::save(host, &file)).transpose();
        saved.map_err(|error| error.with_changes(self.done.changes.clone())).map(|_| self.done)
    }
}

/// Implements `State` for a type that finds a [`Step`] by its method `step`.
macro_rules! stepping {
    ($($state:ty),+) => {$(
        impl State for $state {
            type Change = Step;

            fn check(&self, cx: &Context) -> Result<Check<Step>> {
                self.step(cx)
            }

            fn apply(&self, step: Step, _: &Context, host: Writer) -> Result<Report> {
                step.perform(host)
            }
        }
    )+};
}

pub(super) use stepping;
