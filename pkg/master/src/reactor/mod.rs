//! Reactions to events. A child process renders them, and the master carries them out.

mod cause;
mod rules;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use cause::Cause;
pub use rules::Matched;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use zester_config::ReactorSettings;
use zester_value::dict;
use zester_wire::Jid;
use zester_wire::operator::{self, encode};
use zester_wire::worker::{Outcome, Reaction, Task};

use crate::access::Caller;
use crate::cluster::Claim;
use crate::event::Event;
use crate::metrics::Counter;
use crate::workers::Patience;
use crate::{Master, Result, lock};

/// Whom reactions' jobs are recorded under.
pub const USER: &str = "Reactor";
const QUEUED_BYTES: usize = 128 << 20;
const REMEMBERED_JOBS: usize = 10_000;
/// Events get their reactions in order, unless one takes longer than this to render.
const ORDERLY: Duration = Duration::from_secs(1);

pub struct Reactor {
    pub rules: rules::Rules,
    queue: UnboundedSender<Trigger>,
    places: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    runners: Semaphore,
    /// The latest jobs that stem from a reaction.
    causes: Mutex<BTreeMap<Jid, Cause>>,
    /// Since they were last reported.
    dropped: Mutex<u64>,
}

/// An event that waits for its reactions.
pub struct Trigger {
    tag: String,
    /// The rules that it matches.
    patterns: Vec<String>,
    cause: Option<Cause>,
    task: Vec<u8>,
    /// If it waits in a shared database.
    claim: Option<Claim>,
    _room: [OwnedSemaphorePermit; 2],
}

impl Reactor {
    pub fn new(settings: &ReactorSettings) -> Result<(Self, UnboundedReceiver<Trigger>)> {
        let (queue, triggers) = unbounded_channel();
        let reactor = Self {
            rules: rules::Rules::new(settings)?,
            queue,
            places: Semaphore::new(settings.queue).into(),
            bytes: Semaphore::new(QUEUED_BYTES).into(),
            runners: Semaphore::new(settings.runners),
            causes: Mutex::default(),
            dropped: Mutex::default(),
        };
        Ok((reactor, triggers))
    }

    pub fn note(&self, jid: &Jid, cause: Option<&Cause>) {
        let Some(cause) = cause else { return };
        let mut causes = lock(&self.causes);
        causes.insert(jid.clone(), cause.clone());
        if causes.len() > REMEMBERED_JOBS {
            causes.pop_first();
        }
    }

    /// Notes it under an id that is no job's.
    pub fn name(&self, cause: &Cause) -> Jid {
        let name = Jid::now();
        self.note(&name, Some(cause));
        name
    }

    pub fn cause_of(&self, jid: &Jid) -> Option<Cause> {
        lock(&self.causes).get(jid).cloned()
    }

    /// `rules` are those that the event matches. False if there is no room for it.
    pub fn offer(
        &self,
        rules: Matched,
        event: operator::Event,
        cause: Option<Cause>,
        is_untrusted: bool,
        claim: Option<Claim>,
    ) -> bool {
        let (tag, Matched { patterns, files }) = (event.tag.clone(), rules);
        let trigger = encode(&Task::React { files, event, is_untrusted }).ok().and_then(|task| {
            let bytes = self.bytes.clone().try_acquire_many_owned(task.len().try_into().ok()?).ok()?;
            Some(Trigger {
                tag,
                patterns,
                cause,
                task,
                claim,
                _room: [self.places.clone().try_acquire_owned().ok()?, bytes],
            })
        });
        let is_queued = trigger.is_some_and(|trigger| self.queue.send(trigger).is_ok());
        if !is_queued {
            *lock(&self.dropped) += 1;
        }
        is_queued
    }
}

impl Master {
    pub(crate) async fn react_to_all(self: Arc<Self>, mut triggers: UnboundedReceiver<Trigger>) {
        while let Some(trigger) = triggers.recv().await {
            _ = tokio::time::timeout(ORDERLY, tokio::spawn(self.clone().react(trigger))).await;
            let dropped = std::mem::take(&mut *lock(&self.bus.reactor.dropped));
            if dropped > 0 {
                tracing::error!(dropped, "events get no reaction: more are waiting than `reactor_worker_hwm` allows");
                self.metrics.add_many(Counter::DroppedReactions, dropped);
            }
        }
    }

    async fn react(self: Arc<Self>, trigger: Trigger) {
        let (tag, patience) = (&trigger.tag, Patience::shared(self.settings.render_timeout));
        let render = async {
            self.workers.ask_encoded(self.workers.reactions.enter().await?, &trigger.task, patience, false).await
        };
        let (reactions, faults) = match render.await {
            Ok(Outcome::Reactions(reactions, faults)) => (reactions, faults),
            Ok(_) => Default::default(),
            Err(error) => (Vec::new(), vec![format!("it did not render: {error}")]),
        };
        if let Some(claim) = trigger.claim
            && !self.claim_reaction(claim).await
        {
            return;
        }
        faults.iter().for_each(|fault| self.reaction_failed(tag, fault));
        if reactions.is_empty() {
            return;
        }
        let cause = match Cause::after(trigger.cause.as_ref(), &trigger.patterns) {
            Ok(cause) => cause,
            Err(cause::Loop { pattern, is_news }) => return self.stop_loop(tag, &pattern, is_news),
        };
        let (mut caller, trigger) = (Caller::master(USER), Arc::new(trigger));
        caller.cause = Some(cause);
        for reaction in reactions {
            let (master, caller, trigger) = (self.clone(), caller.clone(), trigger.clone());
            self.metrics.add(Counter::Reactions);
            match reaction {
                Reaction::Publish(job) => {
                    let sent = self.blocking(move |master| {
                        master.refresh_roster(master.settings.rotate_aes_key)?;
                        master.publish(job, &caller, None)
                    });
                    match sent.await {
                        Ok(sent) if sent.minions.is_empty() => {
                            tracing::warn!(tag = trigger.tag, "a reaction's target matches no minion")
                        }
                        Ok(_) => {}
                        Err(error) => self.reaction_failed(&trigger.tag, &error.to_string()),
                    }
                }
                // It keeps the event's place in the queue until it ends.
                Reaction::Run(runner) => drop(tokio::spawn(async move {
                    let (_turn, name) = (master.bus.reactor.runners.acquire().await, runner.qualified_name());
                    match master.run_runner(runner, &caller).await {
                        Ok(end) if end.success => {}
                        Ok(end) => master
                            .reaction_failed(&trigger.tag, end.value.as_str().unwrap_or(&format!("{name} failed"))),
                        Err(error) => master.reaction_failed(&trigger.tag, &error.to_string()),
                    }
                })),
            }
        }
    }

    fn reaction_failed(&self, tag: &str, cause: &str) {
        tracing::error!(tag, cause, "a reaction failed");
        self.metrics.add(Counter::FailedReactions);
    }

    fn stop_loop(&self, tag: &str, pattern: &str, is_news: bool) {
        self.metrics.add(Counter::DroppedReactions);
        if is_news {
            tracing::error!(
                tag,
                "the reactor for '{pattern}' feeds itself, and is stopped after {} rounds",
                cause::ROUNDS
            );
            self.bus.emit(|| Event::ReactorLoop { data: dict! { "reactor" => pattern, "event" => tag } });
        }
    }
}
