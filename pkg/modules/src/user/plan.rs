//! Compares a user with its declaration under one mode's rules. It only reads.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use zester_host::accounts::{Ageing, Creation, PasswordEdit, Shadow, User, UserEdit, default_home, is_root};
use zester_state::prelude::*;

use super::declaration::{GECOS, Present};
use super::info::gecos_parts;
use crate::accounts::findings::Findings;
use crate::accounts::policy::Renumbering;
use crate::accounts::{Policy, rules};
use zester_kit::pending;
use zester_state::forecast::Account;

#[derive(Default)]
pub struct Plan {
    /// `None` if the user has to be created.
    pub found: Option<User>,
    pub creation: Creation,
    pub edit: UserEdit,
    /// The home to make for an existing user.
    pub missing_home: Option<String>,
    /// Declared groups that do not exist yet.
    pub missing_groups: Vec<String>,
    pub findings: Findings,
}

pub struct Planner<'a> {
    pub cx: &'a Context,
    pub policy: &'a Policy,
    pub wanted: &'a Present,
    pub found: Option<&'a User>,
    pub plan: Plan,
}

impl Plan {
    pub fn make(cx: &Context, policy: &Policy, wanted: &Present) -> Result<Self> {
        rules::well_formed(cx.host.local_users()?.malformed_line(&wanted.name))?;
        let known = cx.host.user_named(&wanted.name)?;
        let is_foreign = known.as_ref().is_some_and(|user| !user.is_local);
        rules::local(cx, "user", &wanted.name, !is_foreign)?;
        let found = known.filter(|user| user.is_local || !wanted.local);
        let mut planner = Planner { cx, policy, wanted, found: found.as_ref(), plan: Self::default() };
        planner.plan.findings.presence(found.is_some(), true);
        planner.uid()?;
        let primary = planner.primary_group()?;
        planner.supplementary_groups(primary)?;
        planner.fields();
        planner.home_directory();
        planner.shadow()?;
        let mut plan = planner.plan;
        // A host need not have the file, unless the state manages it.
        if (wanted.needs_shadow() || plan.findings.has_drift()) && is_root() {
            rules::well_formed(cx.host.local_shadow().ok().and_then(|it| it.malformed_line(&wanted.name)))?;
        }
        plan.creation.system = wanted.system;
        plan.creation.skip_login_records = wanted.nologinit;
        plan.creation.shadows_foreign = is_foreign;
        if is_foreign && found.is_some() && plan.edit.changes_own_record() {
            let detailed = format!("User {} comes from another identity source; change it there", wanted.name);
            plan.findings.obstacle("The user comes from another identity source", detailed);
        }
        Ok(Self { found, ..plan })
    }

    /// The first argument whose effect under Salt's rules is not the same, with the two outcomes in words.
    pub fn first_difference(&self, salts: &Self, wanted: &Present) -> Option<(&'static str, String)> {
        let (ours, theirs, exists) = (&self.edit, &salts.edit, self.found.is_some());
        let only_theirs = |ours: &[String], theirs: &[String]| {
            theirs.iter().filter(|name| !ours.contains(name)).cloned().collect::<Vec<_>>().join(", ")
        };
        let joining = if wanted.optional_groups.0.is_some() { "optional_groups" } else { "groups" };
        let (joined, left) = (only_theirs(&ours.join, &theirs.join), only_theirs(&ours.leave, &theirs.leave));
        let new_home = || wanted.home.0.as_ref().map_or_else(|| default_home(&wanted.name), PathBuf::from);
        let home = match (&self.missing_home, &salts.missing_home) {
            (None, Some(home)) => Some(home.into()),
            _ => (salts.creation.make_home && !self.creation.make_home).then(new_home).filter(|home| !home.exists()),
        };
        Some(match () {
            () if exists && ours.uid.is_some() && wanted.allow_uid_change.is_none() => {
                ("allow_uid_change", "The uid is changed; Salt would refuse".into())
            }
            () if exists && ours.gid.is_some() && wanted.allow_gid_change.is_none() => {
                ("allow_gid_change", "The primary group is changed; Salt would refuse".into())
            }
            () if ours.uid != theirs.uid => ("uid", "A uid of 0 is not set; Salt would set it".into()),
            () if ours.gid != theirs.gid => ("gid", "A gid of 0 is not set; Salt would set it".into()),
            () if !joined.is_empty() => (joining, format!("The user does not join {joined}; Salt would add it")),
            () if !left.is_empty() => ("remove_groups", format!("The user stays in {left}; Salt would take it out")),
            () if home.is_none() && ours.gecos != theirs.gecos => {
                ("fullname", "The full name stays; Salt would clear it".into())
            }
            () => ("createhome", format!("No home is made; Salt would make {}", home?.display())),
        })
    }
}

/// A home such as `/dev/null` says that the account has none.
pub fn is_device(home: &str) -> bool {
    Path::new(home).metadata().is_ok_and(|found| found.file_type().is_char_device())
}

