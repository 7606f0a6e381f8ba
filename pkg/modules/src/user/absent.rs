use zester_host::accounts::{Removal, User, acting_accounts};
use zester_state::prelude::*;

use super::info::group_names;
use crate::accounts::arguments::Given;
use crate::accounts::findings::Findings;
use crate::accounts::{Policy, rules};
use zester_state::forecast::Account;

/// Makes sure that a user does not exist.
#[derive(Default, Params)]
pub struct Absent {
    #[param(flatten)]
    pub given: Given,
    /// The user's name.
    pub name: String,
    /// Remove the home directory and the mail spool too.
    #[param(default)]
    pub purge: bool,
    /// Remove a user that has processes, and with `purge` a home that the user does not own.
    #[param(default)]
    pub force: bool,
    /// Look at the local files only, even if another identity source has the name.
    #[param(default)]
    pub local: bool,
}

impl State for Absent {
    type Change = User;

    fn check(&self, cx: &Context) -> Result<Check<User>> {
        let policy = Policy::of(cx);
        self.validate(policy)?;
        rules::well_formed(cx.host.local_users()?.malformed_line(&self.name))?;
        let found = cx.host.user_named(&self.name)?.filter(|user| user.is_local || !self.local);
        found.iter().try_for_each(|user| rules::local(cx, "user", &user.name, user.is_local))?;
        let mut findings = Findings::default();
        findings.presence(found.is_some(), false);
        if let Some(user) = &found {
            object(policy, user, &mut findings);
        }
        findings.conclude(cx)?;
        let Some(user) = found else { return Ok(Check::holds(self.not_present())) };
        let freed = [Account::ChangedUser, Account::ChangedGroup].map(|kind| Effect::Account(kind(self.name.clone())));
        let preview = findings.preview(cx, format!("User {} set for removal", self.name));
        Ok(Check::Differs(user, preview).foreseeing(freed).foreseeing([Effect::AnyPath]))
    }

    fn apply(&self, user: User, cx: &Context, host: Writer) -> Result<Report> {
        host.forget_cached();
        if host.local_users()?.named(&self.name).is_none() {
            return Ok(Report::unchanged(self.not_present()));
        }
        let groups = group_names(cx, &user)?;
        let outcome = host.delete_user(&user, Removal { purge: self.purge, force: self.force });
        let (changes, mut comment) = (Dict::new(), format!("Removed user {}", self.name));
        if Policy::of(cx).protects_accounts {
            comment += &format!(". Its home, its mail and all files owned by uid {} remain", user.uid);
        }
        for group in groups {
            if host.group_named(&group)?.is_none() {
                changes.insert(format!("{group} group"), "removed");
            }
        }
        let is_gone = host.local_users()?.named(&self.name).is_none();
        if is_gone {
            changes.insert(&self.name, "removed");
        }
        let failed = |error: Error| error.context(format_args!("Failed to remove user {}", self.name));
        let kept = outcome.map_err(|error| failed(error.into()).with_changes(changes.clone()))?;
        if !is_gone {
            return Err(failed(Error::new("it is still there").at_verification()).with_changes(changes));
        }
        kept.into_iter().for_each(|reason| cx.warn(reason));
        let details = dict! { "action" => "deleted", "username" => &self.name, "purge" => self.purge };
        Ok(Report::new(comment, changes).with_details(details))
    }
}

impl Absent {
    fn not_present(&self) -> String {
        format!("User {} is not present", self.name)
    }

    fn validate(&self, policy: &Policy) -> Result<()> {
        if policy.narrow_arguments {
            if self.purge || self.force {
                return Err(Error::public("'purge' and 'force' are refused in strict mode"));
            }
            self.given.keep_to(&["name", "purge", "force"])?;
        }
        rules::name(policy, "name", &self.name)
    }
}

fn object(policy: &Policy, user: &User, findings: &mut Findings) {
    if !user.is_local {
        let detailed = format!("User {} comes from another identity source; remove it there", user.name);
        findings.obstacle("The user comes from another identity source", detailed);
    }
    if !policy.protects_accounts {
        return;
    }
    let acting = acting_accounts();
    let role = match user.name.as_str() {
        name if name == "root" || user.uid == 0 => "it is root",
        name if acting.uids.contains(&user.uid) || acting.sudo_user.as_deref() == Some(name) => {
            "it runs or started this run"
        }
        _ => return,
    };
    let detailed = format!("Removing user {} is refused in strict mode: {role}", user.name);
    findings.forbid("Removing a protected user is refused in strict mode", detailed);
}
