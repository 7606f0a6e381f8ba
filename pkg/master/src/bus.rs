//! Carries returns and events to the operators who asked for them, and to the reactor. No event is obeyed for its tag.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use zester_wire::operator::{self, Notice, Reply};
use zester_wire::zmtp::Bytes;
use zester_wire::{Jid, JobReturn};

use crate::event::Event;
use crate::lock;
use crate::reactor::Reactor;

/// An operator who falls this many bytes behind is dropped.
const MAX_BACKLOG: usize = 256 << 20;
const WATCHED_JOBS: usize = 1000;

pub struct Bus {
    listeners: Mutex<Vec<Weak<Listener>>>,
    pub reactor: Reactor,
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
    fn wants(&mut self, event: &Event) -> bool {
        let Self::JobsOf(user, own) = self else { return matches!(self, Self::All) };
        let Some(jid) = event.private_to() else { return true };
        if event.started_by() == Some(user) {
            own.insert(jid.clone());
        }
        if own.len() > WATCHED_JOBS {
            own.pop_first();
        }
        own.contains(&jid)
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
    pub fn new(reactor: Reactor) -> Self {
        Self { listeners: Mutex::default(), reactor }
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

    /// `event` runs only if someone is watching, or may react.
    pub fn emit<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        let mut watchers = self.those(|listener| !matches!(*lock(&listener.watch), Watch::None));
        if watchers.is_empty() && self.reactor.rules.are_none() {
            return;
        }
        let event = event();
        watchers.retain(|watcher| lock(&watcher.watch).wants(&event));
        let tag = event.tag();
        let rules = self.reactor.rules.matching(&tag).filter(|_| event.may_get_reactions());
        if watchers.is_empty() && rules.is_none() {
            return;
        }
        let (cause, is_untrusted, data) = (event.cause(&self.reactor), event.is_untrusted(), event.into_data());
        data.insert("_stamp", Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string());
        let event = operator::Event { tag, data: data.into() };
        notify(&watchers, || Notice::Event(event.clone()));
        if let Some(rules) = rules {
            self.reactor.offer(rules, event, cause, is_untrusted);
        }
    }
}

fn notify(listeners: &[Arc<Listener>], notice: impl FnOnce() -> Notice) {
    if !listeners.is_empty() {
        let message = encode(&Reply::Notice(notice()));
        listeners.iter().for_each(|listener| listener.send(message.clone()));
    }
}
