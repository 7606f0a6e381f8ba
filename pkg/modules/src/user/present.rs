//! `user.present`.
//!
//! - **Check** is `check` below. [`Plan::make`] compares the account with its [declaration](Present).
//! - **Apply** is `apply` below, which carries that plan out and reports it in Salt's shape.
//! - **Revert** works from the journal alone: [`Writer::add_user`] and [`Writer::modify_user`] record the account as
//!   they found it, and `pkg/host/src/accounts/undo/restore.rs` puts it back.

use std::path::Path;

use zester_host::accounts::{Ageing, Created, PasswordEdit, Shadow, User, makes_private_groups};
use zester_host::files::Attributes;
use zester_state::prelude::*;

use super::declaration::Present;
use super::info::describe;
use super::plan::{Plan, is_device};
use super::shadow::AGEING_KEYS;
use crate::accounts::{HIDDEN_HASH, Policy, policy};
use zester_state::forecast::Account;

/// What Salt gives the home that it makes for an existing user.
const LATE_HOME_MODE: u32 = 0o755;

impl State for Present {
    type Change = Plan;

    fn is_sensitive(args: &Dict) -> bool {
        args.get("password_hash").is_some_and(|secret| !secret.is_none())
    }

    fn check(&self, cx: &Context) -> Result<Check<Plan>> {
        let policy = Policy::of(cx);
        self.validate(policy)?;
        self.password.open_secret(cx)?;
        let plan = Plan::make(cx, policy, self)?;
        plan.findings.conclude(cx)?;
        // Salt has no `password_hash`, so a state with one is not from a Salt tree.
        if Policy::is_unchosen(cx) && is_in_sls(cx) && self.password.password_hash.is_none() {
            self.warn_if_salt_differs(cx, &plan)?;
        }
        if !plan.findings.has_drift() {
            return Ok(Check::holds(self.up_to_date()));
        }
        let (preview, effects) = (plan.findings.preview(cx, self.intention(&plan)), self.effects(cx, &plan));
        Ok(Check::Differs(plan, preview).foreseeing(effects))
    }

    fn apply(&self, plan: Plan, cx: &Context, host: Writer) -> Result<Report> {
        if let Some(user) = &plan.found {
            return self.modify(user, &plan, cx, host);
        }
        let outcome = host.add_user(&self.name, &plan.creation, &plan.edit);
        if matches!(outcome, Ok(Created::BySomeoneElse)) {
            let plan = Plan::make(cx, Policy::of(cx), self)?;
            plan.findings.conclude(cx)?;
            let Some(user) = &plan.found else { fail!("Failed to create new user {}: the name is in use", self.name) };
            return self.modify(user, &plan, cx, host);
        }
        let changes = self.creation_changes(cx, &plan, outcome.is_ok())?;
        match outcome.map_err(Error::from).and_then(|_| self.verify(cx)) {
            Ok(()) => {
                // An ad hoc call has no warning to say so.
                let is_news = Policy::is_unchosen(cx) && !is_in_sls(cx) && self.createhome.0.is_none();
                let home = if is_news && !plan.creation.make_home { ", without a home directory" } else { "" };
                Ok(Report::new(format!("New user {} created{home}", self.name), changes)
                    .with_details(self.details("created")))
            }
            Err(error) if changes.is_empty() => {
                Err(error.context(format_args!("Failed to create new user {}", self.name)))
            }
            Err(error) => {
                Err(error.context(format_args!("User {} created but not finished", self.name)).with_changes(changes))
            }
        }
    }
}

fn is_in_sls(cx: &Context) -> bool {
    cx.frame().is_some_and(|frame| frame.step.sls.is_some())
}

/// All that `changes` can report of a user.
struct Portrait {
    info: Dict,
    shadow: Option<Shadow>,
}

impl Present {
    fn up_to_date(&self) -> String {
        format!("User {} is present and up to date", self.name)
    }

    fn details(&self, action: &str) -> Dict {
        dict! { "action" => action, "username" => &self.name }
    }

    fn verify(&self, cx: &Context) -> Result<()> {
        Plan::make(cx, Policy::of(cx), self)?.findings.verify(cx)
    }

    fn warn_if_salt_differs(&self, cx: &Context, plan: &Plan) -> Result<()> {
        if let Some((argument, outcome)) = plan.first_difference(&Plan::make(cx, &policy::SALT, self)?, self) {
            cx.warn(format!(
                "{outcome}. Declare '{argument}' as you mean it, or set 'account_mode' in the minion's settings: \
                 'zester' keeps this outcome, and 'salt' gives Salt's."
            ));
        }
        Ok(())
    }

