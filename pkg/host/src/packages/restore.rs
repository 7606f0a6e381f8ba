//! Undoing a transaction.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::change::{carry_out, wait_until_idle};
use super::{Change, Kind, Manager, Mark, Options, Package, Status, Target, Transacted, Transaction};
use crate::files::{Attributes, Content, Plan};
use crate::undo::{Reverted, Reverting};
use crate::{Error, Host, IoContext, Result};

/// How the first release saved an edited configuration file.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedFile {
    package: String,
    path: PathBuf,
    content: Vec<u8>,
    mode: u32,
    uid: u32,
    gid: u32,
}

pub(super) fn run(record: &Transacted, reverting: &Reverting) -> Result<Reverted> {
    // The transaction was seen to end without touching a package, so there is nothing to recover from either.
    if record.changes.is_empty() {
        return Ok(Reverted::Already);
    }
    let (manager, was_cut_short) = (record.manager.manager(), !reverting.finished || reverting.resumed);
    if !reverting.test {
        // The package manager of a job that was killed may still be at work.
        wait_until_idle(manager, &options())?;
        if let Some(recovery) = manager.recovery_command().filter(|_| was_cut_short) {
            carry_out(reverting, manager, recovery, &options())?;
        }
    }
    let database = manager.database(reverting)?;
    let mut pending = Vec::new();
    for change @ Change { name, old, new } in &record.changes {
        let now = database.get(name);
        if is_same(now, old) || old.status == Status::Broken {
            continue;
        }
        if !(is_same(now, new) || (now.status == Status::Broken && was_cut_short) || reverting.force) {
            let why = format!("package {name} is {}, and the run left it {}", shown(now), shown(new));
            return Ok(Reverted::Conflict(why));
        }
        pending.push(change);
    }
    let (done, lost, stuck) = Default::default();
    let mut restoring = Restoring { record, manager, reverting, done, lost, stuck };
    match restoring.restore(pending) {
        Err(Error::Refused(why)) => Ok(Reverted::Conflict([restoring.done, vec![why]].concat().join("; "))),
        result => result.map(|()| Reverted::in_part(restoring.done, restoring.lost)),
    }
}

fn is_same(left: &Package, right: &Package) -> bool {
    left.installed() == right.installed() && (left.status == Status::Broken) == (right.status == Status::Broken)
}

pub(super) fn shown(package: &Package) -> String {
    match package.status {
        Status::Installed => format!("at {}", package.versions.join(",")),
        Status::Broken => "half installed".into(),
        Status::Absent | Status::ConfigurationOnly => "absent".into(),
    }
}

pub(super) fn names<'a>(changes: &[&'a Change]) -> Vec<&'a str> {
    changes.iter().map(|change| change.name.as_str()).collect()
}

struct Restoring<'a> {
    record: &'a Transacted,
    manager: &'static dyn Manager,
    reverting: &'a Reverting<'a>,
    done: Vec<String>,
    /// What cannot be put back.
    lost: Vec<String>,
    /// The packages that stay as the run left them, which the old files would not suit. "" is all that it added.
    stuck: Vec<String>,
}

