//! Extensions, and the procedural languages, which are extensions too.

use zester_state::prelude::*;

use super::change::{Change, Subject, perform};
use super::connection::{identifier, literal};
use super::facts::{EXISTS, Object};
use super::server::{Access, Server};

/// The extensions that the server could install, by name.
#[function("postgres.available_extensions")]
fn available_extensions(cx: &Context, #[param(flatten)] server: Server) -> Result<Dict> {
    Ok(server.listing(cx, "SELECT * FROM pg_available_extensions"))
}

/// The extensions of the database `maintenance_db`, by name.
#[function("postgres.installed_extensions")]
fn installed_extensions(cx: &Context, #[param(flatten)] server: Server) -> Result<Dict> {
    let query = "SELECT extname AS name, e.*, nspname AS schema_name FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace";
    Ok(server.listing(cx, query))
}

/// Whether the server could install an extension.
#[function("postgres.is_available_extension")]
fn is_available_extension(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    Ok(available_extensions(cx, server)?.contains(&name))
}

/// Whether the database `maintenance_db` has an extension.
#[function("postgres.is_installed_extension")]
fn is_installed_extension(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    Ok(installed_extensions(cx, server)?.contains(&name))
}

#[derive(Params)]
struct Wanted {
    /// The extension's name.
    name: String,
    /// The schema that its objects are in.
    schema: Option<String>,
    /// Its version. An update is not revertible.
    ext_version: Option<String>,
}

impl Wanted {
    fn check(&self, cx: &Context, found: Subject) -> Check<Change> {
        let (name, title) = (&self.name, identifier(&self.name));
        let (schema, version) = (self.schema.as_deref(), self.ext_version.as_deref());
        let (sql, verb, change) = if cx.differs(EXISTS, found.facts.exists(), true) {
            let options = [
                schema.map(|it| format!(" SCHEMA {}", identifier(it))),
                version.map(|it| format!(" VERSION {}", literal(it))),
            ];
            (
                format!("CREATE EXTENSION {title}{}", options.into_iter().flatten().collect::<String>()),
                "installed",
                "Installed",
            )
        } else {
            let moved = schema
                .filter(|_| found.differs(cx, "schema", schema))
                .map(|it| format!("SET SCHEMA {}", identifier(it)));
            let updated = version
                .filter(|_| found.differs(cx, "version", version))
                .map(|it| format!("UPDATE TO {}", literal(it)));
            (
                moved.iter().chain(&updated).map(|clause| format!("ALTER EXTENSION {title} {clause};")).collect(),
                "upgraded",
                "Upgraded",
            )
        };
        if sql.is_empty() {
            return Check::holds(format!("Extension {name} is already present"));
        }
        let change = found.change(sql, format!("The extension {name} has been {verb}"), dict! { name => change });
        change.proposed(format!("Extension {name} is set to be {verb}"))
    }
}

#[derive(Params)]
struct Unwanted {
    /// The extension's name.
    name: String,
    /// Refuse if anything depends on it.
    #[param(default)]
    restrict: bool,
    /// Also drop what depends on it, such as a column of its type. That part is not revertible.
    #[param(default = true)]
    cascade: bool,
}

impl Unwanted {
    fn check(&self, cx: &Context, found: Subject) -> Check<Change> {
        let comments = ["is not present, so it cannot be removed", "is set to be removed", "has been removed"];
        found.removal(cx, comments.map(|it| format!("Extension {} {it}", self.name)))
    }

    /// A cascade is the second try, so that a revert knows whether anything else went.
    fn apply(&self, change: Change, host: Writer) -> Result<Report> {
        let steps = change.steps.iter().map(|(found, sql)| (found.clone(), format!("{sql} CASCADE"))).collect();
        let cascade = Change { steps, done: change.done.clone(), ..change };
        match change.apply(host) {
            Err(_) if self.cascade && !self.restrict => {
                host.not_revertible(format!("the drop of what depended on the PostgreSQL extension {}", self.name))?;
                cascade.apply(host)
            }
            outcome => outcome,
        }
    }
}

/// Installs, moves or updates an extension in the database `maintenance_db`.
#[function("postgres.create_extension", no_effect = "if_not_exists", unsupported = "from_version")]
fn create_extension(cx: &Scope, #[param(flatten)] wanted: Wanted, #[param(flatten)] server: Server) -> Result<bool> {
    perform(cx, wanted.check(cx, server.find(cx, Object::Extension(wanted.name.clone()))?)).map(|_| true)
}

/// Drops an extension from the database `maintenance_db`.
#[function("postgres.drop_extension", no_effect = "if_exists")]
fn drop_extension(cx: &Scope, #[param(flatten)] unwanted: Unwanted, #[param(flatten)] server: Server) -> Result<bool> {
    if let Check::Differs(change, _) = unwanted.check(cx, server.find(cx, Object::Extension(unwanted.name.clone()))?) {
        unwanted.apply(change, cx.writer()?)?;
    }
    Ok(true)
}

/// Keeps an extension in the database `maintenance_db`.
#[derive(Params)]
#[params(no_effect = "if_not_exists", unsupported = "from_version")]
pub struct Present {
    #[param(flatten)]
    wanted: Wanted,
    #[param(flatten)]
    access: Access,
}

impl State for Present {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        Ok(self.wanted.check(cx, self.access.find(cx, None, Object::Extension(self.wanted.name.clone()))?))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Drops an extension from the database `maintenance_db`.
#[derive(Params)]
#[params(no_effect = "if_exists")]
pub struct Absent {
    #[param(flatten)]
    unwanted: Unwanted,
    #[param(flatten)]
    access: Access,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        Ok(self.unwanted.check(cx, self.access.find(cx, None, Object::Extension(self.unwanted.name.clone()))?))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        self.unwanted.apply(change, host)
    }
}

/// Keeps a procedural language in the database `maintenance_db`.
#[derive(Params)]
pub struct LanguagePresent {
    /// The language's name, such as `plpgsql`.
    name: String,
    #[param(flatten)]
    access: Access,
}

impl State for LanguagePresent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, found) = (&self.name, self.access.find(cx, None, Object::Extension(self.name.clone()))?);
        if !cx.differs(EXISTS, found.facts.exists() || ["internal", "c", "sql"].contains(&&**name), true) {
            return Ok(Check::holds(format!("Language {name} is already installed")));
        }
        let (sql, done) =
            (format!("CREATE EXTENSION {}", identifier(name)), format!("Language {name} has been installed"));
        Ok(found
            .change(sql, done, dict! { name => "Present" })
            .proposed(format!("Language {name} is set to be installed")))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Drops a procedural language from the database `maintenance_db`. The server refuses while a function uses it.
#[derive(Params)]
pub struct LanguageAbsent {
    /// The language's name.
    name: String,
    #[param(flatten)]
    access: Access,
}

impl State for LanguageAbsent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let (name, found) = (&self.name, self.access.find(cx, None, Object::Extension(self.name.clone()))?);
        let comments = ["is not present so it cannot be removed", "is set to be removed", "has been removed"];
        Ok(found.removal(cx, comments.map(|it| format!("Language {name} {it}"))))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}
