use std::sync::Arc;

use zester_value::{Dict, Value};

use super::exchange::{Account, Exchange, Idle};
use super::{Endpoint, Identity, Session};
use crate::zmtp::{Bytes, Incoming, Socket, Stream};
use crate::{Error, Result};

/// Makes requests on tokio. It connects and signs in when it has to. Its methods are safe to cancel.
///
/// A clone shares the session and has a connection of its own.
pub struct Client {
    account: Arc<Account>,
    idle: Idle<Stream>,
}

impl Clone for Client {
    fn clone(&self) -> Self {
        Self { account: self.account.clone(), idle: Idle::none() }
    }
}

impl Client {
    pub fn new(endpoint: Endpoint, identity: Arc<Identity>) -> Self {
        Self { account: Arc::new(Account::new(endpoint, identity, None)), idle: Idle::none() }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.account.endpoint
    }

    pub fn identity(&self) -> &Arc<Identity> {
        &self.account.identity
    }

    /// The latest session of this client and its clones.
    pub fn session(&self) -> Option<Session> {
        self.account.session()
    }

    /// One try. A key that is not accepted gives [`Error::Pending`], [`Error::Rejected`] or [`Error::Full`].
    pub async fn sign_in(&mut self) -> Result<Session> {
        let sign_in = self.account.identity.sign_in()?;
        let reply = round_trip(&self.account.endpoint, &mut self.idle, sign_in.message.clone()).await?;
        self.account.finish_sign_in(&sign_in, &reply)
    }

    /// Sends a command such as `_return`, `_minion_event` or `_pillar`, and gives its verified answer.
    pub async fn request(&mut self, command: &str, fields: &Dict) -> Result<Value> {
        let mut exchange = Exchange::new(&self.account, command, fields)?;
        loop {
            let reply = round_trip(&self.account.endpoint, &mut self.idle, exchange.message()).await;
            if let Some(answer) = exchange.advance(reply)? {
                return Ok(answer);
            }
        }
    }

    /// Connects to the publish port. Jobs published before this are not delivered.
    pub async fn subscribe(&self, session: &Session) -> Result<Subscriber> {
        let Endpoint { host, connect_timeout, .. } = &self.account.endpoint;
        let mut stream = Stream::connect((&**host, session.publish_port), Socket::Subscriber, *connect_timeout).await?;
        let topic = self.account.identity.options.id.topic();
        // The empty topic brings every job. The minion's own tells a zester master who is connected.
        stream.subscribe(&[&topic, ""]).await?;
        Ok(Subscriber { stream, topic })
    }
}

async fn round_trip(endpoint: &Endpoint, idle: &mut Idle<Stream>, message: Bytes) -> Result<Bytes> {
    if let Some(mut stream) = idle.take() {
        match stream.round_trip(message.clone(), endpoint.request_timeout).await {
            Err(Error::Closed | Error::Network(_)) => {}
            reply => return reply.inspect(|_| idle.keep(stream)),
        }
    }
    let mut stream =
        Stream::connect((&*endpoint.host, endpoint.port), Socket::Request, endpoint.connect_timeout).await?;
    stream.round_trip(message, endpoint.request_timeout).await.inspect(|_| idle.keep(stream))
}

/// The connection that jobs arrive on.
pub struct Subscriber {
    stream: Stream,
    topic: String,
}

impl Subscriber {
    /// The next publish, for [`JobReader::open`](super::JobReader::open). Safe to cancel.
    ///
    /// Heartbeats go both ways only while this is awaited. After an error, such as three missed, subscribe again.
    pub async fn next(&mut self) -> Result<Bytes> {
        loop {
            let Incoming::Message(frames) = self.stream.receive().await? else { continue };
            match &frames[..] {
                [publish] => return Ok(publish.clone()),
                // A master with `zmq_filtering` sends a copy for each minion.
                [topic, publish] if *topic == "broadcast" || *topic == self.topic => return Ok(publish.clone()),
                _ => {}
            }
        }
    }
}
