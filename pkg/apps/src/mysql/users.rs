use openssl::sha::sha1;
use zester_state::prelude::*;

use super::change::{Change, Subject, perform};
use super::connection::{Connection, Rows, identifier, literal, text};
use super::facts::{Object, account, account_query};
use super::privileges::tokens;
use super::server::{Server, or_nothing};

const NATIVE: &str = "mysql_native_password";
/// MariaDB's, and MySQL's.
const SOCKET_PLUGINS: [&str; 2] = ["unix_socket", "auth_socket"];

/// How a user signs in.
#[derive(Params)]
struct Login {
    /// Where the user connects from. `%` is anywhere.
    #[param(default = "localhost")]
    host: String,
    /// The password.
    #[param(secret)]
    password: Option<String>,
    /// Its hash, if there is no `password`.
    #[param(secret)]
    password_hash: Option<String>,
    /// Without either, let the user in with no password.
    #[param(default, alias = "passwordless")]
    allow_passwordless: bool,
    /// Without either, let the system account of the same name in, through the socket.
    #[param(default)]
    unix_socket: bool,
}

enum Proof<'a> {
    Password(&'a str),
    Hash(&'a str),
    Socket,
    Nothing,
}

fn native_hash(password: &str) -> String {
    sha1(&sha1(password.as_bytes())).iter().fold("*".to_owned(), |hash, byte| hash + &format!("{byte:02X}"))
}

/// How an account signs in now.
struct Stored {
    plugin: String,
    hash: String,
    takes_socket: bool,
}

impl Stored {
    fn read(cx: &Context, found: &Subject, user: &str, host: &str) -> Result<Self> {
        let row = found.connection()?.rows(&cx.host, &account_query(user, host))?.pop().unwrap_or_default();
        let or = |first: String, second: String| if first.is_empty() { second } else { first };
        let words = tokens(&found.facts.definition());
        Ok(Self {
            plugin: or(text(&row, "plugin"), NATIVE.into()),
            hash: or(text(&row, "Password"), text(&row, "authentication_string")),
            // MariaDB can have it as one way of several.
            takes_socket: SOCKET_PLUGINS
                .iter()
                .any(|name| text(&row, "plugin") == *name || words.iter().any(|it| it == name)),
        })
    }

    /// `None` if there is no telling, since the plugin salts its hashes or keeps none.
    fn accepts(&self, proof: &Proof) -> Option<bool> {
        Some(match proof {
            Proof::Password(_) if self.plugin != NATIVE && !self.hash.is_empty() => return None,
            Proof::Password(password) => self.hash == native_hash(password),
            Proof::Hash(hash) => self.hash == *hash || (self.plugin == NATIVE && self.hash.eq_ignore_ascii_case(hash)),
            Proof::Socket => self.takes_socket && !self.hash.starts_with('*'),
            Proof::Nothing => self.hash.is_empty(),
        })
    }
}

impl Login {
    fn given(&self) -> Option<Proof<'_>> {
        let [password, hash] =
            [&self.password, &self.password_hash].map(|it| it.as_deref().filter(|it| !it.is_empty()));
        let without =
            if self.unix_socket { Some(Proof::Socket) } else { self.allow_passwordless.then_some(Proof::Nothing) };
        password.map(Proof::Password).or(hash.map(Proof::Hash)).or(without)
    }

    fn proof(&self) -> Result<Proof<'_>> {
        match self.given() {
            None => fail!("Either password or password_hash must be specified, unless allow_passwordless is True"),
            Some(Proof::Socket) if self.host != "localhost" => fail!("unix_socket needs the host to be localhost"),
            Some(proof) => Ok(proof),
        }
    }

    fn connection(&self, cx: &Context, server: &Server, user: &str) -> Result<Connection> {
        server.connection_setting(cx, user, self.password.as_deref())
    }

    fn object(&self, user: &str) -> Object {
        Object::Account { user: user.into(), host: self.host.clone() }
    }

    fn find(&self, cx: &Context, server: &Server, user: &str) -> Result<Subject> {
        Subject::find(cx, self.connection(cx, server, user)?, self.object(user))
    }

    /// A password of the usual plugin is hashed here, so that no log of the server has it.
    fn statement(&self, cx: &Context, found: &Subject, user: &str, plugin: &str) -> Result<String> {
        let is_mariadb =
            || found.connection().map_or(Ok(true), |it| it.version(&cx.host).map(|it| it.contains("MariaDB")));
        let how = match (self.proof()?, identifier(plugin)) {
            (Proof::Password(password), _) if plugin == NATIVE => {
                format!("WITH {NATIVE} AS '{}'", native_hash(password))
            }
            (Proof::Password(password), plugin) if is_mariadb()? => {
                format!("WITH {plugin} AS PASSWORD({})", literal(password))
            }
            (Proof::Password(password), plugin) => format!("WITH {plugin} BY {}", literal(password)),
            (Proof::Hash(hash), plugin) => format!("WITH {plugin} AS {}", literal(hash)),
            (Proof::Socket, _) => format!("WITH {}", SOCKET_PLUGINS[usize::from(!is_mariadb()?)]),
            (Proof::Nothing, _) => "BY ''".to_owned(),
        };
        let verb = if found.facts.exists() { "ALTER" } else { "CREATE" };
        Ok(format!("{verb} USER {} IDENTIFIED {how};", account(user, &self.host)))
    }

    /// The plugin for a new password of an account that exists.
    fn plugin<'a>(stored: &'a Stored, wanted: Option<&'a str>) -> &'a str {
        wanted.or(Some(&*stored.plugin).filter(|plugin| !SOCKET_PLUGINS.contains(plugin))).unwrap_or(NATIVE)
    }

    fn check(&self, cx: &Context, found: Subject, user: &str, plugin: Option<&str>) -> Result<Check<Change>> {
        let (proof, title) = (self.proof()?, format!("{user}@{}", self.host));
        let (manner, verb) = match proof {
            Proof::Password(_) => (" with the desired password", "changed"),
            Proof::Hash(_) => (" with the desired password hash", "changed"),
            Proof::Socket => (" using unix_socket", "cleared"),
            Proof::Nothing => (" with passwordless login", "cleared"),
        };
        let has_password = verb == "changed";
        if cx.differs("exists", found.facts.exists(), true) {
            let (sql, manner) =
                (self.statement(cx, &found, user, plugin.unwrap_or(NATIVE))?, if has_password { "" } else { manner });
            let (preview, done) = (
                format!("User {title} is set to be added{manner}"),
                format!("The user {title} has been added{manner}"),
            );
            return Ok(found.proposing(sql, preview, done, dict! { user => "Present" }));
        }
        let stored = Stored::read(cx, &found, user, &self.host)?;
        let plugin = Self::plugin(&stored, plugin);
        let accepts = if has_password && plugin != stored.plugin { Some(false) } else { stored.accepts(&proof) };
        cx.note("password", accepts == Some(false), || ("(hidden)".into(), "(hidden)".into()));
        Ok(match accepts {
            Some(true) => Check::holds(format!("User {title} is already present{manner}")),
            None => Check::holds(format!("User {title} is already present. Unable to verify password.")),
            Some(false) => {
                let sql = self.statement(cx, &found, user, plugin)?;
                let [preview, done] =
                    ["is set to be", "has been"].map(|tense| format!("Password for user {title} {tense} {verb}"));
                found.proposing(sql, preview, done, dict! { user => "Updated" })
            }
        })
    }
}

