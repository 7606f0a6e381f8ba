//! What the minion does unasked: the schedule, the start-up states and the start events.

use std::rc::Rc;

use jiff::{Timestamp, Zoned};
use tokio::time::timeout;
use zester_config::Setting;
use zester_jobs::Jobs;
use zester_schedule::{Now, Task};
use zester_value::{Dict, Value, argument, dict};
use zester_wire::{Call, Jid, Job, Targeting};

use super::Daemon;
use crate::order::STARTUP_STATES;

/// With the times that Salt adds.
fn stamped(metadata: &Dict) -> Dict {
    let (now, stamped) = (Zoned::now(), metadata.shallow_copy());
    let times = dict! {
        "_TOS" => now.strftime("%z").to_string(),
        "_TS" => now.strftime("%a %b %e %T %Y").to_string(),
        "_TT" => now.timestamp().strftime("%Y %B %d %a %H %m").to_string(),
    };
    stamped.extend(times.iter());
    stamped
}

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
            let (wait, changed) = (self.schedule.borrow().wait(&Now::read()), self.schedule_changed.notified());
            match wait {
                Some(wait) => _ = timeout(wait, changed).await,
                None => changed.await,
            }
            for (name, task) in self.schedule.borrow_mut().take_due(&Now::read()) {
                if let Err(cause) = self.start_scheduled(&name, task) {
                    tracing::info!("the scheduled job {name:?} skips a turn: {cause}");
                }
            }
        }
    }

    pub(super) fn start_scheduled(self: &Rc<Self>, name: &str, task: Task) -> Result<(), String> {
        let mut scheduled = self.scheduled.borrow_mut();
        scheduled.retain(|(_, jid)| self.jobs.is_running(jid));
        if scheduled.iter().filter(|(running, _)| running == name).count() >= task.max_running {
            return Err("it is still running".into());
        }
        let has_nowhere_to_return = self.is_spool_full.get() && !self.is_connected.get();
        let extra = dict! { "schedule" => name, "return_job" => task.return_job && !has_nowhere_to_return };
        extra.extend(task.metadata.as_ref().map(|metadata| ("metadata".into(), stamped(metadata).into())));
        let call = Call::new(&task.function, argument::join(task.args, &task.kwargs));
        scheduled.push((name.into(), self.start_own(call, extra).to_string()));
        Ok(())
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
