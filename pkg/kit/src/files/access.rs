//! Owners and modes.

use std::fmt;
use std::path::Path;

use zester_host::files::{Attributes, Links, Stat};
use zester_host::process::own_uid;
use zester_state::prelude::*;

use super::work::{Action, Work};
use crate::pending;

/// Stands in a preview for an account that does not exist yet. No file has it.
const PENDING_ID: u32 = u32::MAX;

/// Permission bits. The digits of an integer are octal too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Permissions(pub u32);

impl FromArg for Permissions {
    fn expected() -> String {
        "an octal mode such as 0644".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value)?;
        let digits = text.trim_matches(['"', '\'']);
        u32::from_str_radix(digits.strip_prefix("0o").unwrap_or(digits), 8)
            .ok()
            .filter(|bits| *bits <= 0o7777)
            .map(Self)
    }
}

impl From<Permissions> for Value {
    fn from(permissions: Permissions) -> Self {
        format!("{:04o}", permissions.0).into()
    }
}

impl Permissions {
    /// The mode for directories made for a file of this mode: whoever may do anything with it may enter them.
    pub fn for_parents(self) -> Self {
        let class = |shift: u32| (self.0 >> shift & 7 | u32::from(self.0 >> shift & 7 != 0)) << shift;
        Self(class(6) | class(3) | class(0))
    }
}

#[derive(Clone, Copy)]
pub enum FileMode {
    Fixed(Permissions),
    /// That of the source.
    Keep,
}

impl FromArg for FileMode {
    fn expected() -> String {
        format!("{}, or keep", Permissions::expected())
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let keeps = value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("keep"));
        if keeps { Some(Self::Keep) } else { Permissions::from_arg(value).map(Self::Fixed) }
    }
}

/// A user or a group. An integer is an id; digits in a string are one only if no account has that name.
#[derive(Clone)]
pub struct Account(pub Value);

impl FromArg for Account {
    fn expected() -> String {
        "a name or a numeric id".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let is_id = u32::from_arg(value).is_some_and(|id| id != PENDING_ID);
        (is_id || value.as_str().is_some() || !value.is_true()).then(|| Self(value.clone()))
    }
}

#[derive(Clone, Copy)]
pub enum Role {
    User,
    Group,
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if matches!(self, Self::User) { "User" } else { "Group" })
    }
}

impl Role {
    pub fn id_of(self, cx: &Context, account: &Value) -> Result<Option<u32>> {
        let named = match (self, account.as_str()) {
            (_, None) => None,
            (Self::User, Some(name)) => cx.host.user_named(name)?.map(|user| user.uid),
            (Self::Group, Some(name)) => cx.host.group_named(name)?.map(|group| group.gid),
        };
        Ok(named.or_else(|| u32::from_arg(account)))
    }

    /// The name, or the id itself if no account has it.
    pub fn name_of(self, cx: &Context, id: u32) -> Value {
        let name = match self {
            Self::User => cx.host.user_with_uid(id).ok().flatten().map(|user| user.name),
            Self::Group => cx.host.group_with_gid(id).ok().flatten().map(|group| group.name),
        };
        name.map_or(id.into(), Value::from)
    }

    fn resolve(self, cx: &Context, account: Option<&Account>) -> Result<Option<(u32, Value)>> {
        let is_given = |value: &&Value| value.is_true() || matches!(value, Value::Int(_));
        let Some(given) = account.map(|account| &account.0).filter(is_given) else { return Ok(None) };
        let is_pending = if matches!(self, Self::User) { pending::user } else { pending::group };
        match self.id_of(cx, given)? {
            Some(id) => Ok(Some((id, given.clone()))),
            None if is_pending(cx, &given.to_string()) => Ok(Some((PENDING_ID, given.clone()))),
            None => fail!("{self} {given} is not available"),
        }
    }
}

/// Who is to own something.
#[derive(Default, Params)]
pub struct Owners {
    /// The owner, by name or uid.
    #[param(alias = "owner")]
    pub user: Option<Account>,
    /// The group, by name or gid.
    pub group: Option<Account>,
}

impl Owners {
    pub fn resolve(&self, cx: &Context, mode: Option<Permissions>) -> Result<Access> {
        let user = Role::User.resolve(cx, self.user.as_ref())?;
        Ok(Access { user, group: Role::Group.resolve(cx, self.group.as_ref())?, mode })
    }
}

/// An owner, a group and a mode, as far as they are managed. Each id has the name by which it was asked for.
#[derive(Clone, Default)]
pub struct Access {
    pub user: Option<(u32, Value)>,
    pub group: Option<(u32, Value)>,
    pub mode: Option<Permissions>,
}

impl Access {
    pub fn with_mode(&self, mode: Option<Permissions>) -> Self {
        Self { mode, ..self.clone() }
    }

    /// Without an owner, the account that zester runs as. Without a group, the owner's.
    pub fn or_own(mut self, cx: &Context) -> Result<Self> {
        let (uid, _) = self.user.get_or_insert_with(|| (own_uid(), Role::User.name_of(cx, own_uid())));
        if self.group.is_none() {
            let gid = cx.host.user_with_uid(*uid)?.map_or(0, |user| user.gid);
            self.group = Some((gid, Role::Group.name_of(cx, gid)));
        }
        Ok(self)
    }

    pub fn attributes(&self) -> Attributes {
        let id = |account: &Option<(u32, Value)>| account.as_ref().map(|(id, _)| *id);
        Attributes { uid: id(&self.user), gid: id(&self.group), mode: self.mode.map(|mode| mode.0) }
    }

    /// What differs, as Salt's changes. A link has no mode.
    pub fn differences(&self, found: &Stat) -> Vec<(Value, Value)> {
        let other = |key: &str, wanted: &Option<(u32, Value)>, id| {
            wanted.as_ref().filter(|(wanted, _)| *wanted != id).map(|(_, name)| (key.into(), name.clone()))
        };
        let mode = self.mode.filter(|mode| mode.0 != found.mode && !found.is_link());
        let mode = mode.map(|mode| ("mode".into(), mode.into()));
        [other("user", &self.user, found.uid), other("group", &self.group, found.gid), mode]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Notes each managed dimension for an audit.
    pub fn note(&self, cx: &Context, found: &Stat) {
        let accounts = [("user", Role::User, &self.user, found.uid), ("group", Role::Group, &self.group, found.gid)];
        for (dimension, role, wanted, id) in accounts {
            if let Some((wanted, name)) = wanted {
                cx.note(dimension, *wanted != id, || (role.name_of(cx, id), name.clone()));
            }
        }
        if let Some(mode) = self.mode.filter(|_| !found.is_link()) {
            cx.differs("mode", Permissions(found.mode), mode);
        }
    }

    /// The work that gives an existing entry this access. `found` is a link only if the link itself is meant.
    pub fn enforce(&self, path: &Path, found: &Stat, links: Links) -> Option<Work> {
        let differences = Some(self.differences(found)).filter(|differences| !differences.is_empty())?;
        let mut work = Work::default();
        work.changes.extend(differences);
        work.push(Action::SetAttributes(path.to_owned(), links, self.attributes()));
        Some(work)
    }
}
