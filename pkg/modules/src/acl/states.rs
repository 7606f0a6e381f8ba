use std::path::PathBuf;

use zester_host::files::Grantee;
use zester_kit::files::access::Role;
use zester_state::prelude::*;

use super::edit::{Listed, Rights, Sort, granting, letters, revoking};

const HOLDS: &str = "Permissions are in the desired state";

#[derive(Params)]
struct Target {
    /// The file or directory.
    name: PathBuf,
    /// The type of entry.
    acl_type: Sort,
    /// Also all that is below a directory.
    #[param(default)]
    recurse: bool,
}

#[derive(Params)]
struct Grant {
    /// What the entry allows, such as `rwx`. `X` allows executing where someone may already, and entering directories.
    #[param(default)]
    perms: Rights,
    /// Remove all other entries when these have to be set.
    #[param(default)]
    force: bool,
}

#[derive(Default)]
pub struct Change {
    entries: Vec<Listed>,
    done: Report,
}

impl Change {
    fn proposed(self, preview: String) -> Result<Check<Self>> {
        let effects: Vec<_> = self.entries.iter().map(|entry| Effect::Entry(entry.path.clone())).collect();
        let changes = self.done.changes.clone();
        Ok(Check::differs(self, preview, changes).foreseeing(effects))
    }

    fn perform(self, host: Writer) -> Result<Report> {
        for (done, entry) in self.entries.iter().enumerate() {
            entry.write(host).map_err(|error| Error { possibly_changed: done > 0, ..error })?;
        }
        Ok(self.done)
    }
}

impl Target {
    fn awaited(&self, cx: &Context) -> Option<Check<Change>> {
        let preview = format!("{} does not exist yet. An earlier state may create it.", self.name.display());
        let is_awaited = !self.name.exists() && cx.forecast().may_create(&self.name);
        is_awaited.then(|| Check::differs(Change::default(), preview, dict! { "awaiting" => &self.name }))
    }

    fn grant(&self, cx: &Context, names: &[String], Grant { perms, force }: &Grant) -> Result<Check<Change>> {
        let (sort, who) = (&self.acl_type, names.join(", "));
        let grantees = names.iter().map(|name| sort.grantee(cx, name)).collect::<Result<Vec<_>>>()?;
        if let Some(awaited) = self.awaited(cx) {
            return Ok(awaited);
        }
        let found = Listed::at(cx, &self.name, self.recurse)?;
        let old =
            found.first().zip(grantees.first()).and_then(|(top, it)| sort.list(&top.acls).effective(*it)).map(letters);
        let entries = granting(found, sort, &grantees, perms, *force)?;
        cx.note("perms", !entries.is_empty(), || (old.clone().into(), (&perms.text).into()));
        if entries.is_empty() {
            return Ok(Check::holds(HOLDS));
        }
        let side = |perms: &str| dict! { "acl_name" => &who, "acl_type" => sort.to_string(), "perms" => perms };
        let (changes, new) = (dict! { "new" => side(&perms.text) }, &perms.text);
        changes.extend(old.as_deref().map(|old| ("old".into(), side(old).into())));
        let (preview, done) = match old {
            Some(old) => (format!("Updated permissions will be applied for {who}: {old} -> {new}"), "Updated"),
            None => (format!("New permissions will be applied for {who}: {new}"), "Applied new"),
        };
        Change { entries, done: Report::new(format!("{done} permissions for {who}"), changes) }.proposed(preview)
    }

    fn revoke(&self, cx: &Context, names: &[String]) -> Result<Check<Change>> {
        let sort = &self.acl_type;
        if let Some(awaited) = self.awaited(cx) {
            return Ok(awaited);
        }
        let role = if sort.grantee(cx, "")? == Grantee::Owner { Role::User } else { Role::Group };
        let mut grantees = Vec::new();
        for name in names {
            // No entry can be told to be that of an account which has gone.
            if name.is_empty() || role.id_of(cx, &name.into())?.is_some() {
                grantees.push(sort.grantee(cx, name)?);
            }
        }
        let entries = revoking(Listed::at(cx, &self.name, self.recurse)?, sort, &grantees)?;
        if !cx.differs("present", !entries.is_empty(), false) {
            return Ok(Check::holds(HOLDS));
        }
        let changes = dict! { "old" => dict! { "acl_name" => names.join(", "), "acl_type" => sort.to_string() } };
        Change { entries, done: Report::new("Removing permissions", changes) }.proposed("Removing permissions".into())
    }
}

/// Keeps an entry in an access control list.
#[derive(Params)]
pub struct Present {
    #[param(flatten)]
    target: Target,
    /// The user or group. Without one it is the entry of the owner, or of the owning group.
    #[param(default)]
    acl_name: String,
    #[param(flatten)]
    grant: Grant,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.target.grant(cx, std::slice::from_ref(&self.acl_name), &self.grant)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.perform(host)
    }
}

/// Keeps the same entry for several users or groups.
#[derive(Params)]
pub struct ListPresent {
    #[param(flatten)]
    target: Target,
    /// The users or groups.
    #[param(default)]
    acl_names: Vec<String>,
    #[param(flatten)]
    grant: Grant,
}

impl State for ListPresent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.target.grant(cx, &self.acl_names, &self.grant)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.perform(host)
    }
}

/// Removes an entry from an access control list.
#[derive(Params)]
#[params(no_effect = "perms")]
pub struct Absent {
    #[param(flatten)]
    target: Target,
    /// The user or group.
    #[param(default)]
    acl_name: String,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.target.revoke(cx, std::slice::from_ref(&self.acl_name))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.perform(host)
    }
}

/// Removes the entries of several users or groups.
#[derive(Params)]
pub struct ListAbsent {
    #[param(flatten)]
    target: Target,
    /// The users or groups.
    #[param(default)]
    acl_names: Vec<String>,
}

impl State for ListAbsent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.target.revoke(cx, &self.acl_names)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.perform(host)
    }
}
