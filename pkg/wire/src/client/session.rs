//! What a minion can do once it is signed in: ask, and read jobs.

use jiff::Timestamp;
use zester_value::{Dict, Value, dict, msgpack};

use super::Identity;
use crate::crypto::{Nonce, SymmetricKey};
use crate::fields::pack;
use crate::zmtp::Bytes;
use crate::{Error, Fields, Job, PROTOCOL_VERSION, REFUSAL, Result};

/// The secrets that a sign-in yields.
#[derive(Clone)]
pub struct Session {
    pub publish_port: u16,
    pub publish_key: SymmetricKey,
    pub key: SymmetricKey,
    pub proof: Vec<u8>,
}

/// A request that waits for its reply.
pub struct Request {
    pub message: Bytes,
    nonce: Nonce,
    key: SymmetricKey,
    is_pillar: bool,
}

impl Session {
    /// For handing to a child process, over a pipe: it holds the keys.
    pub fn to_value(&self) -> Value {
        Value::from(dict! {
            "publish_port" => self.publish_port, "publish_key" => &*self.publish_key.to_text(),
            "key" => &*self.key.to_text(), "proof" => Value::bytes(&*self.proof),
        })
    }

    pub fn from_value(value: Value) -> Result<Self> {
        let fields = Fields::of(value)?;
        Ok(Self {
            publish_port: fields.number("publish_port")?,
            publish_key: SymmetricKey::from_text(&fields.bytes("publish_key")?)?,
            key: SymmetricKey::from_text(&fields.bytes("key")?)?,
            proof: fields.bytes("proof")?,
        })
    }

    pub fn request(&self, identity: &Identity, command: &str, fields: &Dict) -> Result<Request> {
        let (id, algorithms, nonce) = (&identity.options.id, identity.options.algorithms, Nonce::random()?);
        let is_pillar = command == "_pillar";
        let load = fields.shallow_copy();
        let own = dict! {
            "cmd" => command, "id" => id, "nonce" => nonce.as_str(), "ts" => Timestamp::now().as_second(),
            "tok" => Value::bytes(&*self.proof),
        };
        load.extend(own.iter());
        if is_pillar {
            load.insert("ver", "2");
        }
        let message = pack(dict! {
            "enc" => "aes", "version" => PROTOCOL_VERSION, "id" => id, "load" => Value::bytes(self.key.seal(&load.into(), None)?),
            "enc_algo" => algorithms.encryption.name(), "sig_algo" => algorithms.signing.name(),
        });
        Ok(Request { message: message.into(), nonce, key: self.key.clone(), is_pillar })
    }
}

impl Request {
    /// [`Error::Refused`] and [`Error::WrongKey`] mean that the session is over.
    pub fn open_reply(&self, identity: &Identity, reply: &[u8]) -> Result<Value> {
        let reply = msgpack::unpack_within(reply, msgpack::Limits { depth: 8, values: 1000 })?;
        match reply.as_bytes() {
            Some(refusal) if refusal == REFUSAL.as_bytes() => Err(Error::Refused),
            // Anything else from the master here is an error, and must not pass for an empty pillar.
            Some(_) if self.is_pillar => Err(Error::Refused),
            Some(sealed) => self.key.open(sealed, Some(&self.nonce)),
            None if self.is_pillar => identity.open_pillar(&Fields::of(reply)?, &self.nonce),
            None => Err(Error::Forged("the reply")),
        }
    }
}

/// Opens publishes and drops replays. Keep one for as long as the process runs, across connections.
#[derive(Default)]
pub struct JobReader {
    latest: Option<(SymmetricKey, i64)>,
}

impl JobReader {
    /// `None` for a publish seen before. [`Error::WrongKey`] comes only for one that the master signed, and means that
    /// it has a new key: sign in again and open the same publish once more.
    pub fn open(&mut self, identity: &Identity, session: &Session, publish: &[u8]) -> Result<Option<Job>> {
        let outer = Fields::untrusted(publish)?;
        let sealed = outer.bytes("load")?;
        let unsigned = |_| Error::Protocol("a job is not signed; set `sign_pub_messages: True` on the master".into());
        let signature = outer.bytes("sig").map_err(unsigned)?;
        if !identity.master_key()?.verifies(&sealed, &signature, outer.parse_or_default("sig_algo")?)? {
            return Err(Error::Forged("a job's signature"));
        }
        let load = Fields::of(session.publish_key.open(&sealed, None)?)?;
        let serial = load.number("serial")?;
        if self.latest.as_ref().is_some_and(|(key, latest)| *key == session.publish_key && serial <= *latest) {
            return Ok(None);
        }
        self.latest = Some((session.publish_key.clone(), serial));
        Job::from_fields(&load).map(Some)
    }
}
