use std::collections::HashSet;

use zester_host::accounts::{Created, Creation, Group, GroupEdit};
use zester_state::prelude::*;

use super::{describe, details, find};
use crate::accounts::arguments::{Given, Unsettable};
use crate::accounts::findings::Findings;
use crate::accounts::{Policy, rules};
use zester_kit::pending;
use zester_state::forecast::Account;

/// Makes sure that a group exists, with the id and the members that are declared.
#[derive(Params)]
pub struct Present {
    #[param(flatten)]
    given: Given,
    /// The group's name.
    name: String,
    /// The group's id. The system picks one by default.
    gid: Unsettable<u32>,
    /// Take the id of a new group from the system range.
    #[param(default)]
    system: bool,
    /// Users that have to be members. Others may be too.
    addusers: Option<Vec<String>>,
    /// Users that may not be members.
    delusers: Option<Vec<String>>,
    /// Exactly the members. It excludes `addusers` and `delusers`.
    members: Option<Vec<String>>,
    /// Let the group share its gid with another.
    #[param(default)]
    non_unique: bool,
    /// Look at the local files only, even if another identity source has the name.
    #[param(default)]
    local: bool,
}

#[derive(Default)]
pub struct Plan {
    found: Option<Group>,
    edit: GroupEdit,
    findings: Findings,
}

impl State for Present {
    type Change = Plan;

    fn check(&self, cx: &Context) -> Result<Check<Plan>> {
        self.validate(Policy::of(cx))?;
        let plan = self.plan(cx)?;
        plan.findings.conclude(cx)?;
        if !plan.findings.has_drift() {
            return Ok(Check::holds(self.up_to_date()));
        }
        let mut accounts = vec![Account::Group(self.name.clone())];
        accounts.extend(plan.edit.gid.map(|gid| Account::Group(gid.to_string())));
        if plan.found.is_some() {
            accounts.push(Account::ChangedGroup(self.name.clone()));
        }
        let preview = plan.findings.preview(cx, self.forecast(&plan));
        Ok(Check::Differs(plan, preview).foreseeing(accounts.into_iter().map(Effect::Account)))
    }

    fn apply(&self, plan: Plan, cx: &Context, host: Writer) -> Result<Report> {
        if let Some(group) = &plan.found {
            return self.modify(group, &plan, cx, host);
        }
        let shadows_foreign = self.local && host.group_named(&self.name)?.is_some();
        let creation = Creation { system: self.system, shadows_foreign, ..Creation::default() };
        let outcome = host.add_group(&self.name, &creation, &plan.edit);
        let now = self.plan(cx)?;
        if let (Ok(Created::BySomeoneElse), Some(group)) = (&outcome, &now.found) {
            now.findings.conclude(cx)?;
            return self.modify(group, &now, cx, host);
        }
        let changes = now.found.as_ref().map(describe).unwrap_or_default();
        outcome.map_err(Error::from).and_then(|_| now.findings.verify(cx)).map_err(|error| {
            error.context(format_args!("Failed to create new group {}", self.name)).with_changes(changes.clone())
        })?;
        Ok(Report::new(format!("New group {} created", self.name), changes)
            .with_details(details("created", &self.name)))
    }
}

impl Present {
    fn up_to_date(&self) -> String {
        format!("Group {} is present and up to date", self.name)
    }

    fn validate(&self, policy: &Policy) -> Result<()> {
        if policy.narrow_arguments {
            self.given.keep_to(&["name", "gid", "system"])?;
        }
        rules::name(policy, "name", &self.name)?;
        self.gid.0.map_or(Ok(()), |gid| rules::id(policy, "gid", gid))?;
        for (argument, users) in
            [("members", &self.members), ("addusers", &self.addusers), ("delusers", &self.delusers)]
        {
            users.iter().flatten().try_for_each(|user| rules::name(policy, argument, user))?;
        }
        if self.members.is_some() && (self.addusers.is_some() || self.delusers.is_some()) {
            return Err(Error::public(
                "Error: Conflicting options \"members\" with \"addusers\" and/or \"delusers\" can not be used together.",
            ));
        }
        if self.addusers.iter().flatten().any(|user| self.delusers.iter().flatten().any(|other| other == user)) {
            return Err(Error::public("Error. Same user(s) can not be added and deleted simultaneously"));
        }
        Ok(())
    }

