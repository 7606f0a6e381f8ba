//! The arguments and settings that say how to reach a server.

use std::path::PathBuf;

use zester_host::process::which;
use zester_state::Mode;
use zester_state::prelude::*;

use super::change::Subject;
use super::connection::{Connection, Rows};
use super::facts::Object;

/// How to reach the server. What is left out comes from the settings or the pillar.
#[derive(Clone, Params)]
#[params(
    unsupported = "connection_conv",
    no_effect = "client_flags connection_charset connection_use_unicode password_column"
)]
pub struct Server {
    /// The server, else `mysql.host`. `localhost` means its socket.
    connection_host: Option<String>,
    /// Its port, else `mysql.port`.
    connection_port: Option<String>,
    /// Its socket, else `mysql.unix_socket`.
    connection_unix_socket: Option<String>,
    /// The account to sign in as, else `mysql.user`.
    connection_user: Option<String>,
    /// Its password, else `mysql.pass`.
    #[param(secret)]
    connection_pass: Option<String>,
    /// The database to start in, else `mysql.db`.
    connection_db: Option<String>,
    /// An option file, else `mysql.default_file`. With this argument, the settings above are not read.
    connection_default_file: Option<String>,
    /// A group of that file that starts with `client`, else `mysql.default_group`.
    connection_default_group: Option<String>,
}

pub fn client() -> Option<PathBuf> {
    which("mariadb").or_else(|| which("mysql"))
}

impl Server {
    fn given(&self, cx: &Context, own: &Option<String>, name: &str) -> Result<Option<String>> {
        if own.is_some() || self.connection_default_file.is_some() {
            return Ok(own.clone().filter(|own| !own.is_empty()));
        }
        let value = cx.query("config.option", vec![format!("mysql.{name}").into()], &Dict::new())?;
        Ok(String::from_arg(&value).filter(|_| value.is_true()))
    }

    pub fn connection(&self, cx: &Context) -> Result<Connection> {
        let Some(client) = client() else { fail!("Neither the mariadb nor the mysql client is installed") };
        let given = |own, name| self.given(cx, own, name);
        let mut options = match given(&self.connection_default_file, "default_file")? {
            Some(file) => vec![format!("--defaults-file={file}")],
            None => vec!["--no-defaults".to_owned()],
        };
        match given(&self.connection_default_group, "default_group")?.as_deref().map(|it| it.strip_prefix("client")) {
            None | Some(Some("")) => {}
            Some(Some(suffix)) => options.push(format!("--defaults-group-suffix={suffix}")),
            Some(None) => fail!("The client can only read a default_group whose name starts with 'client'"),
        }
        let host = given(&self.connection_host, "host")?;
        // MariaDB's client would take a port as a wish for TCP, where its library takes the socket.
        let by_socket = host.as_ref().map_or(options[0] == "--no-defaults", |host| host == "localhost");
        let values = [
            ("host", host),
            ("protocol", by_socket.then(|| "socket".into())),
            ("port", given(&self.connection_port, "port")?),
            ("socket", given(&self.connection_unix_socket, "unix_socket")?),
            ("user", given(&self.connection_user, "user")?),
            ("database", given(&self.connection_db, "db")?),
            // It is what we send and read. The server converts.
            ("default-character-set", Some("utf8mb4".into())),
        ];
        options.extend(values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
        let password = given(&self.connection_pass, "pass")?;
        password.iter().for_each(|password| zester_value::secret::note_declared(&password.into()));
        Ok(Connection { client: client.to_string_lossy().into(), options, password, new_password: None })
    }

    /// For setting a user's password: if that user is the one who signs in, it may be set already.
    pub fn connection_setting(&self, cx: &Context, user: &str, password: Option<&str>) -> Result<Connection> {
        let is_own = self.given(cx, &self.connection_user, "user")?.as_deref().unwrap_or("root") == user;
        Ok(Connection { new_password: password.filter(|_| is_own).map(Into::into), ..self.connection(cx)? })
    }

    pub fn signed_in_as(&self, user: String, password: Option<String>) -> Self {
        Self { connection_user: Some(user), connection_pass: Some(password.unwrap_or_default()), ..self.clone() }
    }

    pub fn rows(&self, cx: &Context, query: &str) -> Result<Rows> {
        Ok(self.connection(cx)?.rows(&cx.host, query)?)
    }

    pub fn find(&self, cx: &Context, object: Object) -> Result<Subject> {
        Subject::find(cx, self.connection(cx)?, object)
    }
}

/// Templates ask before the server is installed, so a question that fails has an empty answer, as in Salt.
pub fn or_nothing<T: Default>(cx: &Context, answer: Result<T>) -> Result<T> {
    Ok(answer.unwrap_or_else(|error| {
        cx.warn(format!("MySQL gave no answer: {}", error.message));
        cx.set_retcode(1);
        T::default()
    }))
}

/// In a preview the server may be yet to come, and what was sought is then taken to be `missing`.
pub fn or_pending<T>(cx: &Context, found: Result<T>, missing: impl FnOnce() -> T) -> Result<T> {
    match found {
        Err(error) if cx.mode() == Mode::Test => {
            cx.warn(format!("This fails unless MySQL answers by then: {}", error.message));
            Ok(missing())
        }
        found => found,
    }
}
