use zester_state::Mode;
use zester_state::prelude::*;

use super::change::{Change, Subject, perform};
use super::connection::{column, literal, text};
use super::facts::{Object, account, account_query};
use super::privileges::{self, ALL, GRANT_OPTION, Privileges, USAGE};
use super::server::{Server, or_nothing};

/// Names of one privilege. MariaDB shows the second of each.
const SYNONYMS: [(&str, &str); 3] = [
    ("REPLICATION REPLICA", "REPLICATION SLAVE"),
    ("REPLICATION CLIENT", "BINLOG MONITOR"),
    ("REPLICA MONITOR", "SLAVE MONITOR"),
];

/// Columns have no case.
fn is_same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
        || SYNONYMS.iter().any(|pair| [(one, other), (other, one)].contains(pair))
}

fn has(held: &Privileges, privilege: &str) -> bool {
    held.iter().any(|held| is_same(held, privilege))
}

fn covers(held: &Privileges, privilege: &str) -> bool {
    has(held, privilege) || (held.contains(ALL) && privilege != GRANT_OPTION)
}

/// Privileges of one user on one thing.
#[derive(Params)]
struct Grant {
    /// The privileges, with commas between them: `select, update (price)`, or `all privileges`.
    grant: String,
    /// What they are on: `shop.*`, `shop.orders` or `*.*`.
    database: String,
    /// The user's name.
    user: String,
    /// Where it connects from.
    #[param(default = "localhost")]
    host: String,
    /// Include the right to pass them on.
    #[param(default)]
    grant_option: bool,
    /// Keep a `_` in the database's name from being a wildcard.
    #[param(default = true)]
    escape: bool,
}

/// What a user's connections have to prove. The keys are columns of `mysql.user`.
#[derive(Default)]
struct Tls(Option<(String, Dict)>);

impl FromArg for Tls {
    fn expected() -> String {
        "a list of mappings whose keys are out of SSL, X509, SUBJECT, ISSUER and CIPHER".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let items = if value.is_true() { Vec::<Dict>::from_arg(value)? } else { Vec::new() };
        let (mut clauses, mut level, columns) = (Vec::new(), None, Dict::new());
        for (key, value) in items.iter().flat_map(Dict::iter).filter(|(_, value)| value.is_true()) {
            let key = key.to_string().trim().to_uppercase();
            match key.as_str() {
                "SSL" => level = level.or(Some(("SSL", "ANY"))),
                "X509" => level = Some(("X509", "X509")),
                "SUBJECT" | "ISSUER" | "CIPHER" => {
                    clauses.push(format!("{key} {}", literal(&value.to_string())));
                    let prefix = if key == "CIPHER" { "ssl" } else { "x509" };
                    columns.insert(format!("{prefix}_{}", key.to_lowercase()), value.to_string());
                }
                _ => return None,
            }
        }
        // Each of these includes the weaker ones, which the server refuses beside it.
        let clauses = clauses.join(" AND ");
        let strongest = if clauses.is_empty() { level } else { Some((clauses.as_str(), "SPECIFIED")) };
        Some(Self(strongest.map(|(clause, kind)| {
            columns.insert("ssl_type", kind);
            (clause.to_owned(), columns)
        })))
    }
}

impl Grant {
    fn object(&self) -> Object {
        Object::Account { user: self.user.clone(), host: self.host.clone() }
    }

    fn account(&self) -> String {
        account(&self.user, &self.host)
    }

    fn title(&self, link: &str) -> String {
        format!("Grant {} on {} {link} {}@{}", self.grant, self.database, self.user, self.host)
    }

    fn wanted(&self) -> Result<(Privileges, String)> {
        let mut wanted = privileges::parse(&self.grant)?;
        wanted.remove(USAGE);
        wanted.extend(self.grant_option.then(|| GRANT_OPTION.into()));
        Ok((wanted, privileges::scope(&self.database, self.escape)?))
    }

    /// What is held on the scope. As in Salt, one whose `_` is escaped otherwise counts too, and is then given back.
    fn held(cx: &Context, found: &Subject, scope: String) -> Result<(Privileges, String)> {
        let like = |is_like: &dyn Fn(&str) -> bool| found.facts.grants().find(|(other, _)| is_like(other));
        let entry =
            like(&|other| other == scope).or_else(|| like(&|other| other.replace('\\', "") == scope.replace('\\', "")));
        let Some((scope, mut held)) = entry.map(|(scope, held)| (scope.to_owned(), held.clone())) else {
            return Ok((Privileges::new(), scope));
        };
        // MySQL 8 spells out all that there is.
        if scope == "*.*" && held.contains("CREATE ROLE") {
            let known = column(&found.connection()?.rows(&cx.host, "SHOW PRIVILEGES")?);
            let is_apart = |name: &String| [USAGE, GRANT_OPTION, "PROXY"].contains(&&*name.to_uppercase());
            held.extend(known.iter().all(|name| is_apart(name) || has(&held, name)).then(|| ALL.into()));
        }
        Ok((held, scope))
    }

