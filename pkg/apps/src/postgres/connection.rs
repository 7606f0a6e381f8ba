//! Running SQL. It goes to `psql` on standard input, where other users cannot read it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zester_host::process::{Command, Output};
use zester_host::{Error, Host, Result, Writer};
use zester_value::Dict;

/// How to reach one database. An undo record keeps it, since a revert has no pillar to ask.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    pub psql: String,
    /// libpq's own, such as `PGPORT`.
    pub variables: BTreeMap<String, String>,
    pub runas: Option<String>,
    pub timeout: Option<Duration>,
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

fn as_csv(query: &str) -> String {
    format!("COPY ({}\n) TO STDOUT WITH CSV HEADER;", query.trim().trim_end_matches(';'))
}

fn parse_rows(output: Output) -> Result<Vec<Dict>> {
    let (output, unreadable) = (output.checked()?, |error: csv::Error| Error::Refused(error.to_string()));
    if output.stdout.dropped > 0 {
        return Err(Error::Refused(format!("the query gives more than {} MiB", output.stdout.bytes.len() >> 20)));
    }
    let mut reader = csv::Reader::from_reader(&output.stdout.bytes[..]);
    let header = reader.headers().map_err(unreadable)?.clone();
    reader.records().map(|row| Ok(header.iter().zip(&row.map_err(unreadable)?).collect())).collect()
}

impl Connection {
    pub fn database(&self) -> &str {
        self.variables.get("PGDATABASE").map_or("", String::as_str)
    }

    pub fn to(&self, database: &str) -> Self {
        let mut other = self.clone();
        other.variables.insert("PGDATABASE".into(), database.into());
        other
    }

    fn command(&self, sql: &str) -> Result<Command> {
        // psql would drop the rest of the line, with the quote that ends a name.
        if sql.contains('\0') {
            return Err(Error::Refused("PostgreSQL takes no NUL character".into()));
        }
        // A terse error does not quote the statement.
        let flags = ["--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"];
        let mut command = Command::new(&self.psql).args(flags).stdin(sql).cwd("/");
        command.env.extend(self.variables.iter().map(|(name, value)| (name.into(), value.into())));
        Ok(Command { clean_env: true, user: self.runas.clone(), timeout: self.timeout, ..command })
    }

    pub fn rows(&self, host: &Host, query: &str) -> Result<Vec<Dict>> {
        self.rows_after(host, "", query)
    }

    /// `preamble` prints nothing and changes nothing.
    pub fn rows_after(&self, host: &Host, preamble: &str, query: &str) -> Result<Vec<Dict>> {
        parse_rows(host.ask(&self.command(&format!("{preamble}\n{}", as_csv(query)))?.only_reading())?)
    }

    pub fn rows_changed(&self, host: Writer, query: &str) -> Result<Vec<Dict>> {
        parse_rows(host.run(&self.command(&format!("START TRANSACTION READ WRITE; {} COMMIT;", as_csv(query)))?)?)
    }

    pub fn execute(&self, host: Writer, sql: &str) -> Result<Output> {
        host.run(&self.command(sql)?)
    }
}
