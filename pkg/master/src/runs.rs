//! A runner's way through the master. It is a job like any other, which returns under the master's own id.

use std::sync::Arc;

use tokio::task::JoinHandle;
use zester_value::secret::MASK;
use zester_value::{Dict, Value, dict};
use zester_wire::operator::{RunnerCall, RunnerEnd, RunnerJob};
use zester_wire::secrets::Secrets;
use zester_wire::worker::{Outcome, Task};
use zester_wire::{Call, Job, JobReturn, MinionId, Targeting};

use crate::access::Caller;
use crate::bus::Listener;
use crate::cluster::Letter;
use crate::event::Event;
use crate::store::NewJob;
use crate::workers::Patience;
use crate::{Master, Result, lock};

impl Master {
    /// Runs it in a child process, if the caller may, and waits for its end.
    pub(crate) async fn run_runner(self: &Arc<Self>, runner: RunnerCall, caller: &Caller) -> Result<RunnerEnd> {
        Ok(self.start_runner(runner, caller, None)?.1.await?)
    }

    pub(crate) fn start_runner(
        self: &Arc<Self>,
        runner: RunnerCall,
        caller: &Caller,
        follower: Option<&Listener>,
    ) -> Result<(RunnerJob, JoinHandle<RunnerEnd>)> {
        self.admit_runner(caller, &runner)?;
        let turn = self.workers.runners.enter_now()?;
        let job = self.begin_run(runner, caller)?;
        follower.inspect(|follower| _ = lock(&follower.jobs).insert(job.jid.clone()));
        let (master, running) = (self.clone(), job.clone());
        let task = tokio::spawn(async move {
            let patience = Patience::once(master.settings.runner_timeout);
            let end = match master.workers.ask(turn, &Task::Run(running.clone()), patience).await {
                Ok(Outcome::Ended(end)) => end,
                Ok(_) => RunnerEnd::failure("the runner gave no return"),
                Err(error) => RunnerEnd::failure(format_args!("{} failed: {error}", running.runner.call.function)),
            };
            let recorded = end.clone();
            if let Err(error) = master.blocking(move |master| master.end_run(&running, recorded)).await {
                tracing::error!("a runner's return is not kept: {error}");
            }
            end
        });
        Ok((job, task))
    }

    /// As the cache keeps it, and the secrets that were taken out.
    fn job_of(&self, job: &RunnerJob) -> (Job, Secrets) {
        let mut secrets = Secrets::default();
        let kept = secrets.take_from(std::slice::from_ref(&job.runner.call)).into_iter();
        let calls = kept.map(|call| Call { function: job.runner.qualified_name(), ..call }).collect();
        let target = Targeting::new(&self.settings.id, "list");
        (Job::new(job.jid.clone(), calls, target, job.user.clone(), Dict::new()), secrets)
    }

    pub(crate) fn begin_run(&self, runner: RunnerCall, caller: &Caller) -> Result<RunnerJob> {
        let id: MinionId = self.settings.id.parse()?;
        let job = RunnerJob { jid: self.jobs.new_jid(), user: caller.name.clone().unwrap_or("root".into()), runner };
        let (kept, _) = self.job_of(&job);
        tracing::info!(jid = %job.jid, user = job.user, function = ?job.runner.qualified_name(), "runner started");
        self.bus.reactor.note(&job.jid, caller.cause.as_ref());
        let data = description(&kept);
        self.store.add_job(NewJob { job: kept, minions: vec![id], changing: None });
        self.bus.emit(|| Event::Runner { job: &job, stage: "new", data });
        Ok(job)
    }

    /// Blocks.
    pub(crate) fn end_run(&self, job: &RunnerJob, RunnerEnd { value, success }: RunnerEnd) -> Result<()> {
        let ((kept, secrets), minion) = (self.job_of(job), self.settings.id.parse::<MinionId>()?);
        let answer = |value: Value| {
            let data = description(&kept);
            data.extend(dict! { "return" => value, "success" => success }.iter());
            let (jid, minion) = (job.jid.clone(), minion.clone());
            JobReturn { jid, minion, value: data.into(), retcode: (!success).into(), success, outputter: None }
        };
        let scrubbed = answer(if secrets.hides_output() { MASK.into() } else { secrets.scrub(&value) });
        // Queued first, so that whoever has the return finds it in the cache.
        let receipt = self.store.add_return(kept.clone(), &scrubbed, false, self.settings.job_cache);
        let answer = answer(value);
        self.bus.deliver(&answer);
        let data = scrubbed.value.as_dict().map(Dict::shallow_copy).unwrap_or_default();
        self.bus.emit(|| Event::Runner { job, stage: "ret", data });
        receipt.wait()?;
        self.cluster.iter().for_each(|cluster| drop(cluster.post(Letter::Return(answer.clone()))));
        Ok(())
    }
}

fn description(job: &Job) -> Dict {
    let (args, kwargs) = job.calls.first().map(Call::split).unwrap_or_default();
    let arguments: Value = args.into_iter().chain((!kwargs.is_empty()).then(|| kwargs.into())).collect();
    dict! { "fun" => Call::to_wire(&job.calls).0, "jid" => &job.jid, "user" => &job.user, "fun_args" => arguments }
}
