//! The journalled changes to packages.

use serde::{Deserialize, Serialize};

use super::{Change, Kind, Manager, Mark, Options, Transacted, Transaction, despite_locks, patiently};
use crate::process::Command;
use crate::undo::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{Error, Host, Result, Writer};

/// What a transaction did. One that failed may still have changed packages.
pub struct Outcome {
    pub changes: Vec<Change>,
    pub failure: Option<Error>,
}

impl Writer<'_> {
    /// An error means that nothing was changed.
    pub fn transact(&self, transaction: &Transaction, options: &Options) -> Result<Outcome> {
        let manager = self.package_manager()?;
        // A plan made while someone else is at work would take their changes for ours.
        wait_until_idle(manager, options)?;
        let plan = manager.simulate(self, transaction, options)?;
        let before = manager.database(self)?;
        let mut outcome = Outcome { changes: Vec::new(), failure: None };
        if plan.is_empty() {
            return Ok(outcome);
        }
        let record = Transacted::before(*self, manager, transaction, plan, options)?;
        let mut started = false;
        let result = self.journalled(record, |record| {
            started = true;
            let result = self.carry_out_recorded(record, manager.transaction_command(transaction, options), options);
            outcome.changes = before.changes_to(&*manager.database(self)?);
            record.after(self, &outcome.changes);
            result
        });
        match result {
            Err(error) if !started => Err(error),
            result => Ok(Outcome { failure: result.err(), ..outcome }),
        }
    }

    /// Keeps a package at its version, or lets it go again.
    pub fn set_held(&self, name: &str, held: bool, options: &Options) -> Result<()> {
        let manager = self.package_manager()?;
        let record = Held { manager: manager.kind(), name: name.to_owned(), was_held: !held };
        self.journalled(record, |_| set_held(self, manager, name, held, options))
    }
}

pub(super) fn wait_until_idle(manager: &dyn Manager, options: &Options) -> Result<()> {
    despite_locks(options, || Ok((!manager.is_busy()).then_some(())))
}

pub(super) fn carry_out(host: &Host, manager: &dyn Manager, command: Command, options: &Options) -> Result<()> {
    let command = crate::services::outside_our_unit(command);
    manager.checked(patiently(manager, options, || host.writer().run(&command))?).map(drop)
}

fn set_held(host: &Host, manager: &dyn Manager, name: &str, held: bool, options: &Options) -> Result<()> {
    carry_out(host, manager, manager.mark_command(if held { Mark::Hold } else { Mark::Unhold }, &[name]), options)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Held {
    manager: Kind,
    name: String,
    was_held: bool,
}

impl Undo for Held {
    const KIND: &'static str = "package_hold";

    fn subject(&self) -> String {
        format!("the hold on package {}", self.name)
    }

    fn touched(&self) -> Vec<Touched> {
        vec![Sort::Package.aspect(&self.name, "hold", if self.was_held { "no longer held" } else { "held" })]
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        let Self { manager, name, was_held } = self;
        if manager.manager().held(reverting)?.contains(name) == *was_held {
            return Ok(Reverted::Already);
        }
        if !reverting.test {
            set_held(reverting, manager.manager(), name, *was_held, &Options::default())?;
        }
        Ok(Reverted::restored(format!("{} package {name}", if *was_held { "Held" } else { "Stopped holding" })))
    }
}
