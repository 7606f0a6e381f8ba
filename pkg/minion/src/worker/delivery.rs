//! Getting returns to the master. A return stays on disk until the master has answered for it.

use zester_jobs::Jobs;
use zester_value::Dict;

use crate::{Link, Result, outcome};

pub fn send(description: &Dict, outcome: &Dict, link: Option<&Link>) -> Result<()> {
    let is_wanted = description.get("return_job").is_none_or(|wanted| wanted.is_true());
    let Some(link) = link.filter(|_| is_wanted) else { return Ok(()) };
    let send = |outcome: &Dict| link.send("_return", &outcome::return_fields(description, outcome));
    match send(outcome) {
        Err(error @ zester_wire::Error::TooLarge { .. }) => {
            send(&outcome::failure(&format!("The job ran, but its return cannot be sent: {error}.")))?
        }
        sent => sent?,
    };
    Ok(())
}

/// One return that the master will not take does not hold up the others.
pub fn deliver_abandoned(jobs: &Jobs, link: Option<&Link>) -> Result<()> {
    let mut verdict = Ok(());
    for ticket in jobs.abandoned() {
        match ticket.description().and_then(|description| Ok((description, ticket.stored_return()?))) {
            Ok((description, stored)) => {
                let outcome = stored.unwrap_or_else(|| outcome::interrupted("its process or the host stopped"));
                verdict = verdict.and(send(&description, &outcome, link).and_then(|()| Ok(ticket.finish()?)));
            }
            Err(error) => {
                let aside = ticket.set_aside()?;
                tracing::error!("cannot deliver a return: {error}; the job is kept as {}", aside.display());
            }
        }
    }
    verdict
}
