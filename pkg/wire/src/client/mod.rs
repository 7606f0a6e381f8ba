//! The minion's end. [`Identity`] and [`Session`] are the protocol and touch no socket; [`Client`] and [`Subscriber`]
//! carry it on tokio, and [`BlockingClient`] without a runtime.

mod asynchronous;
mod blocking;
mod exchange;
mod identity;
mod session;

use std::time::Duration;

pub use asynchronous::{Client, Subscriber};
pub use blocking::BlockingClient;
pub use identity::{Identity, IdentityOptions, SignIn};
pub use session::{JobReader, Request, Session};

/// Where a master takes requests, and how long to wait for it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub connect_timeout: Duration,
    pub request_timeout: Duration,
    /// How often a request is sent before its connection's failure is the caller's.
    pub tries: u32,
}

impl Endpoint {
    pub fn new(host: &str, port: u16) -> Self {
        let (connect_timeout, request_timeout) = (Duration::from_secs(10), Duration::from_secs(60));
        Self { host: host.trim_matches(['[', ']']).into(), port, connect_timeout, request_timeout, tries: 3 }
    }
}