    fn plan(&self, cx: &Context) -> Result<Plan> {
        let mut plan = Plan { found: find(cx, &self.name, self.local)?, ..Plan::default() };
        plan.findings.presence(plan.found.is_some(), true);
        self.plan_gid(cx, &mut plan)?;
        self.plan_members(cx, &mut plan)?;
        if plan.findings.has_drift() && plan.found.as_ref().is_some_and(|group| !group.is_local) {
            let detailed = format!("Group {} comes from another identity source; change it there", self.name);
            plan.findings.obstacle("The group comes from another identity source", detailed);
        }
        Ok(plan)
    }

    fn plan_gid(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let (name, current) = (&self.name, plan.found.as_ref().map(|group| group.gid));
        let Some(gid) = self.gid.0.filter(|gid| *gid != 0) else { return Ok(()) };
        if plan.findings.compare("gid", current, Some(gid)).is_none() {
            return Ok(());
        }
        (plan.edit.gid, plan.edit.shares_gid) = (Some(gid), self.non_unique);
        if let Some(old) = current.filter(|_| !Policy::of(cx).group_gid.permits(None)) {
            let detailed = format!("Changing the gid of group {name} ({old} -> {gid}) is refused in strict mode");
            plan.findings.forbid("Renumbering an existing group is not permitted", detailed);
        }
        let holder = cx.host.group_with_gid(gid)?.filter(|holder| !self.non_unique && holder.name != *name);
        if let Some(holder) = holder.filter(|it| !pending::is_pending(cx, Account::ChangedGroup(it.name.clone()))) {
            let situation = if current.is_some() { "cannot be renumbered, since" } else { "is not present but" };
            let detailed = format!("Group {name} {situation} gid {gid} is already taken by group {}", holder.name);
            plan.findings.obstacle("The gid is already taken by another group", detailed);
        }
        Ok(())
    }

    fn plan_members(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let Plan { found, edit, findings } = plan;
        let current = found.as_ref().map_or(&[][..], |group| &group.members);
        let is_member: HashSet<_> = current.iter().collect();
        let mut listed = HashSet::new();
        let wanted = self.members.iter().chain(&self.addusers).flatten();
        edit.add = wanted.filter(|user| listed.insert(*user) && !is_member.contains(user)).cloned().collect();
        edit.remove = match &self.members {
            Some(_) => current.iter().filter(|user| !listed.contains(user)).cloned().collect(),
            None => self.delusers.iter().flatten().filter(|user| is_member.contains(user)).cloned().collect(),
        };
        edit.members = if found.is_some() { self.members.clone() } else { Some(edit.add.clone()) };
        let (adds, removes) = (!edit.add.is_empty(), !edit.remove.is_empty());
        let dimensions = [
            ("members", &self.members, adds || removes),
            ("addusers", &self.addusers, adds),
            ("delusers", &self.delusers, removes),
        ];
        for (name, declared, differs) in dimensions {
            declared.iter().for_each(|users| findings.note(name, differs, current.to_vec(), users.clone()));
        }
        for user in &edit.add {
            if cx.host.user_named(user)?.is_none() && !pending::user(cx, user) {
                findings.warn(format!("User {user} does not exist, so it cannot be a member."));
            }
        }
        Ok(())
    }

    fn forecast(&self, plan: &Plan) -> String {
        if plan.found.is_none() {
            return format!("Group {} set to be added", self.name);
        }
        let lines: String = plan.findings.drift().map(|it| format!("{}: {}\n", it.name, it.desired)).collect();
        format!("The following group attributes are set to be changed:\n{lines}")
    }

    fn modify(&self, group: &Group, plan: &Plan, cx: &Context, host: Writer) -> Result<Report> {
        if !plan.findings.has_drift() {
            return Ok(Report::unchanged(self.up_to_date()));
        }
        let outcome = host.modify_group(group, &plan.edit);
        let now = self.plan(cx)?;
        outcome.map_err(Error::from).and_then(|()| now.findings.verify(cx)).map_err(|error| {
            let changes = now.found.as_ref().filter(|now| *now != group).map(describe).unwrap_or_default();
            changes.insert("Failed", now.findings.drift().map(|it| (&it.name, &it.desired)).collect::<Dict>());
            error.context("Some changes could not be applied").with_changes(changes)
        })?;
        let changes = dict! { "Final" => "All changes applied successfully" };
        Ok(Report::new(self.forecast(plan), changes).with_details(details("modified", &self.name)))
    }
}
