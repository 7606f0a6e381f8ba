//! Carries returns and events to the operators who asked for them, and to the reactor. No event is obeyed for its tag.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use zester_wire::operator::{self, Notice, Reply};
use zester_wire::zmtp::Bytes;
use zester_wire::{Jid, JobReturn};

use crate::cluster::{Cluster, Letter, Waiting};
use crate::event::Event;
use crate::lock;
use crate::reactor::Reactor;

/// An operator who falls this many bytes behind is dropped.
const MAX_BACKLOG: usize = 256 << 20;
const WATCHED_JOBS: usize = 1000;

pub struct Bus {
    listeners: Mutex<Vec<Weak<Listener>>>,
    pub reactor: Reactor,
    cluster: Option<Arc<Cluster>>,
}

/// What one master's operators want to hear of.
#[derive(Default)]
pub struct Interest {
    /// The ids of jobs.
    pub follows: BTreeSet<String>,
    pub watches: bool,
}

/// What decides who may see an event.
#[derive(Serialize, Deserialize)]
struct Privacy {
    job: Option<Jid>,
    started_by: Option<String>,
}

/// An event, for the operators at other masters.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    event: operator::Event,
    privacy: Privacy,
}

/// Which events an operator gets.
#[derive(Default)]
pub enum Watch {
    #[default]
    None,
    All,
    /// All but those of other users' jobs. With the latest jobs that it has seen this user start.
    JobsOf(String, BTreeSet<Jid>),
}

impl Watch {
    fn wants(&mut self, privacy: &Privacy) -> bool {
        let Self::JobsOf(user, own) = self else { return matches!(self, Self::All) };
        let Some(jid) = &privacy.job else { return true };
        if privacy.started_by.as_ref() == Some(user) {
            own.insert(jid.clone());
        }
        if own.len() > WATCHED_JOBS {
            own.pop_first();
        }
        own.contains(jid)
    }
}

/// One operator's connection.
pub struct Listener {
    pub jobs: Mutex<HashSet<Jid>>,
    pub watch: Mutex<Watch>,
    pub overflow: Notify,
    outbox: UnboundedSender<Bytes>,
    backlog: AtomicUsize,
}

impl Listener {
    pub fn reply(&self, reply: &Reply) {
        self.send(encode(reply));
    }

    fn send(&self, message: Bytes) {
        if self.backlog.fetch_add(message.len(), Relaxed) > MAX_BACKLOG || self.outbox.send(message).is_err() {
            self.overflow.notify_one();
        }
    }

    pub fn has_written(&self, bytes: usize) {
        self.backlog.fetch_sub(bytes, Relaxed);
    }
}

fn encode(reply: &Reply) -> Bytes {
    let failure = |error: std::io::Error| operator::encode(&Reply::Failed(error.to_string()));
    operator::encode(reply).or_else(failure).unwrap_or_default().into()
}

impl Bus {
    pub fn new(reactor: Reactor, cluster: Option<Arc<Cluster>>) -> Self {
        Self { listeners: Mutex::default(), reactor, cluster }
    }

    pub fn listen(&self) -> (Arc<Listener>, UnboundedReceiver<Bytes>) {
        let (outbox, messages) = unbounded_channel();
        let listener = Arc::new(Listener {
            jobs: Mutex::default(),
            watch: Mutex::default(),
            overflow: Notify::new(),
            outbox,
            backlog: 0.into(),
        });
        let mut listeners = lock(&self.listeners);
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        (listener, messages)
    }

    fn those(&self, is_interested: impl Fn(&Listener) -> bool) -> Vec<Arc<Listener>> {
        lock(&self.listeners).iter().filter_map(Weak::upgrade).filter(|listener| is_interested(listener)).collect()
    }

    pub fn deliver(&self, answer: &JobReturn) {
        notify(&self.those(|listener| lock(&listener.jobs).contains(&answer.jid)), || Notice::Return(answer.clone()));
    }

    pub fn interest(&self) -> Interest {
        let (listeners, mut interest) = (self.those(|_| true), Interest::default());
        for listener in listeners {
            interest.follows.extend(lock(&listener.jobs).iter().map(Jid::to_string));
            interest.watches |= !matches!(*lock(&listener.watch), Watch::None);
        }
        interest
    }

    /// `event` runs only if someone is watching, or may react.
    pub fn emit<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        self.spread(event, self.cluster.as_deref().filter(|cluster| cluster.is_watched()), true);
    }

    /// For what every master notices by itself. Only one `reacts`.
    pub fn emit_on_each_master<'a>(&self, reacts: bool, event: impl FnOnce() -> Event<'a>) {
        self.spread(event, None, reacts);
    }

    /// Another master's event.
    pub fn repeat(&self, Announcement { event, privacy }: Announcement) {
        notify(&self.those(|listener| lock(&listener.watch).wants(&privacy)), || Notice::Event(event));
    }

    fn spread<'a>(&self, event: impl FnOnce() -> Event<'a>, others: Option<&Cluster>, reacts: bool) {
        let mut watchers = self.those(|listener| !matches!(*lock(&listener.watch), Watch::None));
        if watchers.is_empty() && others.is_none() && self.reactor.rules.are_none() {
            return;
        }
        let event = event();
        let privacy = Privacy { job: event.private_to(), started_by: event.started_by().cloned() };
        watchers.retain(|watcher| lock(&watcher.watch).wants(&privacy));
        let tag = event.tag();
        let rules = self.reactor.rules.matching(&tag).filter(|_| reacts && event.may_get_reactions());
        if watchers.is_empty() && others.is_none() && rules.is_none() {
            return;
        }
        let (cause, job, is_untrusted) = (event.cause(&self.reactor), event.stems_from(), event.is_untrusted());
        let data = event.into_data();
        data.insert("_stamp", Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string());
        let event = operator::Event { tag, data: data.into() };
        notify(&watchers, || Notice::Event(event.clone()));
        if let Some(others) = others {
            others.post(Letter::Event(Announcement { event: event.clone(), privacy }));
        }
        match (rules, &self.cluster) {
            (None, _) => {}
            (Some(rules), None) => _ = self.reactor.offer(rules, event, cause, is_untrusted, None),
            (Some(rules), Some(cluster)) => {
                // A cause stays in the leader's memory, under a job's id.
                let stems_from = job.or_else(|| cause.map(|cause| self.reactor.name(&cause)));
                cluster.add_reaction(&Waiting { rules, event, stems_from, is_untrusted });
            }
        }
    }
}

fn notify(listeners: &[Arc<Listener>], notice: impl FnOnce() -> Notice) {
    if !listeners.is_empty() {
        let message = encode(&Reply::Notice(notice()));
        listeners.iter().for_each(|listener| listener.send(message.clone()));
    }
}
