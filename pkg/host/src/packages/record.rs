//! The undo record of a transaction.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::restore::{SavedFile, names, shown};
use super::surroundings::Surroundings;
use super::{Change, Kind, Manager, Options, Status, Target, Transaction};
use crate::files::Captured;
use crate::undo::{Reverted, Reverting, Sort, Touched, Undo};
use crate::{Host, Result, Writer};

#[derive(Serialize, Deserialize)]
pub(crate) struct Transacted {
    pub(super) manager: Kind,
    /// As planned, until the transaction has ended.
    pub(super) changes: Vec<Change>,
    /// The changed or named packages that were there only as dependencies.
    pub(super) automatic: BTreeSet<String>,
    /// The packages whose own scripts may have deleted data.
    pub(super) purged_by_script: Vec<String>,
    /// Edited configuration files, in the records that have no `surroundings`.
    pub(super) configuration: Vec<SavedFile>,
    #[serde(default)]
    pub(super) surroundings: Surroundings,
    /// What the packages' scripts did to other files, if the transaction was traced.
    #[serde(flatten)]
    pub(super) scripts: Captured,
}

impl Transacted {
    pub(super) fn before(
        host: Writer,
        manager: &dyn Manager,
        transaction: &Transaction,
        changes: Vec<Change>,
        options: &Options,
    ) -> Result<Self> {
        let (automatic, purged_by_script, configuration, surroundings, scripts) = Default::default();
        let mut record = Self {
            manager: manager.kind(),
            changes,
            automatic,
            purged_by_script,
            configuration,
            surroundings,
            scripts,
        };
        if !host.is_recording() {
            return Ok(record);
        }
        let database = manager.database(&host)?;
        // Naming a package makes it one that is wanted for its own sake, even if it is there already.
        let named = transaction.targets().iter().filter_map(|target| match target {
            Target::Name(name) | Target::Version(name, _) => Some(database.normalize(name)),
            Target::File(_) => None,
        });
        let all = record.changes.iter().map(|change| change.name.as_str()).chain(named);
        let known: BTreeSet<_> = all.filter(|name| database.get(name).status != Status::Absent).collect();
        if !known.is_empty() {
            record.automatic = manager.automatic(&host)?;
            record.automatic.retain(|name| known.contains(&**name));
        }
        for Change { name, old, new } in &record.changes {
            if old.status != Status::Absent && new.status == Status::Absent && manager.purge_runs_script(name)? {
                record.purged_by_script.push(name.clone());
            }
        }
        record.surroundings = Surroundings::before(host, record.manager, transaction, &record.changes, options)?;
        Ok(record)
    }

    /// A change that was not in the plan may be someone else's, and is not taken on.
    pub(super) fn after(&mut self, host: &Host, actual: &[Change]) {
        let planned: BTreeSet<_> = self.changes.iter().map(|change| change.name.clone()).collect();
        self.changes = actual.iter().filter(|change| planned.contains(&change.name)).cloned().collect();
        self.surroundings.observe(host, self.manager);
    }
}

impl Undo for Transacted {
    const KIND: &'static str = "packages";

    fn subject(&self) -> String {
        format!("packages {}", names(&self.changes.iter().collect::<Vec<_>>()).join(", "))
    }

    fn touched(&self) -> Vec<Touched> {
        let package = |Change { name, old, new }: &Change| {
            Sort::Package.whole(name, format!("was {}, left {}", shown(old), shown(new)))
        };
        let file = |path: &std::path::Path| Sort::Path.whole(path.display(), "replaced or removed by a package");
        self.changes
            .iter()
            .map(package)
            .chain(self.surroundings.files.replaced().map(file))
            .chain(self.scripts.touched())
            .collect()
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        super::restore::run(self, reverting)
    }
}
