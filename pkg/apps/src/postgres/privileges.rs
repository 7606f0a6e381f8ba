use zester_kit::arguments::split_at_commas;
use zester_state::Mode;
use zester_state::prelude::*;

use super::change::{Change, Subject, perform};
use super::connection::identifier;
use super::facts::Object;
use super::server::{Access, Server};

const SORTS: [&str; 8] = ["TABLE", "SEQUENCE", "FUNCTION", "SCHEMA", "DATABASE", "LANGUAGE", "TABLESPACE", "GROUP"];

#[derive(Params)]
struct Privileges {
    /// The role that has them, or `public`.
    name: String,
    /// What they are on. For tables, sequences and functions, `ALL` is every one in the schema.
    object_name: String,
    /// One of table, sequence, function, schema, database, language, tablespace and group.
    object_type: String,
    /// Such as `SELECT`, or `ALL`. A group takes none.
    #[param(default)]
    privileges: Vec<String>,
    /// The role may grant them to others.
    #[param(default)]
    grant_option: bool,
    /// The schema of a table, a sequence or a function.
    #[param(default = "public")]
    prepend: String,
}

impl Privileges {
    fn is_group(&self) -> bool {
        self.object_type.eq_ignore_ascii_case("group")
    }

    fn object(&self) -> Result<Object> {
        let (role, sort) = (self.name.clone(), self.object_type.to_uppercase());
        let is_all = SORTS[..3].contains(&&*sort) && self.object_name.eq_ignore_ascii_case("ALL");
        match (self.is_group(), self.privileges.is_empty()) {
            _ if !SORTS.contains(&&*sort) => fail!("Invalid object_type: {} provided", self.object_type),
            (true, true) => Ok(Object::Role(role)),
            (true, false) => fail!("The privileges option should not be set for object_type group"),
            (false, true) => fail!("'privileges' is needed for a {}", self.object_type),
            _ => Ok(Object::Grants {
                role,
                sort,
                schema: self.prepend.clone(),
                name: (!is_all).then(|| self.object_name.clone()),
            }),
        }
    }

    /// Each as GRANT names it, with whether the role has it and may pass it on.
    fn held(&self, found: &Subject) -> Result<Vec<(String, Option<bool>)>> {
        if self.is_group() {
            let value = found.facts.value(&format!("membership of {}", self.object_name));
            return Ok(vec![(identifier(&self.object_name), value.and_then(|value| value.parse().ok()))]);
        }
        let mut held = Vec::new();
        for privilege in split_at_commas(&self.privileges) {
            let (start, count) = match &*privilege.trim().to_uppercase() {
                "ALL" | "ALL PRIVILEGES" => (String::new(), held.len()),
                "TEMP" => ("TEMPORARY ON ".into(), held.len()),
                one => (format!("{one} ON "), held.len()),
            };
            let facts = found.facts.0.iter().filter(|fact| fact.key.starts_with(&start));
            held.extend(facts.map(|fact| (fact.key.clone(), fact.value.parse().ok())));
            if held.len() == count && !found.facts.0.is_empty() {
                fail!("Invalid privilege(s): {privilege} provided for object {}", self.object_type);
            }
        }
        Ok(held)
    }

    fn shown(&self) -> String {
        if self.is_group() { self.object_name.clone() } else { self.privileges.join(",") }
    }

    fn granting(&self, cx: &Context, found: Subject) -> Result<Check<Change>> {
        let (name, shown, mut lacking) = (&self.name, self.shown(), self.held(&found)?);
        let is_missing = lacking.is_empty() && !self.object_name.eq_ignore_ascii_case("ALL");
        if is_missing && cx.mode() == Mode::Apply {
            fail!("There is no {} {}", self.object_type, self.object_name);
        }
        lacking.retain(|(_, held)| held.is_none_or(|is_grantable| self.grant_option && !is_grantable));
        if !cx.differs("granted", lacking.is_empty() && !is_missing && found.connection().is_ok(), true) {
            return Ok(Check::holds("The requested privilege(s) are already set"));
        }
        let option = match (self.grant_option, self.is_group()) {
            (false, _) => "",
            (true, false) => " WITH GRANT OPTION",
            (true, true) => " WITH ADMIN OPTION",
        };
        let sql: String =
            lacking.iter().map(|(what, _)| format!("GRANT {what} TO {}{option};", identifier(name))).collect();
        let done = format!("The privilege(s): {shown} have been granted to {name}");
        let change = found.change(format!("BEGIN; {sql} COMMIT;"), done, dict! { name => "Present" });
        Ok(change.proposed(format!("The privilege(s): {shown} are set to be granted to {name}")))
    }

    fn revoking(&self, cx: &Context, found: Subject) -> Result<Check<Change>> {
        let (name, shown, held) = (&self.name, self.shown(), self.held(&found)?);
        let held = held.iter().filter(|(_, held)| held.is_some());
        let sql: String = held.map(|(what, _)| format!("REVOKE {what} FROM {};", identifier(name))).collect();
        if !cx.differs("granted", !sql.is_empty(), false) {
            return Ok(Check::holds("The requested privilege(s) are not set so cannot be revoked"));
        }
        let done = format!("The privilege(s): {shown} have been revoked from {name}");
        let change = found.change(format!("BEGIN; {sql} COMMIT;"), done, dict! { name => "Absent" });
        Ok(change.proposed(format!("The privilege(s): {shown} are set to be revoked from {name}")))
    }
}

/// Whether a role has been granted these privileges.
#[function("postgres.has_privileges")]
fn has_privileges(cx: &Context, #[param(flatten)] asked: Privileges, #[param(flatten)] server: Server) -> Result<bool> {
    let held = asked.held(&server.find(cx, asked.object()?)?)?;
    Ok(!held.is_empty()
        && held.iter().all(|(_, held)| held.is_some_and(|is_grantable| is_grantable || !asked.grant_option)))
}

/// Grants privileges. It gives false if the role has them already.
#[function("postgres.privileges_grant")]
fn privileges_grant(cx: &Scope, #[param(flatten)] asked: Privileges, #[param(flatten)] server: Server) -> Result<bool> {
    perform(cx, asked.granting(cx, server.find(cx, asked.object()?)?)?)
}

/// Revokes privileges. It gives false if the role has none of them.
#[function("postgres.privileges_revoke")]
fn privileges_revoke(
    cx: &Scope,
    #[param(flatten)] asked: Privileges,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    perform(cx, asked.revoking(cx, server.find(cx, asked.object()?)?)?)
}

/// Keeps a role's privileges on something in the database `maintenance_db`, or its membership of a group.
#[derive(Params)]
pub struct Present {
    #[param(flatten)]
    asked: Privileges,
    #[param(flatten)]
    access: Access,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.asked.granting(cx, self.access.find(cx, None, self.asked.object()?)?)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Revokes a role's privileges on something in the database `maintenance_db`, or its membership of a group.
#[derive(Params)]
pub struct Absent {
    #[param(flatten)]
    asked: Privileges,
    #[param(flatten)]
    access: Access,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.asked.revoking(cx, self.access.find(cx, None, self.asked.object()?)?)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}
