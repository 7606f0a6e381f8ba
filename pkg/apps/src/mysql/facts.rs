//! What there is to know of one object, and the SQL that brings it back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use zester_host::{Host, Result};

use super::connection::{Connection, column, identifier, literal, text};
use super::privileges::{self, Line, Privileges, USAGE, tokens};

/// The statement that creates an account, a database's options, or a plugin's library. What lacks it does not exist.
pub const DEFINITION: &str = "definition";
/// An account's roles, as statements.
const ROLES: &str = "roles";
/// Starts the key of an account's privileges on one scope.
const GRANTS: &str = "privileges on ";

#[derive(Clone, Serialize, Deserialize)]
pub enum Object {
    Database(String),
    Account { user: String, host: String },
    Plugin(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Facts(BTreeMap<String, BTreeSet<String>>);

impl Facts {
    pub fn exists(&self) -> bool {
        self.0.contains_key(DEFINITION)
    }

    fn get(&self, key: &str) -> BTreeSet<String> {
        self.0.get(key).cloned().unwrap_or_default()
    }

    pub fn definition(&self) -> String {
        self.get(DEFINITION).into_iter().collect()
    }

    pub fn grants(&self) -> impl Iterator<Item = (&str, &Privileges)> {
        self.0.iter().filter_map(|(key, privileges)| Some((key.strip_prefix(GRANTS)?, privileges)))
    }

    /// The keys at which the two differ, with the definition first.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        self.0.keys().chain(other.0.keys()).filter(|key| self.0.get(*key) != other.0.get(*key)).cloned().collect()
    }

    fn add(&mut self, key: &str, item: String) {
        self.0.entry(key.to_owned()).or_default().insert(item);
    }
}

pub fn account(user: &str, host: &str) -> String {
    format!("{}@{}", literal(user), literal(host))
}

/// The server keeps host names in lower case.
pub fn account_query(user: &str, host: &str) -> String {
    format!("SELECT * FROM mysql.user WHERE User = {} AND LOWER(Host) = LOWER({})", literal(user), literal(host))
}

pub fn database_query(name: &str) -> String {
    let columns = "DEFAULT_CHARACTER_SET_NAME AS character_set, DEFAULT_COLLATION_NAME AS `collate`";
    format!("SELECT {columns} FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = {}", literal(name))
}

pub fn plugin_query(name: &str) -> String {
    format!(
        "SELECT PLUGIN_STATUS, PLUGIN_LIBRARY FROM information_schema.PLUGINS WHERE PLUGIN_NAME = {}",
        literal(name)
    )
}

impl Object {
    pub fn describe(&self) -> String {
        match self {
            Self::Database(name) => format!("MySQL database {name}"),
            Self::Account { user, host } => format!("MySQL user {user}@{host}"),
            Self::Plugin(name) => format!("MySQL plugin {name}"),
        }
    }

    pub fn facts(&self, host: &Host, connection: &Connection) -> Result<Facts> {
        let (rows, mut facts) = (|sql: &str| connection.rows(host, sql), Facts::default());
        match self {
            Self::Database(name) => rows(&database_query(name))?.iter().for_each(|row| {
                let [set, collation] = ["character_set", "collate"].map(|key| literal(&text(row, key)));
                facts.add(DEFINITION, format!("CHARACTER SET {set} COLLATE {collation}"));
            }),
            Self::Plugin(name) => {
                rows(&plugin_query(name))?.iter().for_each(|row| facts.add(DEFINITION, text(row, "PLUGIN_LIBRARY")));
            }
            Self::Account { user, host } if rows(&account_query(user, host))?.is_empty() => {}
            Self::Account { user, host } => {
                let account = account(user, host);
                let lines = column(&rows(&format!("SHOW CREATE USER {account}; SHOW GRANTS FOR {account}"))?);
                let is_definition = |line: &String| line.starts_with("CREATE ") || line.starts_with("ALTER ");
                let (definition, grants): (Vec<_>, _) = lines.into_iter().partition(is_definition);
                facts.add(DEFINITION, definition.join(";\n"));
                for line in grants {
                    match Line::parse(&line) {
                        None => facts.add(ROLES, line),
                        Some(Line { privileges, scope, .. }) => {
                            let held = privileges.into_iter().filter(|it| it != USAGE);
                            held.for_each(|it| facts.add(&format!("{GRANTS}{scope}"), it));
                        }
                    }
                }
            }
        }
        Ok(facts)
    }

    /// The tables, routines and events of a database.
    pub fn contents(&self, host: &Host, connection: &Connection) -> Result<Vec<String>> {
        let Self::Database(name) = self else { return Ok(Vec::new()) };
        let query = ["TABLE", "ROUTINE", "EVENT"].map(|kind| {
            format!(
                "SELECT {kind}_NAME FROM information_schema.{kind}S WHERE {kind}_SCHEMA = {} LIMIT 5;",
                literal(name)
            )
        });
        Ok(column(&connection.rows(host, &query.concat())?))
    }

    pub fn removal(&self) -> String {
        match self {
            Self::Database(name) => format!("DROP DATABASE {};", identifier(name)),
            Self::Account { user, host } => format!("DROP USER {};", account(user, host)),
            Self::Plugin(name) => format!("UNINSTALL PLUGIN {};", identifier(name)),
        }
    }

    /// Brings one fact from what it is `now` back to what it was.
    pub fn restoration(&self, key: &str, before: &Facts, now: &Facts) -> String {
        let definition = before.definition();
        match (self, key.strip_prefix(GRANTS)) {
            (Self::Database(name), _) => {
                format!(
                    "{} DATABASE {} {definition};\n",
                    if now.exists() { "ALTER" } else { "CREATE" },
                    identifier(name)
                )
            }
            (Self::Plugin(name), _) => {
                format!("INSTALL PLUGIN {} SONAME {};\n", identifier(name), literal(&definition))
            }
            (Self::Account { user, host }, Some(scope)) => {
                privileges::transition(&now.get(key), &before.get(key), scope, &account(user, host))
            }
            (Self::Account { .. }, None) if key == ROLES => {
                before.get(key).iter().map(|it| format!("{it};\n")).collect()
            }
            (Self::Account { .. }, None) if !now.exists() => format!("{definition};\n"),
            (Self::Account { user, host }, None) => redefinition(&account(user, host), &definition),
        }
    }
}

/// Makes an account that exists what `definition` would create.
fn redefinition(account: &str, definition: &str) -> String {
    let words = tokens(definition);
    let says = |word: &str| words.iter().any(|own| own == word);
    // MariaDB leaves out the clauses that have their default. MySQL takes a plugin with no hash as an ended password.
    let has_no_password = !says("IDENTIFIED") || !["AS", "BY", "VIA", "'auth_socket'"].into_iter().any(says);
    let resets = [has_no_password.then_some("IDENTIFIED BY ''"), (!says("REQUIRE")).then_some("REQUIRE NONE")];
    let resets: String =
        resets.into_iter().flatten().map(|clause| format!("ALTER USER {account} {clause};\n")).collect();
    let alteration = definition.replacen("CREATE", "ALTER", 1) + ";\n";
    if says("IDENTIFIED") { alteration + &resets } else { resets + &alteration }
}