    fn presence(&self, cx: &Context, found: Subject, name: &str, tls: &Tls, is_exact: bool) -> Result<Check<Change>> {
        let ((wanted, scope), account) = (self.wanted()?, self.account());
        if !found.facts.exists() && cx.mode() == Mode::Apply {
            fail!(
                "Failed to execute: \"GRANT {} ON {} TO {account}\" (there is no such user)",
                self.grant,
                self.database
            );
        }
        let (held, scope) = Self::held(cx, &found, scope)?;
        let is_held = |it: &String| if is_exact { has(&held, it) } else { covers(&held, it) };
        let lacks = !found.facts.exists() || !wanted.iter().all(is_held);
        cx.note("privileges", lacks, || (held.iter().collect(), wanted.iter().collect()));
        let mut sql = match (lacks, is_exact) {
            (false, _) => String::new(),
            (true, false) => privileges::granting(&wanted, &scope, &account),
            (true, true) => privileges::transition(&held, &wanted, &scope, &account),
        };
        if let Some((clause, columns)) = tls.0.as_ref().filter(|_| found.facts.exists()) {
            let row =
                found.connection()?.rows(&cx.host, &account_query(&self.user, &self.host))?.pop().unwrap_or_default();
            let differs = columns.iter().any(|(key, wanted)| wanted != text(&row, &key.to_string()).as_str());
            cx.note("ssl_option", differs, || (text(&row, "ssl_type").into(), clause.into()));
            sql.extend(differs.then(|| format!("ALTER USER {account} REQUIRE {clause};\n")));
        }
        if sql.is_empty() && !lacks {
            return Ok(Check::holds(format!("{} is already present", self.title("to"))));
        }
        let (preview, done) =
            (format!("MySQL grant {name} is set to be created"), self.title("to") + " has been added");
        Ok(found.proposing(sql, preview, done, dict! { name => "Present" }))
    }

    fn absence(&self, cx: &Context, found: Subject, name: &str) -> Result<Check<Change>> {
        let (mut unwanted, scope) = self.wanted()?;
        let (held, scope) = Self::held(cx, &found, scope)?;
        unwanted.retain(|it| has(&held, it) || (covers(&held, it) && !it.ends_with(')')));
        cx.note("privileges", !unwanted.is_empty(), || (unwanted.iter().collect(), List::new().into()));
        if unwanted.is_empty() {
            return Ok(Check::holds(format!("{} is not present, so it cannot be revoked", self.title("to"))));
        }
        let (preview, done) =
            (format!("MySQL grant {name} is set to be revoked"), self.title("for") + " has been revoked");
        let sql = privileges::revoking(&unwanted, &scope, &self.account());
        Ok(found.proposing(sql, preview, done, dict! { name => "Absent" }))
    }
}

/// Grants privileges to a user.
#[derive(Params)]
#[params(lenient)]
pub struct Present {
    /// Names the grant in the result.
    name: String,
    #[param(flatten)]
    grant: Grant,
    /// Unless the user has just these among its privileges there, take away the others. That turns `all privileges`
    /// into fewer.
    #[param(default)]
    revoke_first: bool,
    /// What the user's connections have to prove, such as `[SSL: true]` or `[SUBJECT: /CN=app]`.
    #[param(default)]
    ssl_option: Tls,
    #[param(flatten)]
    server: Server,
}

impl State for Present {
    type Change = Change;

    fn review(&self, _: &Context) -> Result<()> {
        self.grant.wanted().map(drop)
    }

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let found = Subject::expect(cx, self.server.connection(cx), self.grant.object())?;
        self.grant.presence(cx, found, &self.name, &self.ssl_option, self.revoke_first)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Revokes those of some privileges that a user has.
#[derive(Params)]
#[params(lenient)]
pub struct Absent {
    /// Names the grant in the result.
    name: String,
    #[param(flatten)]
    grant: Grant,
    #[param(flatten)]
    server: Server,
}

impl State for Absent {
    type Change = Change;

    fn review(&self, _: &Context) -> Result<()> {
        self.grant.wanted().map(drop)
    }

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        self.grant.absence(cx, Subject::expect(cx, self.server.connection(cx), self.grant.object())?, &self.name)
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Grants privileges to a user.
#[function("mysql.grant_add")]
fn grant_add(
    cx: &Scope,
    #[param(flatten)] grant: Grant,
    #[param(default)] ssl_option: Tls,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    perform(cx, grant.presence(cx, server.find(cx, grant.object())?, "", &ssl_option, false)?).map(|_| true)
}

/// Revokes privileges. Gives false if the user has none of them.
#[function("mysql.grant_revoke")]
fn grant_revoke(cx: &Scope, #[param(flatten)] grant: Grant, #[param(flatten)] server: Server) -> Result<bool> {
    perform(cx, grant.absence(cx, server.find(cx, grant.object())?, "")?)
}

/// Whether a user has privileges.
#[function("mysql.grant_exists")]
fn grant_exists(cx: &Context, #[param(flatten)] grant: Grant, #[param(flatten)] server: Server) -> Result<bool> {
    let (wanted, scope) = grant.wanted()?;
    let answer = server.find(cx, grant.object()).and_then(|found| {
        let (held, _) = Grant::held(cx, &found, scope)?;
        Ok(found.facts.exists() && wanted.iter().all(|it| covers(&held, it)))
    });
    or_nothing(cx, answer)
}

/// The lines of `SHOW GRANTS` without how the user signs in, or false if there is no such user.
#[function("mysql.user_grants")]
fn user_grants(
    cx: &Context,
    user: String,
    #[param(default = "localhost")] host: String,
    #[param(flatten)] server: Server,
) -> Result<Value> {
    if or_nothing(cx, server.rows(cx, &account_query(&user, &host)))?.is_empty() {
        return Ok(false.into());
    }
    let option = " WITH GRANT OPTION";
    let shown = |line: String| match line.split_once(" IDENTIFIED ") {
        Some((grant, rest)) => grant.to_owned() + if rest.contains(option) { option } else { "" },
        None => line,
    };
    Ok(column(&server.rows(cx, &format!("SHOW GRANTS FOR {}", account(&user, &host)))?)
        .into_iter()
        .map(shown)
        .collect())
}
