//! Running one job.

use zester_engine::{Engine, Return};
use zester_jobs::Jobs;
use zester_value::{Dict, Value, argument, dict};
use zester_wire::{Call, Job};

use super::delivery;
use crate::{Link, Result, outcome};

pub fn run(job: &Job, jobs: &Jobs, perform: impl FnOnce(&Job) -> Dict, link: Option<&Link>) -> Result<()> {
    let Some(ticket) = jobs.start(job.jid.as_str())? else { return Ok(()) };
    let outcome = perform(job);
    if let Some(name) = job.extra.get("schedule").filter(|_| outcome.get("success") == Some(false.into())) {
        tracing::warn!("the scheduled job {name:?} failed as job {}", job.jid);
    }
    // With a full disk the master can still be told.
    if let Err(error) = ticket.store_return(&outcome::without_secrets(job, &outcome)) {
        tracing::error!("cannot keep the return of job {}: {error}", job.jid);
    }
    match delivery::send(&outcome::describe(job), &outcome, link) {
        Ok(()) => ticket.finish()?,
        Err(error) => tracing::warn!("the return of job {} waits for the master: {error}", job.jid),
    }
    Ok(())
}

pub fn perform(job: &Job, engine: &Engine) -> Dict {
    let call = |Call { function, arguments }: &Call| {
        let (args, kwargs) = argument::split_parsed(arguments.clone());
        let Return { value, retcode, success, outputter } = engine.call(zester_engine::Call {
            function: function.clone(),
            args,
            kwargs,
            jid: Some(job.jid.to_string()),
        });
        let outcome = dict! { "return" => value, "retcode" => retcode, "success" => retcode == 0 };
        outcome.extend(if success { outputter } else { Some("nested") }.map(|name| ("out".into(), name.into())));
        outcome
    };
    if let Some(only) = job.only_call() {
        return call(only);
    }
    let outcomes: Vec<_> = job.calls.iter().map(|each| (&each.function, call(each))).collect();
    let by_function = |field| outcomes.iter().map(|(name, outcome)| (*name, outcome.get(field))).collect::<Dict>();
    ["return", "retcode", "success"].into_iter().map(|field| (field, Value::from(by_function(field)))).collect()
}
