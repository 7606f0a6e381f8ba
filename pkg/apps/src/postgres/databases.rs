use zester_state::prelude::*;

use super::change::{Change, Subject, perform};
use super::connection::{identifier, literal};
use super::facts::{EXISTS, Object};
use super::server::{Access, Server};

const DATABASES: &str = r#"
    SELECT datname AS name, pg_get_userbyid(datdba) AS "Owner", pg_encoding_to_char(encoding) AS "Encoding",
        datcollate AS "Collate", datctype AS "Ctype", datacl AS "Access privileges", spcname AS "Tablespace"
    FROM pg_database JOIN pg_tablespace ON pg_tablespace.oid = dattablespace"#;

/// The databases, by name.
#[function("postgres.db_list")]
fn db_list(cx: &Context, #[param(flatten)] server: Server) -> Result<Dict> {
    Ok(server.listing(cx, DATABASES))
}

/// Whether a database exists.
#[function("postgres.db_exists")]
fn db_exists(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    Ok(db_list(cx, server)?.contains(&name))
}

/// What a new database is made with. Each has the server's default.
#[derive(Default, Params)]
struct Making {
    /// Where its files go.
    tablespace: Option<String>,
    /// Its character set.
    encoding: Option<String>,
    /// The locale that sorts its text.
    lc_collate: Option<String>,
    /// The locale that classes its characters.
    lc_ctype: Option<String>,
    /// The role that owns it.
    owner: Option<String>,
    /// The database to copy.
    template: Option<String>,
}

impl Making {
    fn statement(&self, name: &str) -> String {
        let options = [
            ("TABLESPACE", self.tablespace.as_deref().map(identifier)),
            ("OWNER", self.owner.as_deref().map(identifier)),
            ("TEMPLATE", self.template.as_deref().map(identifier)),
            ("ENCODING", self.encoding.as_deref().map(literal)),
            ("LC_COLLATE", self.lc_collate.as_deref().map(literal)),
            ("LC_CTYPE", self.lc_ctype.as_deref().map(literal)),
        ];
        let options: String =
            options.into_iter().filter_map(|(key, value)| Some(format!(" {key} = {}", value?))).collect();
        format!("CREATE DATABASE {}{options};", identifier(name))
    }

    /// Of a database that exists.
    fn alteration(&self, cx: &Context, name: &str, found: Subject, recurses: bool) -> Result<Check<Change>> {
        // The server takes `utf-8` for `UTF8`.
        let encoding = self.encoding.as_ref().map(|given| {
            let query = format!("SELECT pg_encoding_to_char(pg_char_to_encoding({})) AS name", literal(given));
            let rows = found.connection()?.rows(&cx.host, &query)?;
            Ok::<_, Error>(rows.first().and_then(|row| row.get("name")).unwrap_or_default().to_string())
        });
        let fixed =
            [("encoding", &encoding.transpose()?), ("lc_collate", &self.lc_collate), ("lc_ctype", &self.lc_ctype)];
        if let Some((key, _)) = fixed.iter().find(|(key, wanted)| found.differs(cx, key, wanted.as_deref())) {
            let is = found.facts.value(key).unwrap_or_default();
            fail!("Database {name} has wrong parameters which couldn't be changed on fly. Its {key} is {is}.");
        }
        let mut steps = Vec::new();
        for (key, clause, wanted) in
            [("owner", "OWNER TO", &self.owner), ("tablespace", "SET TABLESPACE", &self.tablespace)]
        {
            let wanted = wanted.as_deref().filter(|wanted| found.differs(cx, key, Some(wanted)));
            steps.extend(
                wanted.map(|wanted| format!("ALTER DATABASE {} {clause} {};", identifier(name), identifier(wanted))),
            );
        }
        if steps.is_empty() {
            return Ok(Check::holds(format!("Database {name} is already present")));
        }
        let (inside, done) =
            (found.connection()?.to(name), format!("Parameters for database {name} have been changed"));
        let mut change = found.change(steps.concat(), done, dict! { name => "Parameters changed" });
        if let Some(owner) = self.owner.as_ref().filter(|_| recurses) {
            let things = Subject::find(cx, inside, Object::Owners)?;
            let others = things.facts.0.iter().filter(|thing| thing.value != *owner);
            let sql: String =
                others.map(|thing| format!("ALTER {} OWNER TO {};", thing.key, identifier(owner))).collect();
            // First, so that a run that fails here still finds work to do the next time.
            change.steps.insert(0, (things, format!("BEGIN; {sql} COMMIT;")));
        }
        Ok(change.proposed(format!("Database {name} exists, but parameters need to be changed")))
    }
}

/// Creates a database.
#[function("postgres.db_create")]
fn db_create(
    cx: &Scope,
    name: String,
    #[param(flatten)] server: Server,
    #[param(flatten)] making: Making,
) -> Result<bool> {
    server.find(cx, Object::Database(name.clone()))?.alter(cx.writer()?, &making.statement(&name))
}

/// Changes a database's tablespace or owner.
#[function("postgres.db_alter")]
fn db_alter(
    cx: &Scope,
    name: String,
    #[param(flatten)] server: Server,
    tablespace: Option<String>,
    owner: Option<String>,
    /// The new owner also gets all that is in the database.
    #[param(default)]
    owner_recurse: bool,
) -> Result<bool> {
    let (found, making) =
        (server.find(cx, Object::Database(name.clone()))?, Making { tablespace, owner, ..Making::default() });
    perform(cx, making.alteration(cx, &name, found, owner_recurse)?).map(|_| true)
}

/// Ends the sessions first, as Salt does.
fn drop_statements(name: &str) -> String {
    let sessions = format!("pg_stat_activity WHERE datname = {} AND pid <> pg_backend_pid()", literal(name));
    format!("SELECT pg_terminate_backend(pid) FROM {sessions}; DROP DATABASE {};", identifier(name))
}

/// Drops a database, which is not revertible.
#[function("postgres.db_remove")]
fn db_remove(cx: &Scope, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    server.find(cx, Object::Database(name.clone()))?.alter(cx.writer()?, &drop_statements(&name))
}

/// Keeps a database. Its encoding and locales cannot change once it exists.
#[derive(Params)]
pub struct Present {
    /// The database's name.
    name: String,
    #[param(flatten)]
    making: Making,
    /// A new owner also gets all that is in the database.
    #[param(default)]
    owner_recurse: bool,
    #[param(flatten)]
    access: Access,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, found) = (&self.name, self.access.find(cx, None, Object::Database(self.name.clone()))?);
        if !cx.differs(EXISTS, found.facts.exists(), true) {
            return self.making.alteration(cx, name, found, self.owner_recurse);
        }
        let done = format!("The database {name} has been created");
        let change = found.change(self.making.statement(name), done, dict! { name => "Present" });
        Ok(change.proposed(format!("Database {name} is set to be created")))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Drops a database with all its data, which is not revertible.
#[derive(Params)]
pub struct Absent {
    /// The database's name.
    name: String,
    #[param(flatten)]
    access: Access,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, found) = (&self.name, self.access.find(cx, None, Object::Database(self.name.clone()))?);
        if !cx.differs(EXISTS, found.facts.exists(), false) {
            return Ok(Check::holds(format!("Database {name} is not present, so it cannot be removed")));
        }
        let change = found.change(
            drop_statements(name),
            format!("Database {name} has been removed"),
            dict! { name => "Absent" },
        );
        Ok(change.proposed(format!("Database {name} is set to be removed")))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}
