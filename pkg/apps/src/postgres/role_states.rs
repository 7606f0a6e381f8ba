//! Users and groups, which are both roles to the server.

use zester_kit::arguments::split_at_commas;
use zester_state::prelude::*;

use super::change::{Change, Subject};
use super::connection::literal;
use super::facts::{EXISTS, Object, UNREADABLE};
use super::password::Hashing;
use super::roles::Attributes;
use super::server::Access;

/// What is left out stays as it is.
#[derive(Params)]
struct Role {
    /// The role's name.
    name: String,
    /// It may create databases.
    createdb: Option<bool>,
    /// It may create roles.
    createroles: Option<bool>,
    /// How its password is hashed. With `false`, either way will do.
    #[param(default = "md5")]
    encrypted: Hashing,
    /// It may do anything.
    superuser: Option<bool>,
    /// It may stream the server's changes.
    replication: Option<bool>,
    /// It has the privileges of its groups.
    inherit: Option<bool>,
    /// It may sign in. By default a new user may, and a new group may not.
    login: Option<bool>,
    /// Its password, or that password's hash.
    #[param(secret)]
    password: Option<String>,
    /// The password that it gets only when it is created.
    #[param(secret)]
    default_password: Option<String>,
    /// Set the password on every run, for a server that does not show its hashes.
    #[param(default)]
    refresh_password: bool,
    /// When its password expires.
    valid_until: Option<String>,
    /// Roles that it is in, as a list or separated by commas. It stays in any others.
    #[param(default)]
    groups: Vec<String>,
    #[param(flatten)]
    access: Access,
}

impl Role {
    fn attributes(&self, password: Option<&String>) -> Attributes {
        let Self { createdb, createroles, encrypted, superuser, replication, inherit, login, .. } = *self;
        let (rolepassword, valid_until, groups) =
            (password.map(Into::into), self.valid_until.clone(), self.groups.clone());
        Attributes {
            createdb,
            createroles,
            inherit,
            login,
            connlimit: None,
            encrypted,
            superuser,
            replication,
            rolepassword,
            valid_until,
            groups,
        }
    }

    fn needs_password(&self, cx: &Context, found: &Subject) -> Result<bool> {
        let Some(password) = self.password.as_ref().filter(|password| !password.is_empty()) else { return Ok(false) };
        let differs = match found.facts.value("password") {
            _ if self.refresh_password => true,
            Some(UNREADABLE) => fail!("The role that signs in may not read passwords' hashes. Set refresh_password."),
            stored => !self.encrypted.matches(&self.name, password, stored.unwrap_or_default())?,
        };
        cx.note("password", differs, || (if differs { "differs" } else { "as declared" }.into(), "as declared".into()));
        Ok(differs)
    }

    /// In the shape of Salt's changes.
    fn updates(&self, cx: &Context, found: &Subject) -> Result<Dict> {
        let updates = Dict::new();
        for (flag, argument, wanted) in self.attributes(None).flags() {
            updates.extend(
                found
                    .differs(cx, flag, wanted.map(|it| it.to_string()).as_deref())
                    .then(|| (argument.into(), wanted.into())),
            );
        }
        updates.extend(self.needs_password(cx, found)?.then(|| ("password".into(), true.into())));
        if let Some(time) = &self.valid_until {
            let query = format!("SELECT extract(epoch FROM NULLIF({}::timestamptz, 'infinity')) AS at", literal(time));
            let wanted = found
                .connection()?
                .rows(&cx.host, &query)?
                .first()
                .and_then(|row| row.get("at"))
                .filter(Value::is_true);
            let differs = cx.differs("expiry", found.facts.value("expiry"), wanted.as_ref().and_then(Value::as_str));
            updates.extend(differs.then(|| ("valid_until".into(), time.into())));
        }
        let mut missing = split_at_commas(&self.groups);
        missing.retain(|group| found.facts.value(&format!("membership of {group}")).is_none());
        updates.extend(
            cx.differs("missing groups", missing.clone(), Vec::new()).then(|| ("groups".into(), missing.into())),
        );
        Ok(updates)
    }

    fn check(&self, cx: &Context, title: &str, logs_in: bool) -> Result<Check<Change>> {
        let (name, noun) = (&self.name, title.to_lowercase());
        let found = self.access.find(cx, None, Object::Role(name.clone()))?;
        if cx.differs(EXISTS, found.facts.exists(), true) {
            let attributes = self.attributes(self.password.as_ref().or(self.default_password.as_ref()));
            let sql = Attributes { login: self.login.or(Some(logs_in)), ..attributes }.statements("CREATE", name)?;
            let change = found.change(sql, format!("The {noun} {name} has been created"), dict! { name => "Present" });
            return Ok(change.proposed(format!("{title} {name} is set to be created")));
        }
        let updates = self.updates(cx, &found)?;
        if updates.is_empty() {
            return Ok(Check::holds(format!("{title} {name} is already present")));
        }
        // Only a superuser may so much as repeat some attributes.
        let changed = |argument, given: Option<bool>| given.filter(|_| updates.contains(argument));
        let attributes = Attributes {
            superuser: changed("superuser", self.superuser),
            replication: changed("replication", self.replication),
            ..self.attributes(self.password.as_ref().filter(|_| updates.contains("password")))
        };
        let (sql, changes) = (attributes.statements("ALTER", name)?, dict! { name => updates });
        let change = found.change(sql, format!("The {noun} {name} has been updated"), changes.clone());
        Ok(Check::differs(
            Change { is_blind: self.refresh_password, ..change },
            format!("{title} {name} is set to be updated"),
            changes,
        ))
    }
}

#[derive(Params)]
struct NoRole {
    /// The role's name.
    name: String,
    #[param(flatten)]
    access: Access,
}

impl NoRole {
    fn check(&self, cx: &Context, title: &str) -> Result<Check<Change>> {
        let name = &self.name;
        let comments = ["is not present, so it cannot be removed", "is set to be removed", "has been removed"];
        Ok(self
            .access
            .find(cx, None, Object::Role(name.clone()))?
            .removal(cx, comments.map(|it| format!("{title} {name} {it}"))))
    }
}

/// Keeps a role that may sign in.
#[derive(Params)]
pub struct UserPresent {
    #[param(flatten)]
    role: Role,
}

impl State for UserPresent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.role.check(cx, "User", true)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Keeps a role for others to be in.
#[derive(Params)]
pub struct GroupPresent {
    #[param(flatten)]
    role: Role,
}

impl State for GroupPresent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.role.check(cx, "Group", false)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Removes a role. The server refuses while it owns anything or has a privilege.
#[derive(Params)]
pub struct UserAbsent {
    #[param(flatten)]
    role: NoRole,
}

impl State for UserAbsent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.role.check(cx, "User")
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Removes a role. The server refuses while it owns anything or has a privilege.
#[derive(Params)]
pub struct GroupAbsent {
    #[param(flatten)]
    role: NoRole,
}

impl State for GroupAbsent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.role.check(cx, "Group")
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}
