use zester_state::prelude::*;

use super::change::{Change, perform};
use super::connection::identifier;
use super::facts::{EXISTS, Object};
use super::server::Access;

const SCHEMAS: &str = "SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace";

/// A database's schemas, by name.
#[function("postgres.schema_list")]
fn schema_list(cx: &Context, dbname: String, #[param(flatten)] access: Access) -> Result<Dict> {
    Ok(access.server(Some(&dbname)).listing(cx, SCHEMAS))
}

/// Whether a schema exists.
#[function("postgres.schema_exists")]
fn schema_exists(cx: &Context, dbname: String, name: String, #[param(flatten)] access: Access) -> Result<bool> {
    Ok(schema_list(cx, dbname, access)?.contains(&name))
}

/// Creates a schema. It gives false if there is one already.
#[function("postgres.schema_create")]
fn schema_create(
    cx: &Scope,
    dbname: String,
    name: String,
    owner: Option<String>,
    #[param(flatten)] access: Access,
) -> Result<bool> {
    perform(cx, Present { name, dbname, owner, access }.check(cx)?)
}

/// Drops an empty schema. It gives false if there is none.
#[function("postgres.schema_remove")]
fn schema_remove(cx: &Scope, dbname: String, name: String, #[param(flatten)] access: Access) -> Result<bool> {
    perform(cx, Absent { name, dbname, access }.check(cx)?)
}

/// Keeps a schema.
#[derive(Params)]
pub struct Present {
    /// The schema's name.
    name: String,
    /// Its database.
    dbname: String,
    /// The role that owns it when it is created.
    owner: Option<String>,
    #[param(flatten)]
    access: Access,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let Self { name, dbname, owner, access } = self;
        let found = access.find(cx, Some(dbname), Object::Schema(name.clone()))?;
        if !cx.differs(EXISTS, found.facts.exists(), true) {
            return Ok(Check::holds(format!("Schema {name} already exists in database {dbname}")));
        }
        let owner = owner.as_ref().map(|owner| format!(" AUTHORIZATION {}", identifier(owner))).unwrap_or_default();
        let done = format!("Schema {name} has been created in database {dbname}");
        let change =
            found.change(format!("CREATE SCHEMA {}{owner}", identifier(name)), done, dict! { name => "Present" });
        Ok(change.proposed(format!("Schema {name} is set to be created in database {dbname}.")))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Drops a schema. The server refuses unless it is empty.
#[derive(Params)]
pub struct Absent {
    /// The schema's name.
    name: String,
    /// Its database.
    dbname: String,
    #[param(flatten)]
    access: Access,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let Self { name, dbname, access } = self;
        let comments = [
            format!("Schema {name} is not present in database {dbname}, so it cannot be removed"),
            format!("Schema {name} is set to be removed from database {dbname}"),
            format!("Schema {name} has been removed from database {dbname}"),
        ];
        Ok(access.find(cx, Some(dbname), Object::Schema(name.clone()))?.removal(cx, comments))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}
