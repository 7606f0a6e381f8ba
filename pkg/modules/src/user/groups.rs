//! Compares a user's primary and supplementary groups with the declared ones.

use zester_host::accounts::{Group, makes_private_groups};
use zester_state::prelude::*;

use super::plan::Planner;
use crate::accounts::arguments::GroupRef;
use crate::accounts::rules;
use zester_kit::pending;
use zester_state::forecast::Account;

impl Planner<'_> {
    /// Gives the gid that the user will have, if that is known.
    pub fn primary_group(&mut self) -> Result<Option<u32>> {
        let current = self.found.map(|user| user.gid);
        let Some(declared) = self.declared_primary()? else {
            if self.found.is_none() {
                self.private_group()?;
            }
            return Ok(current);
        };
        let gid = match &declared {
            GroupRef::Gid(gid) if current == Some(*gid) && !self.policy.local_only => Some(*gid),
            _ => self.look_up(&declared)?.map(|group| group.gid),
        };
        let (observed, desired): (Value, Value) = match (&declared, current) {
            (GroupRef::Gid(gid), _) => (current.into(), (*gid).into()),
            (GroupRef::Name(name), None) => (Value::None, name.into()),
            (GroupRef::Name(name), Some(current)) => {
                (self.cx.host.group_with_gid(current)?.map_or(current.into(), |group| group.name.into()), name.into())
            }
        };
        let differs = gid.is_none() || gid != current;
        self.plan.findings.note("group", differs, observed, desired);
        match (gid, current) {
            (None, _) => self.report_missing(vec![declared.to_string()]),
            (Some(new), Some(old)) if differs => {
                self.check_renumbering("gid", self.policy.primary_group, self.wanted.allow_gid_change, (old, new));
            }
            _ => {}
        }
        self.plan.edit.gid = gid.filter(|_| differs);
        Ok(gid)
    }

    fn declared_primary(&self) -> Result<Option<GroupRef>> {
        let (wanted, name) = (self.wanted, &self.wanted.name);
        let namesake = Some(GroupRef::Name(name.clone()));
        if let Some(declared) = wanted.primary(self.policy) {
            return Ok(Some(declared));
        }
        if self.found.is_some() {
            let has_namesake = wanted.usergroup == Some(true) && self.cx.host.group_named(name)?.is_some();
            return Ok(namesake.filter(|_| has_namesake));
        }
        let namesake_exists = self.cx.host.group_named(name)?.is_some();
        // A new user that lists its namesake among its groups gets it as the primary one, as in Salt.
        let optional = wanted.optional_groups.0.iter().filter(|_| self.policy.joins_optional_groups && namesake_exists);
        let lists_namesake = wanted.groups.0.iter().chain(optional).flatten().any(|group| group == name);
        Ok(namesake.filter(|_| lists_namesake && !self.policy.narrow_arguments && makes_private_groups()))
    }

    /// For a new user without a declared primary group, `useradd` may make one, and fails if the name is taken.
    fn private_group(&mut self) -> Result<()> {
        let name = &self.wanted.name;
        self.plan.creation.private_group = self.wanted.usergroup;
        if !self.policy.narrow_arguments && !self.wanted.usergroup.unwrap_or_else(makes_private_groups) {
            return Ok(());
        }
        let is_taken =
            self.cx.host.group_named(name)?.is_some() || self.cx.forecast().brings(&Account::Group(name.clone()));
        if is_taken && !pending::is_pending(self.cx, Account::ChangedGroup(name.clone())) {
            let argument = if self.policy.narrow_arguments { "group" } else { "gid" };
            let detailed = format!("A group named {name} already exists; declare '{argument}: {name}' to use it");
            self.plan
                .findings
                .obstacle("A group of the user's name already exists; declare the primary group", detailed);
        }
        Ok(())
    }

    fn look_up(&self, group: &GroupRef) -> Result<Option<Group>> {
        let found = match group {
            GroupRef::Gid(gid) => self.cx.host.group_with_gid(*gid)?,
            GroupRef::Name(name) => {
                rules::well_formed(self.cx.host.local_groups()?.malformed_line(name))?;
                self.cx.host.group_named(name)?
            }
        };
        found.iter().try_for_each(|group| rules::local(self.cx, "group", &group.name, group.is_local))?;
        Ok(found)
    }

    fn report_missing(&mut self, missing: Vec<String>) {
        let unexpected: Vec<_> = missing.iter().filter(|name| !pending::group(self.cx, name)).cloned().collect();
        if !unexpected.is_empty() {
            let mut detailed = format!("The following group(s) are not present: {}", unexpected.join(","));
            if self.policy.preview_refuses {
                detailed += ". A state that creates one has to be a direct requisite of this one";
            }
            self.plan.findings.obstacle("A declared group is not present", detailed);
        }
        self.plan.missing_groups.extend(missing);
    }

    /// Groups count by gid, since two names for one gid give the same access.
    pub fn supplementary_groups(&mut self, primary: Option<u32>) -> Result<()> {
        let (wanted, name) = (self.wanted, &self.wanted.name);
        let local = self.cx.host.local_groups()?;
        let current: Vec<_> = local.with_member(name).filter(|_| self.found.is_some()).collect();
        let (mut desired, missing) = self.required_groups(primary)?;
        let optional = self.optional_groups(&current)?;
        let is_declared = wanted.groups.0.is_some() || !optional.is_empty();
        let is_exact = is_declared && wanted.remove_groups.0.unwrap_or(self.policy.removes_groups);
        desired.extend(optional);
        let declared_names = desired.iter().map(|group| &group.name).chain(&missing).cloned().collect::<Value>();
        if let Some(user) = self.found.filter(|user| Some(user.gid) != primary && !is_exact)
            && self.policy.keeps_former_group
        {
            desired.extend(local.with_id(user.gid).cloned());
        }
        // Salt lists a user in its primary group only at creation, and only along with other groups.
        if self.found.is_some() || desired.iter().all(|group| Some(group.gid) == primary) {
            desired.retain(|group| Some(group.gid) != primary);
        }

        let mut differs = !missing.is_empty();
        for group in desired.iter().filter(|group| current.iter().all(|it| it.gid != group.gid)) {
            differs |= self.join(group, primary)?;
        }
        let others = current.iter().filter(|group| is_exact && desired.iter().all(|it| it.gid != group.gid));
        let is_own = |group: &Group| {
            group.name == *name || [primary, self.found.map(|user| user.gid)].contains(&Some(group.gid))
        };
        if differs || others.clone().any(|group| !is_own(group)) {
            differs = true;
            self.plan.edit.leave = others.map(|group| group.name.clone()).collect();
        }
        if is_declared || differs {
            let observed: Value = current.iter().map(|group| &group.name).collect();
            self.plan.findings.note("groups", differs, observed, declared_names);
        }
        self.report_missing(missing);
        Ok(())
    }

    /// Those of `groups` that exist, and the names of the rest.
    fn required_groups(&self, primary: Option<u32>) -> Result<(Vec<Group>, Vec<String>)> {
        let declared_primary = self.wanted.primary(self.policy).filter(|_| self.policy.narrow_arguments);
        let (mut present, mut missing) = (Vec::new(), Vec::new());
        for name in self.wanted.groups.0.iter().flatten() {
            let reference = GroupRef::Name(name.clone());
            let found = self.look_up(&reference)?;
            let is_primary = found.as_ref().is_some_and(|group| Some(group.gid) == primary);
            if declared_primary.as_ref().is_some_and(|declared| is_primary || *declared == reference) {
                return Err(Error::public("'groups' may not repeat the primary group in strict mode"));
            }
            match found {
                Some(group) => present.push(group),
                None => missing.push(name.clone()),
            }
        }
        Ok((present, missing))
    }

    fn optional_groups(&self, current: &[&Group]) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        for name in self.wanted.optional_groups.0.iter().flatten() {
            if self.policy.joins_optional_groups {
                groups.extend(self.cx.host.group_named(name)?);
            } else {
                groups.extend(current.iter().find(|group| group.name == *name).map(|group| (*group).clone()));
            }
        }
        Ok(groups)
    }

    /// False if another identity source already has the user in the group.
    fn join(&mut self, group: &Group, primary: Option<u32>) -> Result<bool> {
        let name = &self.wanted.name;
        if group.is_local {
            if !self.plan.edit.join.contains(&group.name) {
                self.plan.edit.join.push(group.name.clone());
            }
            return Ok(true);
        }
        let is_member = Some(group.gid) == primary
            || group.members.contains(name)
            || self.found.is_some_and(|user| self.cx.host.gids_of(user).contains(&group.gid));
        if !is_member {
            let detailed = format!("Group {} comes from another identity source; add {name} to it there", group.name);
            self.plan.findings.obstacle("A declared group comes from another identity source", detailed);
        }
        Ok(!is_member)
    }
}
