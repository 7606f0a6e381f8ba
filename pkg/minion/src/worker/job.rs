//! Running one job.

use std::collections::HashMap;

use zester_engine::{Engine, Origin, Return};
use zester_jobs::Jobs;
use zester_value::{Dict, Value, argument, dict};
use zester_wire::{Call, Job};

use super::delivery;
use crate::order::STARTUP_STATES;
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

fn origin(job: &Job) -> Origin {
    let jid = job.jid.to_string();
    match job.extra.get("schedule") {
        Some(name) => Origin::Unattended { jid, cause: format!("schedule {name}") },
        None if job.extra.contains(STARTUP_STATES) => Origin::Unattended { jid, cause: STARTUP_STATES.to_owned() },
        None => {
            let names_one = job.target.kind == "glob" && !job.target.expression.to_string().contains(['*', '?', '[']);
            let peer = job.extra.get("id").and_then(|id| id.as_str().map(str::to_owned));
            Origin::Published { jid, user: job.user.clone(), is_shared: !names_one, peer }
        }
    }
}

pub fn perform(job: &Job, engine: &Engine) -> Dict {
    let calls = job.calls.iter().map(|Call { function, arguments }| {
        let (args, kwargs) = if job.extra.contains("schedule") {
            as_written(arguments)
        } else {
            argument::split_parsed(arguments.clone())
        };
        zester_engine::Call { function: function.clone(), args, kwargs }
    });
    let outcomes: Vec<_> = engine.run(origin(job), calls.collect()).iter().map(outcome_of).collect();
    if let (Some(_), [only]) = (job.only_call(), &outcomes[..]) {
        return only.clone();
    }
    let keys = keys(&job.calls);
    let by_function =
        |field| keys.iter().zip(&outcomes).map(|(key, outcome)| (key, outcome.get(field))).collect::<Dict>();
    ["return", "retcode", "success"].into_iter().map(|field| (field, Value::from(by_function(field)))).collect()
}

/// A scheduled `LANG=C ls` is a command, and no argument called `LANG`.
fn as_written(arguments: &[Value]) -> (Vec<Value>, Dict) {
    let (mut args, kwargs) = (Vec::new(), Dict::new());
    for argument in arguments {
        if argument.as_str().is_some_and(|text| text.contains(char::is_whitespace) && !text.contains(['{', '['])) {
            args.push(argument.clone());
        } else {
            let (positional, named) = argument::split_parsed(vec![argument.clone()]);
            args.extend(positional);
            kwargs.extend(named.iter());
        }
    }
    (args, kwargs)
}

pub fn outcome_of(&Return { ref value, retcode, success, outputter }: &Return) -> Dict {
    let outcome = dict! { "return" => value, "retcode" => retcode, "success" => retcode == 0 };
    outcome.extend(if success { outputter } else { Some("nested") }.map(|name| ("out".into(), name.into())));
    outcome
}

/// As in Salt, a function's name stands for its last call. Salt drops the earlier ones; here they carry their position.
fn keys(calls: &[Call]) -> Vec<String> {
    let last: HashMap<_, _> = calls.iter().map(|call| &call.function).zip(1..).collect();
    let key = |(Call { function, .. }, position): (&Call, usize)| match last.get(function) {
        Some(last) if *last != position => format!("{function} #{position}"),
        _ => function.clone(),
    };
    calls.iter().zip(1..).map(key).collect()
}
