//! Running SQL. It goes to `psql` on standard input, where other users cannot read it.

use std::path::PathBuf;
use std::time::Duration;

use zester_host::process::{Command, Output, which};
use zester_state::convert;
use zester_state::prelude::*;

/// How to reach the server. What is left out comes from the settings or the pillar.
#[derive(Params)]
pub struct Server {
    /// The role to sign in as, else `postgres.user`.
    user: Option<String>,
    /// A host's name or a socket's folder, else `postgres.host`.
    host: Option<String>,
    /// The port, else `postgres.port`.
    port: Option<String>,
    /// The database to connect to, else `postgres.maintenance_db`, else `postgres`.
    maintenance_db: Option<String>,
    /// The password to sign in with, else `postgres.pass`.
    #[param(secret)]
    password: Option<String>,
    /// The account that runs `psql`. For a socket it is `postgres` by default.
    runas: Option<String>,
}

fn setting(cx: &Context, name: &str) -> Result<Option<String>> {
    let value = cx.query("config.option", vec![format!("postgres.{name}").into()], &Dict::new())?;
    Ok(String::from_arg(&value).filter(|_| value.is_true()))
}

/// Where `psql` is, if it is installed.
pub fn psql(cx: &Context) -> Option<PathBuf> {
    let chosen = setting(cx, "bins_dir").ok().flatten().and_then(|folder| which(&format!("{folder}/psql")));
    chosen.or_else(|| which("psql"))
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// Templates ask before the server is installed, so a question that fails has an empty answer, as in Salt.
pub fn or_nothing<T: Default>(cx: &Context, answer: Result<T>) -> T {
    answer.unwrap_or_else(|error| {
        cx.warn(format!("PostgreSQL gave no answer: {}", error.message));
        cx.set_retcode(1);
        T::default()
    })
}

fn as_csv(query: &str) -> String {
    format!("COPY ({}\n) TO STDOUT WITH CSV HEADER;", query.trim().trim_end_matches(';'))
}

fn parse_rows(output: Output) -> Result<Vec<Dict>> {
    let output = output.checked()?;
    if output.stdout.dropped > 0 {
        fail!("the query gives more than {} MiB", output.stdout.bytes.len() >> 20);
    }
    let mut reader = csv::Reader::from_reader(&output.stdout.bytes[..]);
    let header = reader.headers().map_err(Error::new)?.clone();
    reader.records().map(|row| Ok(header.iter().zip(&row.map_err(Error::new)?).collect())).collect()
}

impl Server {
    fn command(&self, cx: &Context, sql: &str) -> Result<Command> {
        // psql would drop the rest of the line, with the quote that ends a name.
        if sql.contains('\0') {
            fail!("PostgreSQL takes no NUL character");
        }
        let Some(program) = psql(cx) else { fail!("psql is not installed") };
        let given = |own: &Option<String>, name| match own.clone().filter(|own| !own.is_empty()) {
            None => setting(cx, name),
            own => Ok(own),
        };
        let host = given(&self.host, "host")?;
        let is_local = host.as_ref().is_none_or(|host| host.starts_with('/'));
        let variables = [
            ("PGUSER", given(&self.user, "user")?),
            ("PGHOST", host),
            ("PGPORT", given(&self.port, "port")?),
            ("PGDATABASE", given(&self.maintenance_db, "maintenance_db")?.or_else(|| Some("postgres".into()))),
            ("PGPASSWORD", given(&self.password, "pass")?),
            ("PGCLIENTENCODING", Some("UTF8".into())),
            ("PGDATESTYLE", Some("ISO,MDY".into())),
        ];
        // A terse error does not quote the statement.
        let flags = ["--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"];
        let mut command = Command::new(program.to_string_lossy()).args(flags).stdin(sql).cwd("/");
        command.env.extend(variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
        Ok(Command {
            clean_env: true,
            user: self.runas.clone().or_else(|| is_local.then(|| "postgres".into())),
            timeout: setting(cx, "timeout")?
                .map(|it| convert::<Duration>("postgres.timeout", &it.into()))
                .transpose()?,
            ..command
        })
    }

    pub fn rows(&self, cx: &Context, query: &str) -> Result<Vec<Dict>> {
        parse_rows(cx.host.ask(&self.command(cx, &as_csv(query))?.only_reading())?)
    }

    pub fn rows_changed(&self, cx: &Scope, query: &str) -> Result<Vec<Dict>> {
        let sql = format!("START TRANSACTION READ WRITE; {} COMMIT;", as_csv(query));
        parse_rows(self.change(cx, "what a PostgreSQL query changed", &sql)?)
    }

    /// `what` is how a revert names the change, which it cannot undo.
    pub fn change(&self, cx: &Scope, what: &str, sql: &str) -> Result<Output> {
        let command = self.command(cx, sql)?;
        let host = cx.writer()?;
        host.not_revertible(what)?;
        Ok(host.run(&command)?.checked()?)
    }
}
