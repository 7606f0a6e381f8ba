//! One connection, on which nothing waits for ever.

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error as _;
use std::future::{pending, poll_fn};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::{FromSqlOwned, ToSql};
use tokio_postgres::{AsyncMessage, Client, Row, Statement};

use super::{Database, Lock};
use crate::{Error, Result};

/// Less than a command waits for the master.
const LONGEST_STATEMENT: Duration = Duration::from_secs(50);

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Connection {
    client: Client,
    statements: RefCell<HashMap<&'static str, Statement>>,
    /// The one task that moves its bytes. Dropping this ends it, whatever answers are due.
    driver: JoinSet<()>,
    waiter: Waiter,
}

struct Waiter {
    runtime: Handle,
    name: String,
    limit: Duration,
    /// An outage ends the wait.
    outage: Option<watch::Receiver<Option<String>>>,
}

impl Waiter {
    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::Database(format!("cannot use the database {}: {cause}", self.name))
    }

    fn wait<T>(&self, limit: Duration, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let outage = async {
            let Some(mut outage) = self.outage.clone() else { return pending().await };
            outage.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone()).unwrap_or_default()
        };
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = work => outcome.map_err(|error| self.failure(describe(&error))),
                cause = outage => Err(Error::Database(cause)),
                () = tokio::time::sleep(limit) => Err(self.failure(format_args!("it has not answered for {} s", limit.as_secs()))),
            }
        })
    }
}

/// Without the server's detail, which can quote a row.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl Connection {
    pub(super) fn pooled(database: &Database) -> Result<Self> {
        Self::open(database, LONGEST_STATEMENT, Some(database.outage.subscribe()), |_| {})
    }

    /// The one that tells whether the database is there. `notified` gets the channel of each notification.
    pub fn watchful(database: &Database, notified: impl Fn(&str) + Send + 'static) -> Result<Self> {
        Self::open(database, database.timeout, None, notified)
    }

    fn open(
        database: &Database,
        limit: Duration,
        outage: Option<watch::Receiver<Option<String>>>,
        notified: impl Fn(&str) + Send + 'static,
    ) -> Result<Self> {
        let (address, runtime) = (&database.address, database.runtime.clone());
        let waiter = Waiter { runtime, name: address.name.clone(), limit, outage };
        let (tls, hosts) =
            (address.tls.connector().map_err(|cause| waiter.failure(cause))?, address.config.get_hosts());
        let is_local = hosts.iter().all(|host| matches!(host, Host::Unix(_)));
        let (first, second) = if is_local { (SslMode::Disable, None) } else { address.tls.attempts() };
        let attempt = async |mode| address.config.clone().ssl_mode(mode).connect(tls.clone()).await;
        let connect = async {
            match (attempt(first).await, second) {
                (Err(error), Some(mode)) if !error.source().is_some_and(|cause| cause.is::<std::io::Error>()) => {
                    attempt(mode).await.map_err(|_| error)
                }
                (connected, _) => connected,
            }
        };
        let for_each_host = address.config.get_connect_timeout().map_or(database.timeout, |given| limit.min(*given));
        let (client, mut stream) = waiter.wait(for_each_host * hosts.len() as u32, connect)?;
        let drive = async move {
            while let Some(Ok(message)) = poll_fn(|context| stream.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    notified(notification.channel());
                }
            }
        };
        let mut driver = JoinSet::new();
        driver.spawn_on(drive, &waiter.runtime);
        let connection = Self { client, statements: RefCell::default(), driver, waiter };
        // A master that is cut off must not keep its locks. An acknowledged return has to be on disk.
        let (silence, longest) = (database.timeout.as_millis(), LONGEST_STATEMENT.as_millis());
        connection.script(&format!(
            "SET search_path = zester; SET plan_cache_mode = force_custom_plan; SET jit = off;
            SET default_transaction_isolation = 'read committed'; SET statement_timeout = {longest};
            SET idle_in_transaction_session_timeout = {silence}; SET tcp_user_timeout = {silence};
            SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10;
            SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        ))?;
        Ok(connection)
    }

    /// Says goodbye, which spares the server's log a line.
    pub fn close(self) {
        let Self { client, mut driver, waiter, .. } = self;
        drop(client);
        _ = waiter.wait(Duration::from_secs(1), async { Ok(driver.join_next().await) });
    }

    pub fn is_open(&self) -> bool {
        !self.client.is_closed()
    }

    pub fn failure(&self, cause: impl std::fmt::Display) -> Error {
        self.waiter.failure(cause)
    }

    pub fn script(&self, statements: &str) -> Result<()> {
        self.waiter.wait(self.waiter.limit, self.client.batch_execute(statements))
    }

    fn prepared(&self, text: &'static str) -> Result<Statement> {
        if let Some(statement) = self.statements.borrow().get(text) {
            return Ok(statement.clone());
        }
        let statement = self.waiter.wait(self.waiter.limit, self.client.prepare(text))?;
        self.statements.borrow_mut().insert(text, statement.clone());
        Ok(statement)
    }

    pub fn rows(&self, text: &'static str, parameters: Parameters) -> Result<Vec<Row>> {
        self.waiter.wait(self.waiter.limit, self.client.query(&self.prepared(text)?, parameters))
    }

    /// The first of each row.
    pub fn column<T: FromSqlOwned>(&self, text: &'static str, parameters: Parameters) -> Result<Vec<T>> {
        self.rows(text, parameters)?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// `None` for no row, and for null.
    pub fn value<T: FromSqlOwned>(&self, text: &'static str, parameters: Parameters) -> Result<Option<T>> {
        Ok(self.column::<Option<T>>(text, parameters)?.pop().flatten())
    }

    /// Gives the number of rows.
    pub fn execute(&self, text: &'static str, parameters: Parameters) -> Result<u64> {
        self.waiter.wait(self.waiter.limit, self.client.execute(&self.prepared(text)?, parameters))
    }

    /// After an error the connection has to be closed.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.script("BEGIN")?;
        let outcome = work()?;
        self.script("COMMIT").map(|()| outcome)
    }

    /// A transaction that runs beside no other with this `lock`.
    pub fn exclusively<T>(&self, lock: Lock, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction(|| self.execute("SELECT pg_advisory_xact_lock($1, 0)", &[&(lock as i32)]).and_then(|_| work()))
    }

    /// For as long as the connection lasts.
    pub fn try_lock(&self, lock: Lock, number: i32) -> Result<bool> {
        Ok(self.value("SELECT pg_try_advisory_lock($1, $2)", &[&(lock as i32), &number])? == Some(true))
    }
}
