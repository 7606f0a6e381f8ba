//! What the minion does unasked: the schedule, the start-up states and the start events.

use std::rc::Rc;

use jiff::Timestamp;
use tokio::time::timeout_at;
use zester_config::Setting;
use zester_jobs::Jobs;
use zester_value::{Dict, Value, dict};
use zester_wire::{Call, Jid, Job, Targeting};

use super::Daemon;
use crate::order::STARTUP_STATES;
use crate::schedule::Entry;

/// The scheduled jobs that an earlier daemon left running.
pub(super) fn inherited(jobs: &Jobs) -> Vec<(String, String)> {
    jobs.running()
        .iter()
        .filter_map(|job| Some((job.get("schedule")?.to_string(), job.get("jid")?.to_string())))
        .collect()
}

impl Daemon {
    fn start_own(self: &Rc<Self>, call: Call, extra: Dict) -> Jid {
        let (jid, target) = (Jid::now(), Targeting::new(vec![&self.settings.id], "list"));
        self.start(Job::new(jid.clone(), vec![call], target, "minion".into(), extra));
        jid
    }

    pub(super) async fn keep_schedule(self: Rc<Self>) {
        loop {
            let (due, changed) = (self.schedule.borrow().next_due(), self.schedule_changed.notified());
            match due {
                Some(due) => _ = timeout_at(due, changed).await,
                None => changed.await,
            }
            self.schedule.borrow_mut().start_due(|name, entry| self.start_scheduled(name, entry));
        }
    }

    fn start_scheduled(self: &Rc<Self>, name: &str, entry: &Entry) {
        let mut scheduled = self.scheduled.borrow_mut();
        scheduled.retain(|(_, jid)| self.jobs.is_running(jid));
        if scheduled.iter().filter(|(running, _)| running == name).count() >= entry.max_running {
            return tracing::info!("the scheduled job {name:?} is still running, so this turn is skipped");
        }
        let has_nowhere_to_return = self.is_spool_full.get() && !self.is_connected.get();
        let extra = dict! { "schedule" => name, "return_job" => entry.return_job && !has_nowhere_to_return };
        extra.extend(entry.metadata.clone().map(|metadata| ("metadata".into(), metadata.into())));
        scheduled.push((name.into(), self.start_own(entry.call.clone(), extra).to_string()));
    }

    pub(super) fn run_startup_states(self: &Rc<Self>) {
        let setting = |name| self.settings.raw.get(name).unwrap_or_default();
        let call = match setting("startup_states") {
            kind if !kind.is_true() => return,
            kind if kind == "highstate" => Call::new("state.highstate", Vec::new()),
            kind if kind == "sls" => Call::new("state.sls", vec![setting("sls_list")]),
            kind if kind == "top" => Call::new("state.top", vec![setting("top_file")]),
            kind => return tracing::error!("`startup_states` must be highstate, sls or top, not {kind}"),
        };
        self.start_own(call, dict! { STARTUP_STATES => true });
    }

    pub(super) async fn announce_start(self: Rc<Self>) {
        let (id, setting) = (&self.settings.id, |name| self.settings.raw.get(name));
        let text = format!("Minion {id} started at {}", Timestamp::now().strftime("%a %b %e %T %Y"));
        let fields = dict! { "data" => text, "pretag" => Value::None };
        if let Some(names) = setting("start_event_grains").as_ref().and_then(Vec::<String>::parse) {
            let grains = self.facts.grains();
            fields.insert("grains", names.iter().filter_map(|name| Some((name, grains.get(name)?))).collect::<Dict>());
        }
        let legacy = setting("enable_legacy_startup_events").is_none_or(|wanted| wanted.is_true());
        for tag in legacy.then(|| "minion_start".into()).into_iter().chain([format!("salt/minion/{id}/start")]) {
            fields.insert("tag", tag);
            if let Err(error) = self.request("_minion_event", &fields).await {
                return tracing::warn!("cannot send the start event: {error}");
            }
        }
    }
}
