//! Carries returns and events to the operators who asked for them. The master itself obeys nothing on it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use zester_wire::operator::{self, Notice, Reply};
use zester_wire::zmtp::Bytes;
use zester_wire::{Jid, JobReturn};

use crate::event::Event;
use crate::lock;

/// An operator who falls this many bytes behind is dropped.
const MAX_BACKLOG: usize = 256 << 20;

#[derive(Default)]
pub struct Bus {
    listeners: Mutex<Vec<Weak<Listener>>>,
}

/// One operator's connection.
pub struct Listener {
    pub jobs: Mutex<HashSet<Jid>>,
    pub wants_events: AtomicBool,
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
    pub fn listen(&self) -> (Arc<Listener>, UnboundedReceiver<Bytes>) {
        let (outbox, messages) = unbounded_channel();
        let listener = Arc::new(Listener {
            jobs: Mutex::default(),
            wants_events: false.into(),
            overflow: Notify::new(),
            outbox,
            backlog: 0.into(),
        });
        let mut listeners = lock(&self.listeners);
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        (listener, messages)
    }

    fn notify(&self, is_interested: impl Fn(&Listener) -> bool, notice: impl FnOnce() -> Notice) {
        let listeners: Vec<_> =
            lock(&self.listeners).iter().filter_map(Weak::upgrade).filter(|listener| is_interested(listener)).collect();
        if !listeners.is_empty() {
            let message = encode(&Reply::Notice(notice()));
            listeners.iter().for_each(|listener| listener.send(message.clone()));
        }
    }

    pub fn deliver(&self, answer: &JobReturn) {
        self.notify(|listener| lock(&listener.jobs).contains(&answer.jid), || Notice::Return(answer.clone()));
    }

    /// `event` runs only if someone is watching.
    pub fn emit<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        self.notify(
            |listener| listener.wants_events.load(Relaxed),
            || {
                let event = event();
                let (tag, data) = (event.tag(), event.into_data());
                data.insert("_stamp", Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string());
                Notice::Event(operator::Event { tag, data: data.into() })
            },
        );
    }
}
