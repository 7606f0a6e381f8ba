use zester_host::accounts::{Group, acting_accounts};
use zester_state::prelude::*;

use super::{details, find};
use crate::accounts::arguments::Given;
use crate::accounts::findings::Findings;
use crate::accounts::{Policy, rules};
use zester_kit::pending;
use zester_state::forecast::Account;

const NOT_PRESENT: &str = "Group not present";

/// Makes sure that a group does not exist. A user's primary group cannot be removed.
#[derive(Params)]
pub struct Absent {
    #[param(flatten)]
    given: Given,
    /// The group's name.
    name: String,
    /// Look at the local files only, even if another identity source has the name.
    #[param(default)]
    local: bool,
}

impl State for Absent {
    type Change = ();

    fn check(&self, cx: &Context) -> Result<Check<()>> {
        let policy = Policy::of(cx);
        if policy.narrow_arguments {
            self.given.keep_to(&["name"])?;
        }
        rules::name(policy, "name", &self.name)?;
        let found = find(cx, &self.name, self.local)?;
        let mut findings = Findings::default();
        findings.presence(found.is_some(), false);
        found.iter().try_for_each(|group| object(cx, group, &mut findings))?;
        findings.conclude(cx)?;
        if found.is_none() {
            return Ok(Check::holds(NOT_PRESENT));
        }
        let preview = findings.preview(cx, format!("Group {} is set for removal", self.name));
        Ok(Check::Differs((), preview).foreseeing([Effect::Account(Account::ChangedGroup(self.name.clone()))]))
    }

    fn apply(&self, (): (), _: &Context, host: Writer) -> Result<Report> {
        let name = &self.name;
        host.forget_cached();
        if host.local_groups()?.named(name).is_none() {
            return Ok(Report::unchanged(NOT_PRESENT));
        }
        host.delete_group(name)
            .map_err(|error| Error::from(error).context(format_args!("Failed to remove group {name}")))?;
        if host.local_groups()?.named(name).is_some() {
            return Err(Error::new(format_args!("Failed to remove group {name}: it is still there")).at_verification());
        }
        Ok(Report::new(format!("Removed group {name}"), dict! { name => "" }).with_details(details("deleted", name)))
    }
}

fn object(cx: &Context, group: &Group, findings: &mut Findings) -> Result<()> {
    let name = &group.name;
    if !group.is_local {
        let detailed = format!("Group {name} comes from another identity source; remove it there");
        findings.obstacle("The group comes from another identity source", detailed);
    }
    if Policy::of(cx).protects_accounts && (name == "root" || [0, acting_accounts().gid].contains(&group.gid)) {
        let detailed = format!("Removing group {name} is refused in strict mode: it is root's, or this run's own");
        findings.forbid("Removing a protected group is refused in strict mode", detailed);
    }
    let users = cx.host.local_users()?;
    let holders = users.iter().filter(|user| user.gid == group.gid).map(|user| user.name.clone());
    let holders: Vec<_> = holders.filter(|user| !pending::is_pending(cx, Account::ChangedUser(user.clone()))).collect();
    if !holders.is_empty() {
        let detailed = format!("Failed to remove group {name}: it is the primary group of {}", holders.join(", "));
        findings.obstacle("The group is a user's primary group", detailed);
    }
    Ok(())
}
