//! Undoing a transaction.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::change::{carry_out, wait_until_idle};
use super::{Change, Kind, Manager, Mark, Options, Package, Status, Target, Transaction};
use crate::files::{Attributes, Content};
use crate::undo::{Reverted, Reverting, Undo};
use crate::{Error, Host, IoContext, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct Transacted {
    manager: Kind,
    /// As planned, until the transaction has ended.
    changes: Vec<Change>,
    /// The changed packages that were there only as dependencies.
    automatic: BTreeSet<String>,
    /// The packages whose own scripts may have deleted data.
    purged_by_script: Vec<String>,
    /// Edited configuration files, which the package itself cannot bring back.
    configuration: Vec<SavedFile>,
}

#[derive(Serialize, Deserialize)]
struct SavedFile {
    package: String,
    path: PathBuf,
    content: Vec<u8>,
    mode: u32,
    uid: u32,
    gid: u32,
}

impl Transacted {
    pub(super) fn before(host: &Host, manager: &dyn Manager, changes: Vec<Change>, options: &Options) -> Result<Self> {
        let (automatic, purged_by_script, configuration) = Default::default();
        let mut record = Self { manager: manager.kind(), changes, automatic, purged_by_script, configuration };
        let known: Vec<_> = record.changes.iter().filter(|change| change.old.status != Status::Absent).collect();
        if !known.is_empty() {
            record.automatic = manager.automatic(host)?;
            record.automatic.retain(|name| known.iter().any(|change| change.name == *name));
        }
        for Change { name, new, .. } in known {
            if new.status == Status::Absent && manager.purge_runs_script(name)? {
                record.purged_by_script.push(name.clone());
            }
            if new.status == Status::Absent || options.new_configuration {
                for path in manager.edited_configuration(host, name)? {
                    record.configuration.push(SavedFile::read(name, path)?);
                }
            }
        }
        Ok(record)
    }

    /// A change that was not in the plan may be someone else's, and is not taken on.
    pub(super) fn after(&mut self, actual: &[Change]) {
        let planned: BTreeSet<_> = self.changes.iter().map(|change| change.name.clone()).collect();
        self.changes = actual.iter().filter(|change| planned.contains(&change.name)).cloned().collect();
    }
}

impl Undo for Transacted {
    const KIND: &'static str = "packages";

    fn subject(&self) -> String {
        format!("packages {}", names(&self.changes.iter().collect::<Vec<_>>()).join(", "))
    }

    fn revert(&self, reverting: &Reverting) -> Result<Reverted> {
        // The transaction was seen to end without touching a package, so there is nothing to recover from either.
        if self.changes.is_empty() {
            return Ok(Reverted::Already);
        }
        let manager = self.manager.manager();
        if !reverting.test {
            // The package manager of a job that was killed may still be at work.
            wait_until_idle(manager, &options())?;
            if let Some(recovery) = manager.recovery_command().filter(|_| !reverting.finished || reverting.resumed) {
                carry_out(reverting, manager, recovery, &options())?;
            }
        }
        let database = manager.database(reverting)?;
        let mut pending = Vec::new();
        for change @ Change { name, old, new } in &self.changes {
            let now = database.get(name);
            let was_cut_short = now.status == Status::Broken && (!reverting.finished || reverting.resumed);
            if is_same(now, old) || old.status == Status::Broken {
                continue;
            }
            if !is_same(now, new) && !was_cut_short && !reverting.force {
                let why = format!("package {name} is {}, and the run left it {}", shown(now), shown(new));
                return Ok(Reverted::Conflict(why));
            }
            pending.push(change);
        }
        let mut restoring = Restoring { record: self, manager, reverting, done: Vec::new(), lost: Vec::new() };
        match restoring.restore(pending) {
            Err(Error::Refused(why)) => Ok(Reverted::Conflict([restoring.done, vec![why]].concat().join("; "))),
            result => result.map(|()| restoring.verdict()),
        }
    }
}

fn is_same(left: &Package, right: &Package) -> bool {
    left.installed() == right.installed() && (left.status == Status::Broken) == (right.status == Status::Broken)
}

fn shown(package: &Package) -> String {
    match package.status {
        Status::Installed => format!("at {}", package.versions.join(",")),
        Status::Broken => "half installed".into(),
        Status::Absent | Status::ConfigurationOnly => "absent".into(),
    }
}

fn names<'a>(changes: &[&'a Change]) -> Vec<&'a str> {
    changes.iter().map(|change| change.name.as_str()).collect()
}

