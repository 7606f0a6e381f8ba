//! Hands each job to every subscriber, and knows who subscribes.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use tokio::sync::mpsc::UnboundedSender;
use zester_wire::Job;
use zester_wire::crypto::Signing;
use zester_wire::server::{MasterKey, PublishKey};
use zester_wire::zmtp::{Bytes, MAX_MESSAGE};

use crate::net::Gate;
use crate::roster::Minion;
use crate::{Result, lock};

pub const MAX_JOB: usize = MAX_MESSAGE / 4;

pub struct Publisher {
    sequence: Mutex<Sequence>,
    signing: Signing,
    /// Whether this is the only master.
    is_alone: bool,
    subscribers: Mutex<HashMap<u64, Subscriber>>,
    next_number: AtomicU64,
}

/// The publish key and the serial of the last job sent under it.
pub struct Sequence {
    pub key: PublishKey,
    serial: u64,
}

impl Sequence {
    /// Minions find out at the next job, and sign in again.
    pub fn rotate(&mut self, master: &MasterKey) -> Result<()> {
        *self = Self { key: master.new_publish_key()?, serial: 0 };
        tracing::info!("the publish key is rotated");
        Ok(())
    }
}

pub struct Subscriber {
    pub address: IpAddr,
    /// The minion it says it is. A salt-minion says so only with `zmq_filtering`.
    pub topic: Option<Bytes>,
    pub jobs: UnboundedSender<Bytes>,
}

/// A subscriber's place, which it loses when this is dropped.
pub struct Seat<'a> {
    publisher: &'a Publisher,
    number: u64,
}

impl Seat<'_> {
    pub fn take(&self, subscriber: Subscriber) {
        lock(&self.publisher.subscribers).insert(self.number, subscriber);
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        lock(&self.publisher.subscribers).remove(&self.number);
    }
}

impl Publisher {
    pub fn new(master: &MasterKey, signing: Signing, is_alone: bool) -> Result<Self> {
        master.check_can_sign(signing)?;
        let sequence = Sequence { key: master.new_publish_key()?, serial: 0 }.into();
        Ok(Self { sequence, signing, is_alone, subscribers: Mutex::default(), next_number: 0.into() })
    }

    pub fn sequence(&self) -> MutexGuard<'_, Sequence> {
        lock(&self.sequence)
    }

    pub fn seat(&self) -> Seat<'_> {
        Seat { publisher: self, number: self.next_number.fetch_add(1, Ordering::Relaxed) }
    }

    /// Gives the audience that the job went to.
    pub fn send(&self, master: &MasterKey, job: &Job, gate: &Gate) -> Result<Audience> {
        // Held until the job is queued everywhere: a minion drops a job that overtakes an earlier one.
        let mut sequence = self.sequence();
        sequence.serial += 1;
        let message = Bytes::from(master.publish(job, &sequence.key, sequence.serial, self.signing)?);
        if message.len() > MAX_JOB {
            return Err(zester_wire::Error::TooLarge { size: message.len(), limit: MAX_JOB }.into());
        }
        let subscribers = lock(&self.subscribers);
        subscribers.values().for_each(|subscriber| _ = subscriber.jobs.send(message.clone()));
        Ok(Audience::of(&subscribers, gate, self.is_alone))
    }

    pub fn audience(&self, gate: &Gate) -> Audience {
        Audience::of(&lock(&self.subscribers), gate, self.is_alone)
    }
}

/// Who may be listening. The publish port has no authentication, so this errs towards "connected": the worst that a
/// false subscriber can do is to make an operator wait for a minion.
#[derive(Default)]
pub struct Audience {
    topics: HashSet<Bytes>,
    /// Of the subscribers that give no name.
    addresses: HashSet<IpAddr>,
    /// Whether one of those is at an address that no minion has used, and so could be any minion.
    has_stranger: bool,
    /// Whether one of those may be a minion that has never been heard from. Among several masters, that is another's.
    has_unheard: bool,
}

impl Audience {
    fn of(subscribers: &HashMap<u64, Subscriber>, gate: &Gate, is_alone: bool) -> Self {
        let mut audience = Self::default();
        for subscriber in subscribers.values() {
            match &subscriber.topic {
                Some(topic) => audience.topics.insert(topic.clone()),
                None => audience.addresses.insert(subscriber.address),
            };
        }
        audience.has_stranger = audience.addresses.iter().any(|address| !gate.knows(*address));
        audience.has_unheard = is_alone && !audience.addresses.is_empty();
        audience
    }

    pub fn includes(&self, minion: &Minion) -> bool {
        self.has_stranger
            || self.topics.contains(minion.topic.as_bytes())
            || lock(&minion.address).map_or(self.has_unheard, |address| self.addresses.contains(&address))
    }
}
