//! What happens to a job when it arrives.

use std::rc::Rc;

use tokio::task::spawn_local;
use zester_jobs::Ticket;
use zester_value::{Dict, Value, argument};
use zester_wire::Job;

use super::Daemon;
use crate::order::Task;
use crate::outcome;

const BLACKOUT: &str = "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume \
    operations. Only saltutil.refresh_pillar allowed in blackout mode.";

impl Daemon {
    pub(super) fn receive(self: &Rc<Self>, job: Job) {
        let jid = job.jid.as_str();
        match self.facts.is_target(&self.settings.id, &job) {
            Ok(true) => {}
            Ok(false) => return,
            Err(cause) => return tracing::warn!("skipped job {jid}: {}", cause.escape_debug()),
        }
        if let Some(value) = self.quick_answer(&job) {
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
        let [call] = &job.calls[..] else { return None };
        let (args, kwargs) = argument::split_parsed(call.arguments.clone());
        match (call.function.as_str(), &args[..]) {
            _ if !kwargs.is_empty() => None,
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
        let ticket = self.jobs.accept(job.jid.as_str(), &outcome::describe(&job));
        let ticket = ticket.inspect_err(|error| tracing::error!("job {} runs without a record: {error}", job.jid)).ok();
        let functions: Vec<_> = job.calls.iter().map(|call| &call.function).collect();
        tracing::info!("job {} from {:?}: {functions:?}", job.jid, job.user);
        // It must be possible to see and to kill the jobs that fill the slots.
        let needs_slot = !functions.iter().all(|function| function.starts_with("saltutil."));
        let daemon = self.clone();
        spawn_local(async move {
            let _slot = if needs_slot { daemon.slots.acquire().await.ok() } else { None };
            daemon.supervise(job, ticket).await;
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
