//! What happens to a job when it arrives.

use std::rc::Rc;

use tokio::task::spawn_local;
use zester_config::ModuleRules;
use zester_jobs::{Queued, Ticket};
use zester_value::{Dict, Value, argument, dict};
use zester_wire::Job;

use super::Daemon;
use super::slots::{Lane, MAX_QUEUED};
use crate::order::Task;
use crate::outcome;

const BLACKOUT: &str = "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume \
    operations. Only saltutil.refresh_pillar allowed in blackout mode.";

/// Such as `sudo` or `splay`, without which the job would run as another user or on every host at once.
fn other_executor(job: &Job) -> Option<Value> {
    let executors = job.extra.get("module_executors").filter(Value::is_true)?;
    executors.to_vec().unwrap_or_else(|| vec![executors]).into_iter().find(|name| *name != "direct_call")
}

impl Daemon {
    pub(super) fn receive(self: &Rc<Self>, job: Job) {
        let jid = job.jid.as_str();
        match self.facts.is_target(&self.settings.id, &job) {
            Ok(true) => {}
            Ok(false) => return,
            Err(cause) => return tracing::warn!("skipped job {jid}: {}", cause.escape_debug()),
        }
        if let Some(executor) = other_executor(&job) {
            let cause = format!("The job was not run: its `module_executors` has {executor}, which is not supported.");
            return self.answer(&job, outcome::failure(&cause));
        }
        if let Some(value) = self.quick_answer(&job) {
            self.announce_job(&job);
            return self.answer(&job, outcome::success(value));
        }
        if job.extra.get("ret").is_some_and(|returner| returner.is_true()) {
            tracing::warn!("job {jid} names a returner, which is not supported: its return goes to the master alone");
        }
        if self.jobs.is_new(jid).is_ok_and(|is_new| !is_new) {
            return tracing::warn!("job {jid} arrived again, and is not run twice");
        }
        self.start(job);
    }

    /// The two questions that an operator waits on are not worth a process.
    fn quick_answer(&self, job: &Job) -> Option<Value> {
        let call = job.only_call()?;
        let (args, kwargs) = argument::split_parsed(call.arguments.clone());
        match (call.function.as_str(), &args[..]) {
            (function, _) if !kwargs.is_empty() || ModuleRules::of(&self.settings.raw).refusing(function).is_some() => {
                None
            }
            ("test.ping", []) if !self.facts.is_blacked_out("test.ping") => Some(true.into()),
            ("saltutil.find_job", [jid]) => Some(self.jobs.find(&jid.to_string()).unwrap_or_default().into()),
            _ => None,
        }
    }

    fn answer(self: &Rc<Self>, job: &Job, outcome: Dict) {
        let (daemon, jid, description) = (self.clone(), job.jid.clone(), outcome::describe(job));
        if job.extra.get("return_job") == Some(false.into()) {
            return;
        }
        spawn_local(async move {
            if daemon.request("_return", &outcome::return_fields(&description, &outcome)).await.is_err()
                && let Err(error) =
                    daemon.jobs.accept(jid.as_str(), &description).and_then(|job| job.store_return(&outcome))
            {
                tracing::error!("cannot send or keep the return of job {jid}: {error}");
            }
        });
    }

    pub(super) fn start(self: &Rc<Self>, job: Job) {
        if job.calls.iter().any(|call| self.facts.is_blacked_out(&call.function)) {
            return self.answer(&job, outcome::failure(BLACKOUT));
        }
        if self.lane(&job).is_full() {
            let cause = format!("The job was not run: {MAX_QUEUED} jobs are queued on this minion already.");
            return self.answer(&job, outcome::failure(&cause));
        }
        let ticket = self.jobs.accept(job.jid.as_str(), &outcome::describe(&job));
        let ticket = ticket.inspect_err(|error| tracing::error!("job {} runs without a record: {error}", job.jid)).ok();
        let functions: Vec<_> = job.calls.iter().map(|call| &call.function).collect();
        tracing::info!("job {} from {:?}: {functions:?}", job.jid, job.user);
        // Not left to the task, which does not run until all of a burst of jobs has arrived.
        let queued = ticket.map(Ticket::queue);
        spawn_local(self.clone().take_turn(job, queued));
    }

    fn lane(&self, job: &Job) -> &Lane {
        let is_saltutil = job.calls.iter().all(|call| call.function.starts_with("saltutil."));
        if is_saltutil { &self.slots.saltutil } else { &self.slots.jobs }
    }

    async fn take_turn(self: Rc<Self>, job: Job, queued: Option<Queued>) {
        let _place = self.lane(&job).enter().await;
        let ticket = match queued.map(Queued::resume) {
            None => None,
            Some(Ok(Some(ticket))) => Some(ticket),
            Some(Ok(None)) => return self.returns_waiting.notify_one(),
            Some(Err(error)) => return tracing::error!("job {} cannot start: {error}", job.jid),
        };
        self.announce_job(&job);
        self.supervise(job, ticket).await;
    }

    fn announce_job(self: &Rc<Self>, job: &Job) {
        if !job.extra.get("start_event").is_some_and(|wanted| wanted.is_true()) {
            return;
        }
        let (id, description) = (&self.settings.id, outcome::describe(job));
        let told = ["jid", "fun", "tgt", "tgt_type", "user", "master_id", "metadata"];
        let data: Dict = told.into_iter().filter_map(|name| Some((name, description.get(name)?))).collect();
        data.insert("id", id);
        let (daemon, tag) = (self.clone(), format!("salt/job/{}/start/{id}", job.jid));
        spawn_local(async move {
            let event = dict! { "tag" => &tag, "data" => data, "pretag" => Value::None };
            if let Err(error) = daemon.request("_minion_event", &event).await {
                tracing::warn!("cannot send the event {tag}: {error}");
            }
        });
    }

    async fn supervise(&self, job: Job, ticket: Option<Ticket>) {
        let (jid, is_recorded) = (job.jid.clone(), ticket.is_some());
        let worked = self.work(Task::Run { job, is_recorded }).await;
        let worked = worked.inspect_err(|cause| tracing::warn!("job {jid} did not finish: {cause}"));
        let Some(ticket) = ticket.filter(|ticket| !ticket.is_finished()) else { return };
        if let Some(cause) = worked.err().filter(|_| !ticket.has_return()) {
            // Without this it is reported all the same, only less exactly.
            _ = ticket.store_return(&outcome::interrupted(&cause));
        }
        drop(ticket);
        self.returns_waiting.notify_one();
    }
}
