//! The course of one request, with its retries and its sign-in, for both clients.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use zester_value::{Dict, Value};

use super::{Endpoint, Identity, Request, Session, SignIn};
use crate::zmtp::Bytes;
use crate::{Error, Result};

/// A Salt master hangs up after 30 s without a heartbeat, and a firewall may forget a connection without a word.
const REUSE_WITHIN: Duration = Duration::from_secs(25);

pub(super) struct Account {
    pub endpoint: Endpoint,
    pub identity: Arc<Identity>,
    session: Mutex<Option<Session>>,
}

impl Account {
    pub fn new(endpoint: Endpoint, identity: Arc<Identity>, session: Option<Session>) -> Self {
        Self { endpoint, identity, session: Mutex::new(session) }
    }

    pub fn session(&self) -> Option<Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn finish_sign_in(&self, sign_in: &SignIn, reply: &[u8]) -> Result<Session> {
        let session = self.identity.finish_sign_in(sign_in, reply)?;
        *self.session.lock().unwrap_or_else(PoisonError::into_inner) = Some(session.clone());
        Ok(session)
    }
}

/// A connection between requests.
pub(super) struct Idle<S>(Option<(S, Instant)>);

impl<S> Idle<S> {
    pub fn none() -> Self {
        Self(None)
    }

    pub fn keep(&mut self, stream: S) {
        self.0 = Some((stream, Instant::now()));
    }

    pub fn take(&mut self) -> Option<S> {
        self.0.take().filter(|(_, since)| since.elapsed() < REUSE_WITHIN).map(|(stream, _)| stream)
    }
}

enum Step {
    SignIn(SignIn),
    Request(Request),
}

pub(super) struct Exchange<'a> {
    account: &'a Account,
    command: &'a str,
    fields: &'a Dict,
    step: Step,
    has_signed_in: bool,
    failures: u32,
}

impl<'a> Exchange<'a> {
    pub fn new(account: &'a Account, command: &'a str, fields: &'a Dict) -> Result<Self> {
        let step = match account.session() {
            Some(session) => Step::Request(session.request(&account.identity, command, fields)?),
            None => Step::SignIn(account.identity.sign_in()?),
        };
        Ok(Self { account, command, fields, step, has_signed_in: false, failures: 0 })
    }

    /// What to send now. A retry repeats the nonce, so the master can tell that it is one.
    pub fn message(&self) -> Bytes {
        match &self.step {
            Step::SignIn(sign_in) => sign_in.message.clone(),
            Step::Request(request) => request.message.clone(),
        }
    }

    /// The answer, or `None` if there is a further message to send.
    pub fn advance(&mut self, reply: Result<Bytes>) -> Result<Option<Value>> {
        let identity = &self.account.identity;
        let reply = match reply {
            Err(error) if error.is_transient() && self.failures + 1 < self.account.endpoint.tries => {
                self.failures += 1;
                return Ok(None);
            }
            reply => reply?,
        };
        self.step = match &self.step {
            Step::SignIn(sign_in) => {
                self.has_signed_in = true;
                let session = self.account.finish_sign_in(sign_in, &reply)?;
                Step::Request(session.request(identity, self.command, self.fields)?)
            }
            Step::Request(request) => match request.open_reply(identity, &reply) {
                Err(Error::Refused | Error::WrongKey) if !self.has_signed_in => Step::SignIn(identity.sign_in()?),
                answer => return answer.map(Some),
            },
        };
        Ok(None)
    }
}
