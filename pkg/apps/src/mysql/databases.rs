use zester_state::prelude::*;

use super::change::{Change, Subject, perform};
use super::connection::{Rows, column, identifier, literal, text};
use super::facts::{Object, database_query};
use super::server::{Server, or_nothing};

const SYSTEM_DATABASES: [&str; 2] = ["mysql", "information_schema"];

/// How a database's text is stored. Each has the server's default.
#[derive(Params)]
struct Options {
    /// Its default character set.
    character_set: Option<String>,
    /// Its default collation.
    collate: Option<String>,
}

/// The server reports `utf8` by its full name.
fn spelt_out(name: &str) -> String {
    let name = name.to_lowercase();
    let rest = name.strip_prefix("utf8").filter(|rest| !rest.starts_with("mb"));
    rest.map_or(name.clone(), |rest| format!("utf8mb3{rest}"))
}

impl Options {
    /// Each with its key and its clause.
    fn declared(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        let all = [("character_set", "CHARACTER SET", &self.character_set), ("collate", "COLLATE", &self.collate)];
        all.into_iter()
            .filter_map(|(key, clause, value)| Some((key, clause, value.as_deref().filter(|it| !it.is_empty())?)))
    }

    fn check(&self, cx: &Context, name: &str, found: Subject) -> Result<Check<Change>> {
        let clauses: String =
            self.declared().map(|(_, clause, value)| format!(" {clause} {}", literal(value))).collect();
        let statement = |verb| format!("{verb} DATABASE {}{clauses};", identifier(name));
        if cx.differs("exists", found.facts.exists(), true) {
            let preview = format!("Database {name} is not present and needs to be created");
            let done = format!("The database {name} has been created");
            return Ok(found.proposing(statement("CREATE"), preview, done, dict! { name => "Present" }));
        }
        let (row, changes) = (found.connection()?.rows(&cx.host, &database_query(name))?.pop(), Dict::new());
        for (key, _, wanted) in self.declared() {
            let is = row.as_ref().map(|row| text(row, key)).unwrap_or_default();
            if cx.differs(key, spelt_out(&is), spelt_out(wanted)) {
                changes.insert(key, dict! { "before" => is, "now" => wanted });
            }
        }
        if changes.is_empty() {
            return Ok(Check::holds(format!("Database {name} is already present")));
        }
        let [preview, done] = ["is going to be", "has been"].map(|tense| format!("Database {name} {tense} updated"));
        Ok(found.proposing(statement("ALTER"), preview, done, changes))
    }
}

fn removal(cx: &Context, name: &str, found: Subject) -> Result<Check<Change>> {
    if SYSTEM_DATABASES.contains(&name) {
        fail!("Database {name} is the server's own, and may not be removed");
    }
    Ok(found.removal(cx, &format!("Database {name}"), name))
}

/// Keeps a database, with its character set and collation.
#[derive(Params)]
#[params(lenient)]
pub struct Present {
    /// The database's name.
    name: String,
    #[param(flatten)]
    options: Options,
    #[param(flatten)]
    server: Server,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let found = Subject::expect(cx, self.server.connection(cx), Object::Database(self.name.clone()))?;
        self.options.check(cx, &self.name, found)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Drops a database with all its data, which is not revertible.
#[derive(Params)]
#[params(lenient)]
pub struct Absent {
    /// The database's name.
    name: String,
    #[param(flatten)]
    server: Server,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        removal(cx, &self.name, Subject::expect(cx, self.server.connection(cx), Object::Database(self.name.clone()))?)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Creates a database. Gives false if it exists.
#[function("mysql.db_create")]
fn db_create(
    cx: &Scope,
    name: String,
    #[param(flatten)] options: Options,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    let found = server.find(cx, Object::Database(name.clone()))?;
    Ok(!found.facts.exists() && perform(cx, options.check(cx, &name, found)?)?)
}

/// Changes a database's character set or collation. Gives false if it does not exist.
#[function("mysql.alter_db")]
fn alter_db(
    cx: &Scope,
    name: String,
    #[param(flatten)] options: Options,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    let found = server.find(cx, Object::Database(name.clone()))?;
    Ok(found.facts.exists() && perform(cx, options.check(cx, &name, found)?).map(|_| true)?)
}

/// Drops a database with all its data, which is not revertible. Gives false if it does not exist.
#[function("mysql.db_remove")]
fn db_remove(cx: &Scope, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    perform(cx, removal(cx, &name, server.find(cx, Object::Database(name.clone()))?)?)
}

/// The names of the databases.
#[function("mysql.db_list")]
fn db_list(cx: &Context, #[param(flatten)] server: Server) -> Result<Vec<String>> {
    or_nothing(cx, server.rows(cx, "SHOW DATABASES").map(|rows| column(&rows)))
}

/// A database's `character_set` and `collate`.
#[function("mysql.db_get")]
fn db_get(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<Dict> {
    Ok(or_nothing(cx, server.rows(cx, &database_query(&name)))?.pop().unwrap_or_default())
}

/// Whether a database exists.
#[function("mysql.db_exists")]
fn db_exists(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    Ok(!db_get(cx, name, server)?.is_empty())
}

fn tables(cx: &Context, name: &str, server: &Server) -> Result<Vec<String>> {
    Ok(column(&server.rows(cx, &format!("SHOW TABLES IN {}", identifier(name)))?))
}

/// The names of a database's tables, or false if it does not exist.
#[function("mysql.db_tables")]
fn db_tables(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<Value> {
    Ok(if db_exists(cx, name.clone(), server.clone())? { tables(cx, &name, &server)?.into() } else { false.into() })
}

/// Which tables to look after.
#[derive(Params)]
struct Upkeep {
    /// The database.
    name: String,
    /// By default, all.
    table: Option<String>,
    #[param(flatten)]
    server: Server,
}

impl Upkeep {
    /// The rows for one table, or a list of such.
    fn each(&self, cx: &Context, verb: &str, run: impl Fn(&str) -> Result<Rows>) -> Result<Value> {
        let one = |table: &String| run(&format!("{verb} TABLE {}.{}", identifier(&self.name), identifier(table)));
        match &self.table {
            Some(table) => one(table).map(Into::into),
            None => tables(cx, &self.name, &self.server)?.iter().map(one).collect(),
        }
    }

    fn rewrite(&self, cx: &Scope, verb: &str) -> Result<Value> {
        let (connection, host) = (self.server.connection(cx)?, cx.writer()?);
        host.not_revertible(format!("{verb} TABLE in MySQL database {}", self.name))?;
        self.each(cx, verb, |sql| Ok(connection.execute(host, sql)?))
    }
}

/// Runs `CHECK TABLE`.
#[function("mysql.db_check")]
fn db_check(cx: &Context, #[param(flatten)] upkeep: Upkeep) -> Result<Value> {
    upkeep.each(cx, "CHECK", |sql| upkeep.server.rows(cx, sql))
}

/// Runs `REPAIR TABLE`.
#[function("mysql.db_repair")]
fn db_repair(cx: &Scope, #[param(flatten)] upkeep: Upkeep) -> Result<Value> {
    upkeep.rewrite(cx, "REPAIR")
}

/// Runs `OPTIMIZE TABLE`.
#[function("mysql.db_optimize")]
fn db_optimize(cx: &Scope, #[param(flatten)] upkeep: Upkeep) -> Result<Value> {
    upkeep.rewrite(cx, "OPTIMIZE")
}