impl Restoring<'_> {
    /// Earlier versions come back first, since the later ones may need what is about to be removed.
    fn restore(&mut self, pending: Vec<&Change>) -> Result<()> {
        let only_added =
            |change: &&Change| change.old.installed().iter().all(|old| change.new.installed().contains(old));
        let (added, replaced): (Vec<_>, Vec<_>) = pending.iter().copied().partition(only_added);
        let surroundings = &self.record.surroundings;
        let plan = surroundings.files.plan(self.reverting)?;
        let scripts = self.record.scripts.plan(self.reverting)?;
        self.bring_back(&replaced, &names(&pending))?;
        let could_not_bring_back = !self.lost.is_empty();
        match self.take_away(&added, &names(if self.reverting.test { &pending } else { &added }), &plan) {
            Err(Error::Refused(_)) if could_not_bring_back => {
                self.lost.push(format!("{}, which other packages still need", names(&added).join(", ")));
                self.stuck.push(String::new());
            }
            result => result?,
        }
        for file in &self.record.configuration {
            self.done.extend(file.restore(self.reverting, self.manager)?);
        }
        match surroundings.files.restore(plan, self.reverting, |tag| self.stuck.iter().any(|name| name == tag))? {
            Reverted::Restored { description, stays, .. } => {
                self.done.push(description);
                self.lost.extend(stays);
            }
            Reverted::Conflict(why) => return Err(Error::Refused(why)),
            Reverted::NotRevertible(what) | Reverted::NeedsForce(what) => self.lost.push(what),
            Reverted::Already => {}
        }
        let scripts = scripts.unless(!self.stuck.is_empty(), "some of the packages stay");
        let are_users_gone = scripts.restore(self.reverting, &mut self.done, &mut self.lost)?;
        surroundings.restore(self.reverting, &mut self.done, &mut self.lost, are_users_gone)?;
        self.restore_marks()?;
        for Change { name, old, new } in &self.record.changes {
            if self.record.purged_by_script.contains(name) {
                self.lost.push(format!("any data or debconf answers that the purge script of {name} deleted"));
            }
            let is_saved = surroundings.leftovers.iter().any(|leftover| leftover.name == *name);
            if (old.status, new.status) == (Status::ConfigurationOnly, Status::Absent) && !is_saved {
                self.lost.push(format!("dpkg's record that {name} was removed and not purged"));
            } else if old.status == Status::Broken {
                self.lost.push(format!("the repair or removal of {name}, which was half installed"));
            }
        }
        Ok(())
    }

    fn restore_marks(&self) -> Result<()> {
        if self.record.automatic.is_empty() || self.reverting.test {
            return Ok(());
        }
        let (database, marked) = (self.manager.database(self.reverting)?, self.manager.automatic(self.reverting)?);
        let unmarked = self.record.automatic.difference(&marked).map(String::as_str);
        match &unmarked.filter(|name| !database.get(name).installed().is_empty()).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            names => {
                carry_out(self.reverting, self.manager, self.manager.mark_command(Mark::Automatic, names), &options())
            }
        }
    }

    fn bring_back(&mut self, changes: &[&Change], may_touch: &[&str]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let offers = self.manager.available(self.reverting, &names(changes), &Options::default())?;
        let (mut targets, mut found) = (Vec::new(), Vec::new());
        for Change { name, old, new } in changes {
            for version in old.installed() {
                let is_offered = offers.get(name).is_some_and(|offer| offer.versions.contains(version));
                let offered = is_offered.then(|| Target::Version(name.clone(), version.clone()));
                match offered.or_else(|| self.manager.cached_file(name, version).map(Target::File)) {
                    Some(target) => {
                        targets.push(target);
                        found.push(format!("{name} {version}"));
                    }
                    None => {
                        self.lost.push(format!("{name} {version}, which no repository offers any more"));
                        self.stuck.extend((!new.installed().is_empty()).then(|| name.clone()));
                    }
                }
            }
        }
        if self.carry_out(Transaction::Install(targets), may_touch)? {
            self.done.push(format!("Restored {}", found.join(", ")));
        }
        Ok(())
    }

    fn take_away(&mut self, changes: &[&Change], may_touch: &[&str], plan: &Plan) -> Result<()> {
        let (mut targets, mut purgeable, mut kept, mut paths) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for Change { name, old, new } in changes {
            if !old.installed().is_empty() {
                let added = new.installed().iter().filter(|version| !old.versions.contains(version));
                targets.extend(added.map(|version| Target::Version(name.clone(), version.clone())));
                continue;
            }
            targets.push(Target::Name(name.clone()));
            paths.extend(self.record.manager.paths_of(self.reverting, name)?);
            if self.manager.kind() == Kind::Apt && old.status == Status::Absent {
                let is_precious = self.manager.purge_runs_script(name)?
                    || self.manager.edited_configuration(self.reverting, name)?.iter().any(|path| !plan.restores(path));
                if is_precious { &mut kept } else { &mut purgeable }.push(name.clone());
            }
        }
        if self.carry_out(Transaction::Remove(targets), may_touch)? {
            self.done.push(format!("Removed {}", names(changes).join(", ")));
        }
        let database = self.manager.database(self.reverting)?;
        purgeable.retain(|name| database.get(name).status == Status::ConfigurationOnly);
        self.carry_out(Transaction::Purge(purgeable.into_iter().map(Target::Name).collect()), may_touch)?;
        if !self.reverting.test {
            self.reverting.writer()?.sweep_bytecode(&paths)?;
        }
        if !kept.is_empty() {
            self.lost.push(format!("the configuration and data that {} left", kept.join(", ")));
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
}

fn options() -> Options {
    Options { exact: true, recommends: Some(false), ..Options::default() }
}

impl SavedFile {
    /// Only over the file as the package ships it, or where there is none.
    fn restore(&self, reverting: &Reverting, manager: &dyn Manager) -> Result<Option<String>> {
        let path = &self.path;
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
            reverting.writer()?.make_parents(path, Attributes::default())?;
            reverting.writer()?.write(path, Content::Bytes(&self.content), attributes)?;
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