impl Planner<'_> {
    fn uid(&mut self) -> Result<()> {
        // No mode renumbers an existing user to 0.
        let is_managed = |uid: &u32| *uid != 0 || (self.found.is_none() && !self.policy.blank_is_unmanaged);
        let Some(uid) = self.wanted.uid.0.filter(is_managed) else { return Ok(()) };
        if self.plan.findings.compare("uid", self.found.map(|user| user.uid), Some(uid)).is_none() {
            return Ok(());
        }
        self.plan.edit.uid = Some(uid);
        self.plan.edit.shares_uid = self.wanted.unique.0 == Some(false);
        if let Some(user) = self.found {
            self.check_renumbering("uid", self.policy.uid, self.wanted.allow_uid_change, (user.uid, uid));
        }
        let holder = self.cx.host.user_with_uid(uid)?.filter(|holder| holder.name != self.wanted.name);
        if let Some(holder) = holder.filter(|_| !self.plan.edit.shares_uid)
            && !pending::is_pending(self.cx, Account::ChangedUser(holder.name.clone()))
        {
            let detailed = format!("uid {uid} is already taken by user {}", holder.name);
            self.plan.findings.obstacle("The uid is already taken by another user", detailed);
        }
        Ok(())
    }

    pub fn check_renumbering(&mut self, id: &str, rule: Renumbering, allowed: Option<bool>, (old, new): (u32, u32)) {
        if rule.permits(allowed) {
            return;
        }
        let detailed = match rule {
            Renumbering::Never => format!("Changing {id} ({old} -> {new}) is refused in strict mode"),
            _ => format!(
                "Changing {id} ({old} -> {new}) not permitted, set allow_{id}_change to True to force this change. \
                 Note that this will not change file ownership."
            ),
        };
        self.plan.findings.forbid("Renumbering an existing user is not permitted", detailed);
    }

    fn fields(&mut self) {
        let Plan { findings, edit, .. } = &mut self.plan;
        let mut compare = |name, observed: Option<&str>, desired: Option<&String>| {
            findings.compare(name, observed, Some(desired?.as_str()))?.map(str::to_owned)
        };
        edit.home = compare("home", self.found.map(|user| &*user.home), self.wanted.home.0.as_ref());
        edit.shell = compare("shell", self.found.map(|user| &*user.shell), self.wanted.shell.0.as_ref());
        let parts = self.found.map(|user| gecos_parts(&user.gecos));
        for (index, (name, desired)) in GECOS.into_iter().zip(self.wanted.gecos()).enumerate() {
            let is_blank = |text: &&String| text.is_empty() && name == "fullname" && self.policy.blank_is_unmanaged;
            let observed = Some(parts.map_or("", |parts| parts[index]));
            edit.gecos[index] = compare(name, observed, desired.filter(|text| !is_blank(text)));
        }
    }

    fn home_directory(&mut self) {
        let path = self.wanted.home.0.as_ref().or(self.found.map(|user| &user.home));
        let creates =
            self.wanted.createhome.0.unwrap_or(self.policy.creates_home) && !path.is_some_and(|it| is_device(it));
        let Some(user) = self.found else {
            self.plan.creation.make_home = creates;
            return;
        };
        if let Some(new) = self.plan.edit.home.as_ref().filter(|_| self.wanted.persist_home) {
            let (has_content, is_taken) = (Path::new(&user.home).is_dir(), Path::new(new).symlink_metadata().is_ok());
            if has_content && is_taken {
                self.plan.findings.warn(format!("{} is not moved, since {new} already exists.", user.home));
            }
            self.plan.edit.move_home = has_content && !is_taken;
        }
        let home = self.wanted.home.0.as_ref().unwrap_or(&user.home);
        if creates && self.policy.repairs_home && home.starts_with('/') {
            let observed = Path::new(home).is_dir().then_some(home);
            self.plan.missing_home = self.plan.findings.compare("createhome", observed, Some(home)).flatten().cloned();
        }
    }

    fn shadow(&mut self) -> Result<()> {
        if !self.wanted.needs_shadow() {
            return Ok(());
        }
        let stored = self.found.map(|user| self.stored_shadow(user)).transpose()?;
        let Plan { findings, edit, .. } = &mut self.plan;
        edit.password = self.wanted.password.compare(stored.as_ref().map(|it| it.hash.as_str()), findings)?;
        // Storing a hash resets the day of the last change, so a declared one is set again.
        let resets_date = matches!(edit.password, Some(PasswordEdit::Set(_)));
        for (name, field, days) in self.wanted.ageing() {
            let differs = findings.compare(name, stored.as_ref().map(|it| it.days(field)), Some(days)).is_some();
            if differs || (resets_date && field == Ageing::LastChange) {
                edit.ageing.push((field, days));
            }
        }
        // Removing a password is not a change of password.
        if let Some(stored) = stored.filter(|_| resets_date && self.wanted.password.empty_password)
            && self.wanted.date.0.is_none()
        {
            edit.ageing.push((Ageing::LastChange, stored.days(Ageing::LastChange)));
        }
        Ok(())
    }

    fn stored_shadow(&self, user: &User) -> Result<Shadow> {
        match self.cx.host.local_shadow()?.named(&user.name) {
            Some(stored) => Ok(stored.clone()),
            None if self.wanted.password.password_hash.is_some() => {
                Err(Error::public("The user has no record in /etc/shadow, so its password cannot be compared"))
            }
            None => Ok(Shadow { ageing: [-1; 6], ..Shadow::default() }),
        }
    }
}
