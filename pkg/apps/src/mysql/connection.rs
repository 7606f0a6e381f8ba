//! Running SQL. It goes to the client on standard input, where other users cannot read it.

use serde::{Deserialize, Serialize};
use zester_host::process::{Command, Output};
use zester_host::{Error, Host, Result, Writer};
use zester_value::{Dict, Value};

/// [`literal`] and the reading of grants rely on the plain mode. MySQL's hashes are binary.
const PLAIN_SESSION: &str = "SET SESSION sql_mode = '', sql_quote_show_create = 1 \
    /*!80017 , print_identified_with_as_hex = ON */;\n";
const ACCESS_DENIED: &str = "ERROR 1045 ";

/// How to reach a server. An undo record keeps it, since a revert has no pillar to ask.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    pub client: String,
    /// The client's own, such as `--port=3306`.
    pub options: Vec<String>,
    pub password: Option<String>,
    /// Tried next, where a state sets the password of the very account that signs in.
    pub new_password: Option<String>,
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\\0"))
}

pub type Rows = Vec<Dict>;

/// One statement's result. Each row has a name and a value for each column, and names may repeat.
pub type Table = Vec<Vec<(String, Value)>>;

/// Of the client's XML, in which a `<` always starts a tag. An XML parser would refuse the bytes that data can hold.
fn tables(xml: &str) -> Vec<Table> {
    let plain =
        |text: &str| text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&");
    let field = |field: &str| {
        let (name, rest) = field.split_once('"')?;
        let value = rest.strip_prefix('>').and_then(|rest| rest.split('<').next());
        Some((plain(name), value.map(plain).into()))
    };
    let row = |row: &str| row.split("<field name=\"").skip(1).filter_map(field).collect();
    xml.split("<resultset ").skip(1).map(|table| table.split("<row>").skip(1).map(row).collect()).collect()
}

/// An error in Salt's words, without the statement that the client may print with it.
fn outcome(output: Output) -> Result<Vec<Table>> {
    if !output.succeeded() {
        let stderr = output.stderr.text();
        let error = stderr.lines().find_map(|line| line.strip_prefix("ERROR ")?.split_once(": "));
        let Some((place, cause)) = error else { return output.checked().map(|_| Vec::new()) };
        return Err(Error::Refused(format!("MySQL Error {}: {cause}", place.split(' ').next().unwrap_or(place))));
    } else if output.stdout.dropped > 0 {
        return Err(Error::Refused(format!("the query gives more than {} MiB", output.stdout.bytes.len() >> 20)));
    }
    Ok(tables(&output.stdout.text()))
}

pub fn rows_of(tables: Vec<Table>) -> Rows {
    tables.into_iter().flatten().map(|row| row.into_iter().collect()).collect()
}

/// The first column.
pub fn column(rows: &[Dict]) -> Vec<String> {
    rows.iter().filter_map(|row| row.values().next()).map(|value| value.to_string()).collect()
}

/// Empty for NULL, and for a column that this server lacks.
pub fn text(row: &Dict, name: &str) -> String {
    row.get(name).filter(Value::is_true).map(|value| value.to_string()).unwrap_or_default()
}

impl Connection {
    pub fn with(&self, option: String) -> Self {
        Self { options: self.options.iter().cloned().chain([option]).collect(), ..self.clone() }
    }

    fn send(&self, sql: &str, run: impl Fn(Command) -> Result<Output>) -> Result<Vec<Table>> {
        let attempt = |password: &Option<String>| {
            // In binary mode the client takes no `\!` or `source` for a command of its own.
            let flags = ["--batch", "--xml", "--binary-mode", "--skip-force", "--skip-reconnect"];
            let mut command = Command::new(&self.client).args(&self.options).args(flags).stdin(sql).cwd("/");
            command.env.extend(password.iter().map(|password| ("MYSQL_PWD".into(), password.into())));
            run(Command { clean_env: true, ..command })
        };
        let output = attempt(&self.password)?;
        let is_denied = !output.succeeded()
            && output.stderr.text().lines().any(|it| it.starts_with(ACCESS_DENIED) && !it.contains(" at line "));
        outcome(if is_denied && self.new_password.is_some() { attempt(&self.new_password)? } else { output })
    }

    /// Runs what a user wrote, in the server's own mode and in a session that cannot write.
    pub fn read(&self, host: &Host, sql: &str) -> Result<Vec<Table>> {
        self.send(&format!("SET SESSION TRANSACTION READ ONLY;\n{sql}"), |command| host.ask(&command.only_reading()))
    }

    /// Runs what a user wrote, in the server's own mode.
    pub fn write(&self, host: Writer, sql: &str) -> Result<Vec<Table>> {
        self.send(sql, |command| host.run(&command))
    }

    pub fn rows(&self, host: &Host, sql: &str) -> Result<Rows> {
        self.send(&format!("{PLAIN_SESSION}{sql}"), |command| host.ask(&command.only_reading())).map(rows_of)
    }

    pub fn execute(&self, host: Writer, sql: &str) -> Result<Rows> {
        self.write(host, &format!("{PLAIN_SESSION}{sql}")).map(rows_of)
    }

    pub fn version(&self, host: &Host) -> Result<String> {
        Ok(column(&self.rows(host, "SELECT VERSION()")?).concat())
    }
}
