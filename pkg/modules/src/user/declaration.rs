//! The arguments of `user.present`, and the checks that need no look at the host.

use zester_host::accounts::Ageing;
use zester_state::prelude::*;

use super::password::Password;
use crate::accounts::arguments::{Day, Flag, Given, GroupRef, Unsettable};
use crate::accounts::{Policy, rules};

const STRICT_ARGUMENTS: [&str; 13] = [
    "name",
    "uid",
    "group",
    "gid",
    "groups",
    "remove_groups",
    "shell",
    "home",
    "create_home",
    "createhome",
    "system",
    "fullname",
    "password_hash",
];

/// The comma-separated parts of the comment field, in order.
pub const GECOS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// Makes sure that a user exists, with the attributes that are declared. Others are left alone.
///
/// Some defaults depend on the minion's `account_mode`.
#[derive(Default, Params)]
#[params(no_effect = "loginclass win_homedrive win_profile win_logonscript win_description")]
pub struct Present {
    #[param(flatten)]
    given: Given,
    /// The user's name.
    pub name: String,
    /// The user's id. The system picks one by default.
    pub uid: Unsettable<u32>,
    /// The primary group, which has to exist.
    pub gid: Unsettable<GroupRef>,
    /// The primary group's name. A named `gid` beats it, and it beats a numeric one. Strict mode spells it `group`.
    #[param(alias = "group")]
    pub primary_group: Unsettable<String>,
    /// Whether the user has a primary group of the same name. The system decides by default.
    pub usergroup: Option<bool>,
    /// Supplementary groups, which have to exist.
    pub groups: Unsettable<Vec<String>>,
    /// Groups that the user may stay in. In salt mode, the user joins those that exist.
    pub optional_groups: Unsettable<Vec<String>>,
    /// Leave all other groups. True by default in salt mode only.
    pub remove_groups: Flag,
    /// The home directory's path.
    pub home: Unsettable<String>,
    /// Make the home directory. True by default in salt mode only.
    #[param(alias = "create_home")]
    pub createhome: Flag,
    /// Move the content of the home directory when its path changes.
    #[param(default)]
    pub persist_home: bool,
    /// The login shell.
    pub shell: Unsettable<String>,
    /// Take the id of a new user from the system range.
    #[param(default)]
    pub system: bool,
    /// False lets the user share its uid with another.
    pub unique: Flag,
    /// Leave a new user out of the lastlog and faillog databases.
    #[param(default)]
    pub nologinit: bool,
    /// Whether an existing user may get another uid. False by default in salt mode.
    pub allow_uid_change: Option<bool>,
    /// Whether an existing user may get another primary group. False by default in salt mode.
    pub allow_gid_change: Option<bool>,
    /// Look at the local files only, even if another identity source has the name.
    #[param(default)]
    pub local: bool,
    /// The user's full name.
    pub fullname: Option<String>,
    /// The room number in the comment field.
    pub roomnumber: Option<String>,
    /// The work phone in the comment field.
    pub workphone: Option<String>,
    /// The home phone in the comment field.
    pub homephone: Option<String>,
    /// The rest of the comment field, which may hold commas.
    pub other: Option<String>,
    #[param(flatten)]
    pub password: Password,
    /// The day of the last password change, as a date or counted from 1970.
    pub date: Unsettable<Day>,
    /// The days that have to pass between password changes.
    pub mindays: Unsettable<i64>,
    /// The days after which the password has to be changed.
    pub maxdays: Unsettable<i64>,
    /// The days of warning before the password expires.
    pub warndays: Unsettable<i64>,
    /// The days after the password expires until the account is locked.
    pub inactdays: Unsettable<i64>,
    /// The day the account expires, as a date or counted from 1970; -1 for never.
    pub expire: Unsettable<Day>,
}

impl Present {
    pub fn gecos(&self) -> [Option<&String>; 5] {
        [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other].map(Option::as_ref)
    }

    /// The declared ageing fields, with their arguments' names.
    pub fn ageing(&self) -> impl Iterator<Item = (&'static str, Ageing, i64)> {
        let fields = [
            ("date", Ageing::LastChange, self.date.0.map(|day| day.0)),
            ("mindays", Ageing::Minimum, self.mindays.0),
            ("maxdays", Ageing::Maximum, self.maxdays.0),
            ("warndays", Ageing::Warning, self.warndays.0),
            ("inactdays", Ageing::Inactive, self.inactdays.0),
            // Salt ignores an expiry of 0, which the system's tools do not agree on.
            ("expire", Ageing::Expiry, self.expire.0.map(|day| day.0).filter(|day| *day != 0)),
        ];
        fields.into_iter().filter_map(|(name, field, days)| Some((name, field, days?)))
    }

    pub fn needs_shadow(&self) -> bool {
        self.password.is_managed() || self.ageing().next().is_some()
    }

    pub fn primary(&self, policy: &Policy) -> Option<GroupRef> {
        match (&self.gid.0, &self.primary_group.0) {
            (Some(GroupRef::Name(name)), _) | (_, Some(name)) => Some(GroupRef::Name(name.clone())),
            (Some(GroupRef::Gid(0)), None) if policy.blank_is_unmanaged => None,
            (gid, None) => gid.clone(),
        }
    }

    pub fn validate(&self, policy: &Policy) -> Result<()> {
        if policy.narrow_arguments {
            self.given.keep_to(&STRICT_ARGUMENTS)?;
            if self.remove_groups.0 == Some(true) {
                return Err(Error::public("'remove_groups' is refused in strict mode, which only adds memberships"));
            }
        } else if self.given.has("group") {
            let advice = "write 'primary_group' for the primary group, or 'groups' for others";
            return Err(Error::public(format_args!("'group' is an argument of strict mode only; {advice}")));
        }
        rules::name(policy, "name", &self.name)?;
        self.uid.0.map_or(Ok(()), |uid| rules::id(policy, "uid", uid))?;
        if let Some(GroupRef::Name(name)) = self.primary(policy) {
            rules::name(policy, "gid", &name)?;
        }
        for (argument, names) in [("groups", &self.groups), ("optional_groups", &self.optional_groups)] {
            names.0.iter().flatten().try_for_each(|name| rules::name(policy, argument, name))?;
        }
        for (argument, path) in [("home", &self.home), ("shell", &self.shell)] {
            path.0.iter().try_for_each(|path| rules::path(policy, argument, path))?;
        }
        if let Some((argument, ..)) = self.ageing().find(|(.., days)| *days < -1) {
            return Err(Error::public(format_args!("'{argument}' must be a number of days, or -1 for none")));
        }
        self.validate_gecos()?;
        self.password.validate()
    }

    fn validate_gecos(&self) -> Result<()> {
        for (argument, text) in GECOS.into_iter().zip(self.gecos()) {
            let Some(text) = text else { continue };
            rules::field(argument, text)?;
            if argument != "other" && text.contains(',') {
                fail!("Unsupported char ',' in {text}");
            }
        }
        Ok(())
    }
}
