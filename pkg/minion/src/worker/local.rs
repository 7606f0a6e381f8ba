//! A call that someone makes on the minion itself. As with `salt-call`, it goes into the master's job cache.

use zester_config::MinionSettings;
use zester_engine::{Engine, Return};
use zester_jobs::Jobs;
use zester_value::{Dict, argument};
use zester_wire::{Call, Jid, Job, Targeting};

use super::delivery;
use super::job::outcome_of;
use crate::{Link, outcome};

/// The job has the id of its run, so that `state.revert` takes the id that the job cache shows.
pub fn call_and_report(engine: &Engine, call: zester_engine::Call, link: &Link, settings: &MinionSettings) -> Return {
    let calls = vec![Call::new(&call.function, argument::join(call.args.clone(), &call.kwargs))];
    let job = Job::new(Jid::now(), calls, Targeting::new(vec![&settings.id], "list"), "root".into(), Dict::new());
    let description = outcome::describe(&job);
    let returned = engine.call_as(job.jid.to_string(), call);
    let outcome = outcome::without_secrets(&job, &outcome_of(&returned));
    // Salt's master lists a job that it did not publish by these fields of its return.
    outcome
        .extend(["arg", "tgt", "tgt_type"].into_iter().filter_map(|name| Some((name.into(), description.get(name)?))));
    if let Err(cause) = delivery::send(&description, &outcome, Some(link)) {
        let ticket = Jobs::new(&settings.state_dir).accept(job.jid.as_str(), &description);
        match ticket.and_then(|ticket| ticket.store_return(&outcome)) {
            Ok(()) => tracing::warn!("the return of job {} is left for zester-minion to deliver: {cause}", job.jid),
            Err(_) => tracing::warn!("this call is missing from the master's job cache: {cause}"),
        }
    }
    returned
}
