use std::sync::Arc;

use zester_value::{Dict, Value};

use super::exchange::{Account, Exchange, Idle};
use super::{Endpoint, Identity, Session};
use crate::zmtp::{BlockingStream, Bytes};
use crate::{Error, Result};

/// Makes requests without an async runtime. It connects and signs in when it has to.
pub struct BlockingClient {
    account: Account,
    idle: Idle<BlockingStream>,
}

impl BlockingClient {
    /// A `session` from the daemon saves the sign-in.
    pub fn new(endpoint: Endpoint, identity: Arc<Identity>, session: Option<Session>) -> Self {
        Self { account: Account::new(endpoint, identity, session), idle: Idle::none() }
    }

    pub fn identity(&self) -> &Identity {
        &self.account.identity
    }

    pub fn sign_in(&mut self) -> Result<Session> {
        let sign_in = self.account.identity.sign_in()?;
        let reply = round_trip(&self.account.endpoint, &mut self.idle, sign_in.message.clone())?;
        self.account.finish_sign_in(&sign_in, &reply)
    }

    /// Sends a command such as `_return`, `_serve_file` or `_pillar`, and gives its verified answer.
    pub fn request(&mut self, command: &str, fields: &Dict) -> Result<Value> {
        let mut exchange = Exchange::new(&self.account, command, fields)?;
        loop {
            let reply = round_trip(&self.account.endpoint, &mut self.idle, exchange.message());
            if let Some(answer) = exchange.advance(reply)? {
                return Ok(answer);
            }
        }
    }
}

fn round_trip(endpoint: &Endpoint, idle: &mut Idle<BlockingStream>, message: Bytes) -> Result<Bytes> {
    if let Some(mut stream) = idle.take() {
        match stream.round_trip(message.clone(), endpoint.request_timeout) {
            Err(Error::Closed | Error::Network(_)) => {}
            reply => return reply.inspect(|_| idle.keep(stream)),
        }
    }
    let mut stream = BlockingStream::connect((&*endpoint.host, endpoint.port), endpoint.connect_timeout)?;
    stream.round_trip(message, endpoint.request_timeout).inspect(|_| idle.keep(stream))
}