struct Restoring<'a> {
    record: &'a Transacted,
    manager: &'static dyn Manager,
    reverting: &'a Reverting<'a>,
    done: Vec<String>,
    /// What cannot be put back.
    lost: Vec<String>,
}

impl Restoring<'_> {
    /// Earlier versions come back first, since the later ones may need what is about to be removed.
    fn restore(&mut self, pending: Vec<&Change>) -> Result<()> {
        let only_added =
            |change: &&Change| change.old.installed().iter().all(|old| change.new.installed().contains(old));
        let (added, replaced): (Vec<_>, Vec<_>) = pending.iter().copied().partition(only_added);
        self.bring_back(&replaced, &names(&pending))?;
        let could_not_bring_back = !self.lost.is_empty();
        match self.take_away(&added, &names(if self.reverting.test { &pending } else { &added })) {
            Err(Error::Refused(_)) if could_not_bring_back => {
                self.lost.push(format!("{}, which other packages still need", names(&added).join(", ")));
            }
            result => result?,
        }
        for file in &self.record.configuration {
            self.done.extend(file.restore(self.reverting, self.manager)?);
        }
        let purged = self.record.purged_by_script.iter();
        let purged = purged.filter(|name| self.record.changes.iter().any(|change| change.name == **name));
        self.lost.extend(purged.map(|name| format!("any data that the purge script of {name} deleted")));
        Ok(())
    }

    fn bring_back(&mut self, changes: &[&Change], may_touch: &[&str]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let offers = self.manager.available(self.reverting, &names(changes), &Options::default())?;
        let (mut targets, mut found) = (Vec::new(), Vec::new());
        for Change { name, old, .. } in changes {
            for version in old.installed() {
                let is_offered = offers.get(name).is_some_and(|offer| offer.versions.contains(version));
                let offered = is_offered.then(|| Target::Version(name.clone(), version.clone()));
                match offered.or_else(|| self.manager.cached_file(name, version).map(Target::File)) {
                    Some(target) => {
                        targets.push(target);
                        found.push((name.as_str(), format!("{name} {version}")));
                    }
                    None => self.lost.push(format!("{name} {version}, which no repository offers any more")),
                }
            }
        }
        let (names, shown): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        if self.carry_out(Transaction::Install(targets), may_touch)? {
            self.done.push(format!("Restored {}", shown.join(", ")));
        }
        let automatic: Vec<_> = names.into_iter().filter(|name| self.record.automatic.contains(*name)).collect();
        if !automatic.is_empty() && !self.reverting.test {
            carry_out(
                self.reverting,
                self.manager,
                self.manager.mark_command(Mark::Automatic, &automatic),
                &options(),
            )?;
        }
        Ok(())
    }

    fn take_away(&mut self, changes: &[&Change], may_touch: &[&str]) -> Result<()> {
        let (mut targets, mut purgeable, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for Change { name, old, new } in changes {
            if !old.installed().is_empty() {
                let added = new.installed().iter().filter(|version| !old.versions.contains(version));
                targets.extend(added.map(|version| Target::Version(name.clone(), version.clone())));
                continue;
            }
            targets.push(Target::Name(name.clone()));
            if self.manager.kind() == Kind::Apt && old.status == Status::Absent {
                let is_precious = self.manager.purge_runs_script(name)?
                    || !self.manager.edited_configuration(self.reverting, name)?.is_empty();
                if is_precious { &mut kept } else { &mut purgeable }.push(name.clone());
            }
        }
        if self.carry_out(Transaction::Remove(targets), may_touch)? {
            self.done.push(format!("Removed {}", names(changes).join(", ")));
        }
        let database = self.manager.database(self.reverting)?;
        purgeable.retain(|name| database.get(name).status == Status::ConfigurationOnly);
        self.carry_out(Transaction::Purge(purgeable.into_iter().map(Target::Name).collect()), may_touch)?;
        if !kept.is_empty() {
            self.done.push(format!("Kept the configuration and data of {}, which pkg.purged deletes", kept.join(", ")));
        }
        Ok(())
    }

    /// Refuses a transaction that would change any other package. Returns whether it had any target.
    fn carry_out(&self, transaction: Transaction, may_touch: &[&str]) -> Result<bool> {
        if transaction.targets().is_empty() {
            return Ok(false);
        }
        let plan = self.manager.simulate(self.reverting, &transaction, &options())?;
        // apt also finishes configuring any package that was left half-way.
        let is_foreign = |change: &&Change| {
            !may_touch.contains(&change.name.as_str())
                && (change.old.status != Status::Broken || change.new.status != Status::Installed)
        };
        let others: Vec<_> = plan.iter().filter(is_foreign).collect();
        // A preview has not put the earlier versions back, so it cannot know what depends on what.
        if !others.is_empty() && (!self.reverting.test || self.done.is_empty()) {
            return Err(Error::Refused(format!("undoing it would also change {}", names(&others).join(", "))));
        }
        if !self.reverting.test && !plan.is_empty() {
            let command = self.manager.transaction_command(&transaction, &options());
            carry_out(self.reverting, self.manager, command, &options())?;
        }
        Ok(true)
    }

    fn verdict(self) -> Reverted {
        let (done, lost) = (self.done.join(". "), self.lost.join("; "));
        match (done.is_empty(), lost.is_empty()) {
            (true, true) => Reverted::Already,
            (true, false) => Reverted::NotRevertible(lost),
            (false, true) => Reverted::restored(done),
            (false, false) => Reverted::restored(format!("{done}; not revertible: {lost}")),
        }
    }
}