/// Keeps a user, and how it signs in.
#[derive(Params)]
#[params(lenient)]
pub struct Present {
    /// The user's name.
    name: String,
    #[param(flatten)]
    login: Login,
    /// What checks the password. A new user gets `mysql_native_password`, and another keeps its own. Under any other
    /// plugin, a `password` that is set cannot be compared, and stays.
    auth_plugin: Option<String>,
    #[param(flatten)]
    server: Server,
}

impl State for Present {
    type Change = Change;

    fn review(&self, _: &Context) -> Result<()> {
        self.login.proof().map(drop)
    }

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let Self { name, login, server, .. } = self;
        let found = Subject::expect(cx, login.connection(cx, server, name), login.object(name))?;
        login.check(cx, found, name, self.auth_plugin.as_deref())
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Drops a user. A revert brings it back with its password and its grants.
#[derive(Params)]
#[params(lenient)]
pub struct Absent {
    /// The user's name.
    name: String,
    /// Where it connects from.
    #[param(default = "localhost")]
    host: String,
    #[param(flatten)]
    server: Server,
}

impl State for Absent {
    type Change = Change;

    fn check(&self, cx: &Context) -> Result<Check<Change>> {
        let object = Object::Account { user: self.name.clone(), host: self.host.clone() };
        let found = Subject::expect(cx, self.server.connection(cx), object)?;
        Ok(found.removal(cx, &format!("User {}@{}", self.name, self.host), &self.name))
    }

