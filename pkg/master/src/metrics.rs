//! Counts of what the master does, in Prometheus's text format.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Master;

#[derive(Clone, Copy)]
pub enum Counter {
    SignIns,
    RefusedSignIns,
    Requests,
    RefusedRequests,
    RefusedConnections,
    DroppedSubscribers,
    Jobs,
    Returns,
    PillarErrors,
    Reactions,
    FailedReactions,
    DroppedReactions,
    RefusedEvents,
}

const COUNTERS: [(Counter, &str, &str); 13] = [
    (Counter::SignIns, "sign_ins_total", "Sign-ins that were accepted."),
    (Counter::RefusedSignIns, "refused_sign_ins_total", "Sign-ins with a key that is not accepted, or over a limit."),
    (Counter::Requests, "requests_total", "Authenticated requests."),
    (Counter::RefusedRequests, "refused_requests_total", "Messages that were malformed, not authentic or not allowed."),
    (Counter::RefusedConnections, "refused_connections_total", "Connections over a limit on their number."),
    (Counter::DroppedSubscribers, "dropped_subscribers_total", "Subscribers dropped for falling behind."),
    (Counter::Jobs, "jobs_total", "Jobs published."),
    (Counter::Returns, "returns_total", "Returns stored."),
    (Counter::PillarErrors, "pillar_errors_total", "Pillar compilations that failed."),
    (Counter::Reactions, "reactions_total", "Reactions started."),
    (Counter::FailedReactions, "failed_reactions_total", "Reactions that did not render, were refused or failed."),
    (Counter::DroppedReactions, "dropped_reactions_total", "Events that got no reaction, for a full queue or a loop."),
    (Counter::RefusedEvents, "refused_events_total", "Minions' events over a limit, or with a tag not theirs to use."),
];

#[derive(Default)]
pub struct Counters([AtomicU64; COUNTERS.len()]);

impl Counters {
    pub fn add(&self, counter: Counter) {
        self.add_many(counter, 1);
    }

    pub fn add_many(&self, counter: Counter, count: u64) {
        self.0[counter as usize].fetch_add(count, Relaxed);
    }
}

impl Master {
    pub(crate) fn metrics_page(&self) -> String {
        let entry = |kind: &str, name: &str, help: &str, value: u64| {
            let name = format!("zester_master_{name}");
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}\n")
        };
        let presence = self.presence_with(&Default::default());
        let gauges = [
            ("minions_accepted", "Accepted keys.", presence.connected.len() + presence.absent.len()),
            ("minions_connected", "Accepted minions that appear to be connected.", presence.connected.len()),
            ("connections", "Open connections on both ports.", self.gate.open()),
        ];
        let gauges = gauges.map(|(name, help, value)| entry("gauge", name, help, value as u64));
        let counters = COUNTERS
            .map(|(counter, name, help)| entry("counter", name, help, self.metrics.0[counter as usize].load(Relaxed)));
        let shared = self.cluster.iter().flat_map(|cluster| {
            let is_up = cluster.database.check_is_up().is_ok();
            let leader =
                entry("gauge", "leader", "1 if this master runs the reactions and the schedule.", self.leads().into());
            [entry("gauge", "database_up", "1 while the shared database answers.", is_up.into()), leader]
        });
        gauges.concat() + &shared.collect::<String>() + &counters.concat()
    }
}
