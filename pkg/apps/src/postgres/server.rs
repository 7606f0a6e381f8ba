//! The arguments and settings that say how to reach a server.

use std::path::PathBuf;
use std::time::Duration;

use zester_host::process::which;
use zester_state::prelude::*;
use zester_state::{Mode, convert};

use super::change::Subject;
use super::connection::Connection;
use super::facts::Object;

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

/// The same, under the names that the states give it.
#[derive(Params)]
pub struct Access {
    /// The account that runs `psql`. For a socket it is `postgres` by default.
    user: Option<String>,
    /// The role to sign in as, else the setting `postgres.user`.
    db_user: Option<String>,
    /// The password to sign in with, else `postgres.pass`.
    #[param(secret)]
    db_password: Option<String>,
    /// A host's name or a socket's folder, else `postgres.host`.
    db_host: Option<String>,
    /// The port, else `postgres.port`.
    db_port: Option<String>,
    /// The database to connect to, else `postgres.maintenance_db`, else `postgres`.
    maintenance_db: Option<String>,
}

fn setting(cx: &Context, name: &str) -> Result<Option<String>> {
    let value = cx.query("config.option", vec![format!("postgres.{name}").into()], &Dict::new())?;
    Ok(String::from_arg(&value).filter(|_| value.is_true()))
}

/// Where one of PostgreSQL's programs is, if it is installed.
pub fn program(cx: &Context, name: &str) -> Option<PathBuf> {
    let chosen = setting(cx, "bins_dir").ok().flatten().and_then(|folder| which(&format!("{folder}/{name}")));
    chosen.or_else(|| which(name))
}

impl Server {
    pub fn connection(&self, cx: &Context) -> Result<Connection> {
        let Some(psql) = program(cx, "psql") else { fail!("psql is not installed") };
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
        let timeout = setting(cx, "timeout")?.map(|it| convert::<Duration>("postgres.timeout", &it.into()));
        Ok(Connection {
            psql: psql.to_string_lossy().into(),
            variables: variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect(),
            runas: self.runas.clone().or_else(|| is_local.then(|| "postgres".into())),
            timeout: timeout.transpose()?,
        })
    }

    /// Templates ask before the server is installed, so a question that fails has an empty answer, as in Salt.
    pub fn rows_or_nothing(&self, cx: &Context, query: &str) -> Vec<Dict> {
        self.connection(cx).and_then(|it| Ok(it.rows(&cx.host, query)?)).unwrap_or_else(|error| {
            cx.warn(format!("PostgreSQL gave no answer: {}", error.message));
            cx.set_retcode(1);
            Vec::new()
        })
    }

    /// Each row under its column `name`.
    pub fn listing(&self, cx: &Context, query: &str) -> Dict {
        self.rows_or_nothing(cx, query).into_iter().map(|row| (row.remove("name"), row)).collect()
    }

    pub fn find(&self, cx: &Context, object: Object) -> Result<Subject> {
        Subject::find(cx, self.connection(cx)?, object)
    }
}

impl Access {
    pub fn server(&self, database: Option<&str>) -> Server {
        let [runas, user, password, host, port] =
            [&self.user, &self.db_user, &self.db_password, &self.db_host, &self.db_port].map(Clone::clone);
        let maintenance_db = database.map(str::to_owned).or_else(|| self.maintenance_db.clone());
        Server { user, host, port, maintenance_db, password, runas }
    }

    /// In a preview, the server or the database may be yet to come, and the object is then taken to be missing.
    pub fn find(&self, cx: &Context, database: Option<&str>, object: Object) -> Result<Subject> {
        match self.server(database).find(cx, object.clone()) {
            Err(error) if cx.mode() == Mode::Test => {
                cx.warn(format!("This fails unless PostgreSQL answers by then: {}", error.message));
                Ok(Subject::unreachable(object))
            }
            found => found,
        }
    }
}
