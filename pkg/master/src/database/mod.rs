//! The PostgreSQL that several masters share: connections to it, and what happens while it is away.
//!
//! Every call blocks, so none is made on the master's event loop. One thread of its own moves the bytes.

mod address;
mod connection;
pub mod schema;
mod tls;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use address::Address;
pub use connection::Connection;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, watch};
use zester_config::DatabaseSettings;

use crate::{Error, Result, lock};

/// For questions. Each of the master's own threads has a connection besides.
const POOL: usize = 6;

/// The first half of each advisory lock's key.
#[derive(Clone, Copy)]
pub enum Lock {
    /// By master, for as long as it is connected. The schema's `sessions()` has this number too.
    Master = 0x7a65_0001,
    /// By the last two digits of a master's job ids.
    JidDigits,
    Leader,
    Schema,
    Keys,
    Rollouts,
}

pub struct Database {
    address: Address,
    /// How long it may be silent before it counts as gone.
    pub timeout: Duration,
    runtime: Handle,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
    /// Why it is away, if it is.
    outage: watch::Sender<Option<String>>,
}

impl Database {
    /// Makes or upgrades the schema.
    pub fn open(settings: &DatabaseSettings) -> Result<Arc<Self>> {
        let address =
            Address::parse(settings).map_err(|cause| Error::Refused(format!("the setting `database` {cause}")))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let database = Self {
            address,
            timeout: settings.timeout,
            runtime: runtime.handle().clone(),
            idle: Mutex::default(),
            turns: Semaphore::new(POOL),
            outage: watch::Sender::new(None),
        };
        std::thread::Builder::new()
            .name("database".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        database.with(schema::prepare)?;
        Ok(database.into())
    }

    /// Waits for one of the pool's connections.
    pub fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let _turn = self.runtime.block_on(self.turns.acquire())?;
        self.without_queueing(work)
    }

    /// For the master's few threads of its own, which no number of questions may hold up.
    pub fn without_queueing<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.check_is_up()?;
        let idle = std::iter::from_fn(|| lock(&self.idle).pop()).find(Connection::is_open);
        let connection = idle.map_or_else(|| Connection::pooled(self), Ok)?;
        // After a failure it is closed, which also ends a transaction.
        let outcome = work(&connection)?;
        lock(&self.idle).push(connection);
        Ok(outcome)
    }

    pub fn check_is_up(&self) -> Result<()> {
        self.outage.borrow().clone().map_or(Ok(()), |cause| Err(Error::Database(cause)))
    }

    /// Until [`Self::mark_up`], every call fails at once, as do those under way.
    pub fn mark_down(&self, cause: &Error) {
        self.outage.send_replace(Some(cause.to_string()));
        lock(&self.idle).clear();
    }

    pub fn mark_up(&self) {
        self.outage.send_replace(None);
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        lock(&self.idle).drain(..).for_each(Connection::close);
    }
}