    fn apply(&self, change: Change, _: &Context, host: Writer) -> Result<Report> {
        change.apply(host)
    }
}

/// Creates a user. Gives false if it exists.
#[function("mysql.user_create")]
fn user_create(
    cx: &Scope,
    user: String,
    #[param(flatten)] login: Login,
    auth_plugin: Option<String>,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    let found = login.find(cx, &server, &user)?;
    Ok(!found.facts.exists() && perform(cx, login.check(cx, found, &user, auth_plugin.as_deref())?)?)
}

/// Sets how a user signs in. Gives false if it does not exist.
#[function("mysql.user_chpass")]
fn user_chpass(
    cx: &Scope,
    user: String,
    #[param(flatten)] login: Login,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    let found = login.find(cx, &server, &user)?;
    if found.facts.exists() {
        let stored = Stored::read(cx, &found, &user, &login.host)?;
        found.alter(cx.writer()?, &login.statement(cx, &found, &user, Login::plugin(&stored, None))?)?;
    }
    Ok(found.facts.exists())
}

/// Drops a user. Gives false if it does not exist.
#[function("mysql.user_remove")]
fn user_remove(
    cx: &Scope,
    user: String,
    #[param(default = "localhost")] host: String,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    perform(cx, server.find(cx, Object::Account { user: user.clone(), host })?.removal(cx, &user, &user))
}

/// Whether a user exists, and signs in as is given.
#[function("mysql.user_exists")]
fn user_exists(
    cx: &Context,
    user: String,
    #[param(flatten)] login: Login,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    let answer = login.find(cx, &server, &user).and_then(|found| match login.given() {
        Some(proof) if found.facts.exists() && (login.allow_passwordless || !matches!(proof, Proof::Socket)) => {
            let accepts = Stored::read(cx, &found, &user, &login.host)?.accepts(&proof);
            accepts.ok_or_else(|| Error::new("Unable to verify password."))
        }
        _ => Ok(found.facts.exists()),
    });
    or_nothing(cx, answer)
}

/// A user's row in `mysql.user`.
#[function("mysql.user_info")]
fn user_info(
    cx: &Context,
    user: String,
    #[param(default = "localhost")] host: String,
    #[param(flatten)] server: Server,
) -> Result<Option<Dict>> {
    Ok(or_nothing(cx, server.rows(cx, &account_query(&user, &host)))?.pop())
}

/// The `User` and `Host` of each user.
#[function("mysql.user_list")]
fn user_list(cx: &Context, #[param(flatten)] server: Server) -> Result<Rows> {
    or_nothing(cx, server.rows(cx, "SELECT User AS User, Host AS Host FROM mysql.user"))
}

/// Whether a user can sign in with a password.
#[function("mysql.verify_login")]
fn verify_login(
    cx: &Context,
    user: String,
    #[param(secret)] password: Option<String>,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    Ok(server.signed_in_as(user, password).connection(cx)?.read(&cx.host, "SELECT 1").is_ok())
}