    fn effects(&self, cx: &Context, plan: &Plan) -> Vec<Effect> {
        let mut accounts = vec![Account::ChangedUser(self.name.clone())];
        accounts.extend(plan.edit.uid.map(|uid| Account::User(uid.to_string())));
        if plan.found.is_none() {
            accounts.push(Account::User(self.name.clone()));
            if self.primary(Policy::of(cx)).is_none() && self.usergroup.unwrap_or_else(makes_private_groups) {
                accounts.push(Account::Group(self.name.clone()));
            }
        }
        // Where a home goes, and what it holds, is up to `useradd`.
        accounts.into_iter().map(Effect::Account).chain([Effect::AnyPath]).collect()
    }

    fn intention(&self, plan: &Plan) -> String {
        let pending = Some(plan.missing_groups.join(",")).filter(|groups| !groups.is_empty());
        if plan.found.is_none() {
            let pending = pending.map(|groups| format!(" (pending groups: {groups})"));
            return format!("User {} set to be added{}", self.name, pending.unwrap_or_default());
        }
        let lines = plan.findings.drift().map(|dimension| {
            let salt_name = match dimension.name.as_str() {
                "group" => "gid",
                "password" => "passwd",
                "createhome" => "homeDoesNotExist",
                same => same,
            };
            format!("{salt_name}: {}\n", dimension.desired)
        });
        let pending = pending.map(|groups| format!("groups (pending creation): {groups}\n"));
        format!("The following user attributes are set to be changed:\n{}", lines.chain(pending).collect::<String>())
    }

    /// Empty if the user is not there after all.
    fn creation_changes(&self, cx: &Context, plan: &Plan, is_finished: bool) -> Result<Dict> {
        let Some(user) = cx.host.local_users()?.named(&self.name).cloned() else { return Ok(Dict::new()) };
        let changes = describe(cx, &user)?;
        if !plan.creation.make_home && !is_device(&user.home) {
            changes.insert("home", "");
        }
        if is_finished {
            if let Some(PasswordEdit::Set(hash)) = &plan.edit.password {
                changes.insert("password", if hash.is_empty() { "" } else { HIDDEN_HASH });
            }
            changes.extend(self.ageing().map(|(name, _, days)| (name.into(), days.into())));
        }
        Ok(changes)
    }

    fn modify(&self, user: &User, plan: &Plan, cx: &Context, host: Writer) -> Result<Report> {
        if !plan.findings.has_drift() {
            return Ok(Report::unchanged(self.up_to_date()));
        }
        let before = self.portrait(cx)?;
        let changes = Dict::new();
        let outcome = host.modify_user(user, &plan.edit).map_err(Error::from).and_then(|()| {
            if let Some(home) = plan.missing_home.as_ref().filter(|home| !Path::new(home).is_dir()) {
                let (uid, gid) = (plan.edit.uid.or(Some(user.uid)), plan.edit.gid.or(Some(user.gid)));
                host.make_directories(home, Attributes { uid, gid, mode: Some(LATE_HOME_MODE) })?;
                changes.insert("home", home);
            }
            self.verify(cx)
        });
        before.list_changes(&self.portrait(cx)?, &changes);
        outcome.map_err(|error| error.with_changes(changes.clone()))?;
        Ok(Report::new(format!("Updated user {}", self.name), changes).with_details(self.details("modified")))
    }

    fn portrait(&self, cx: &Context) -> Result<Portrait> {
        let info = cx.host.user_named(&self.name)?.map(|user| describe(cx, &user)).transpose()?.unwrap_or_default();
        let shadow = if self.needs_shadow() { cx.host.local_shadow()?.named(&self.name).cloned() } else { None };
        Ok(Portrait { info, shadow })
    }
}

impl Portrait {
    fn list_changes(&self, after: &Self, changes: &Dict) {
        changes.extend(after.info.iter().filter(|(key, value)| self.info.lookup(key).as_ref() != Some(value)));
        let Some(new) = &after.shadow else { return };
        if self.shadow.as_ref().is_none_or(|old| old.hash != new.hash) {
            changes.insert("passwd", HIDDEN_HASH);
        }
        for (key, field) in AGEING_KEYS.into_iter().zip(Ageing::ALL) {
            if self.shadow.as_ref().map_or(-1, |old| old.days(field)) != new.days(field) {
                changes.insert(key, new.days(field));
            }
        }
    }
}
