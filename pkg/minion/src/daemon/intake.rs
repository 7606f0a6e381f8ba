//! What happens to a job when it arrives.

use std::rc::Rc;

use tokio::task::spawn_local;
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
        match self.jobs.is_new(jid) {
            Ok(true) => self.start(job),
            Ok(false) => tracing::warn!("job {jid} arrived again, and is not run twice"),
            Err(error) => self.refuse_unrecorded(&job, &error),
        }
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

    fn refuse_unrecorded(self: &Rc<Self>, job: &Job, error: &std::io::Error) {
        let text =
            format!("The job was not run: it cannot be recorded in {}: {error}", self.settings.state_dir.display());
        tracing::error!("job {}: {text}", job.jid);
        self.answer(job, outcome::failure(&text));
    }

    pub(super) fn start(self: &Rc<Self>, job: Job) {
        if job.calls.iter().any(|call| self.facts.is_blacked_out(&call.function)) {
            return self.answer(&job, outcome::failure(BLACKOUT));
        }
        let ticket = match self.jobs.accept(job.jid.as_str(), &outcome::describe(&job)) {
            Ok(ticket) => ticket,
            Err(error) => return self.refuse_unrecorded(&job, &error),
        };
        let functions: Vec<_> = job.calls.iter().map(|call| &call.function).collect();
        tracing::info!("job {} from {:?}: {functions:?}", job.jid, job.user);
        // It must be possible to see and to kill the jobs that fill the slots.
        let needs_slot = !functions.iter().all(|function| function.starts_with("saltutil."));
        let daemon = self.clone();
        spawn_local(async move {
            let _slot = if needs_slot { daemon.slots.acquire().await.ok() } else { None };
            let jid = job.jid.clone();
            if let Err(cause) = daemon.work(Task::Run(job)).await
                && !ticket.has_return()
                && !ticket.is_finished()
            {
                tracing::warn!("job {jid} did not finish: {cause}");
                _ = ticket.store_return(&outcome::interrupted(&cause));
            }
            if !ticket.is_finished() {
                drop(ticket);
                daemon.returns_waiting.notify_one();
            }
        });
    }
}