fn options() -> Options {
    Options { exact: true, recommends: Some(false), ..Options::default() }
}

impl SavedFile {
    fn read(package: &str, path: PathBuf) -> Result<Self> {
        let (info, content) = (fs::metadata(&path).on("read", &path)?, fs::read(&path).on("read", &path)?);
        let (mode, uid, gid) = (info.mode() & 0o7777, info.uid(), info.gid());
        Ok(Self { package: package.to_owned(), path, content, mode, uid, gid })
    }

    /// Only over the file as the package ships it, or where there is none.
    fn restore(&self, reverting: &Reverting, manager: &dyn Manager) -> Result<Option<String>> {
        let (path, writer) = (&self.path, reverting.writer()?);
        match reverting.read_if_present(path)? {
            Some(now) if now == self.content => return Ok(None),
            Some(now) if self.is_someone_elses(reverting, manager)? => {
                if !reverting.force {
                    return Err(Error::Refused(format!("{} has been written since", path.display())));
                }
                reverting.keep(&self.package, &now)?;
            }
            _ => {}
        }
        if !reverting.test {
            let attributes = Attributes { mode: Some(self.mode), uid: Some(self.uid), gid: Some(self.gid) };
            writer.make_parents(path, Attributes::default())?;
            writer.write(path, Content::Bytes(&self.content), attributes)?;
            let rpm_copy = path.with_added_extension("rpmsave");
            if reverting.read_if_present(&rpm_copy)?.as_ref() == Some(&self.content) {
                fs::remove_file(&rpm_copy).on("remove", &rpm_copy)?;
            }
        }
        Ok(Some(format!("Restored {}", path.display())))
    }

    fn is_someone_elses(&self, host: &Host, manager: &dyn Manager) -> Result<bool> {
        Ok(manager.database(host)?.get(&self.package).installed().is_empty()
            || manager.edited_configuration(host, &self.package)?.contains(&self.path))
    }
}
