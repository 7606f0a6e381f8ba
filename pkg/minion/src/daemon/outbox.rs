//! The beacons' events on their way to the master. When there is no room or no time left, the oldest go.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::sleep;
use zester_value::{Value, dict, msgpack};

use super::Daemon;

pub const MAX_EVENT: u32 = 1 << 20;
const MAX_EVENTS: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;
/// A reaction to something older might do more harm than good.
const MAX_AGE: Duration = Duration::from_secs(300);
const BATCH: usize = 50;
/// For each event, so that a burst stays below the rate at which a master drops them.
const SPACING: Duration = Duration::from_millis(10);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const COMPLAINT_SPACING: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Outbox {
    /// Packed, each with the time that it came.
    events: RefCell<VecDeque<(Instant, Vec<u8>)>>,
    bytes: Cell<usize>,
    dropped: Cell<u64>,
    last_complaint: Cell<Option<Instant>>,
    has_events: Notify,
}

impl Outbox {
    pub fn add(&self, event: Vec<u8>) {
        self.bytes.update(|bytes| bytes + event.len());
        self.events.borrow_mut().push_back((Instant::now(), event));
        self.trim();
        self.has_events.notify_one();
    }

    fn pop(&self) -> Option<(Instant, Vec<u8>)> {
        self.events.borrow_mut().pop_front().inspect(|(_, event)| self.bytes.update(|bytes| bytes - event.len()))
    }

    fn trim(&self) {
        let is_over = |events: &VecDeque<(Instant, _)>| {
            events.len() > MAX_EVENTS
                || self.bytes.get() > MAX_BYTES
                || events.front().is_some_and(|it| it.0.elapsed() > MAX_AGE)
        };
        let before = self.dropped.get();
        while is_over(&self.events.borrow()) {
            self.pop();
            self.dropped.update(|count| count + 1);
        }
        if self.dropped.get() > before && self.last_complaint.get().is_none_or(|at| at.elapsed() > COMPLAINT_SPACING) {
            self.last_complaint.set(Some(Instant::now()));
            tracing::warn!(dropped = self.dropped.get(), "beacons' events are dropped: too many wait, or for too long");
        }
    }

    fn take_batch(&self) -> Vec<(Instant, Vec<u8>)> {
        self.trim();
        std::iter::from_fn(|| self.pop()).take(BATCH).collect()
    }

    fn put_back(&self, batch: Vec<(Instant, Vec<u8>)>) {
        for (came, event) in batch.into_iter().rev() {
            self.bytes.update(|bytes| bytes + event.len());
            self.events.borrow_mut().push_front((came, event));
        }
    }
}

impl Daemon {
    pub(super) async fn send_events(self: Rc<Self>) {
        loop {
            let batch = self.outbox.take_batch();
            if batch.is_empty() {
                self.outbox.events.borrow_mut().shrink_to_fit();
                self.outbox.has_events.notified().await;
                continue;
            }
            let events: Value = batch.iter().filter_map(|(_, event)| msgpack::unpack(event).ok()).collect();
            let fields = dict! { "events" => events, "pretag" => Value::None };
            let answer = if self.is_connected.get() { self.request("_minion_event", &fields).await.ok() } else { None };
            match answer.map(|answer| answer.get("error")) {
                Some(refusal) => {
                    refusal.inspect(|refusal| tracing::warn!("a beacon's event is lost: {refusal}"));
                    sleep(SPACING * batch.len() as u32).await;
                }
                None => {
                    self.outbox.put_back(batch);
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_events_make_room_and_are_counted() {
        let outbox = Outbox::default();
        (0..MAX_EVENTS + 3).for_each(|number| outbox.add(number.to_string().into()));
        assert_eq!((outbox.dropped.get(), &*outbox.take_batch()[0].1), (3, &b"3"[..]));
        (0..9).for_each(|_| outbox.add(vec![0; MAX_EVENT as usize]));
        assert_eq!((outbox.events.borrow().len(), outbox.bytes.get()), (8, MAX_BYTES));
    }
}
