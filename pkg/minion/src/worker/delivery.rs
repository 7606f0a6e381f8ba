//! Getting returns to the master. A return stays on disk until the master has answered for it.

use std::fmt::Display;

use zester_jobs::{Jobs, Ticket};
use zester_value::{Dict, msgpack};

use crate::{Error, Link, Result, outcome};

pub fn send(description: &Dict, outcome: &Dict, link: Option<&Link>) -> Result<()> {
    let is_wanted = description.get("return_job").is_none_or(|wanted| wanted.is_true());
    let Some(link) = link.filter(|_| is_wanted) else { return Ok(()) };
    let send = |outcome: &Dict| link.send("_return", &outcome::return_fields(description, outcome));
    let unsendable =
        |cause: &dyn Display| outcome::failure(&format!("The job ran, but its return cannot be sent: {cause}."));
    match send(outcome) {
        Err(error @ zester_wire::Error::TooLarge { .. }) => send(&unsendable(&error))?,
        // A master gives no reason, and would refuse a return with too many values for ever.
        Err(refused @ zester_wire::Error::Refused) => match msgpack::unpack(&msgpack::pack(&outcome.clone().into())) {
            Ok(_) => return Err(refused.into()),
            Err(cause) => send(&unsendable(&cause))?,
        },
        sent => sent?,
    };
    Ok(())
}

/// One return that the master will not take does not hold up the others.
pub fn deliver_abandoned(jobs: &Jobs, link: Option<&Link>) -> Result<()> {
    let mut verdict = Ok(());
    for ticket in jobs.abandoned() {
        match deliver(ticket, link) {
            Err(Error::Wire(error)) if error.is_transient() => return Err(error.into()),
            delivered => verdict = verdict.and(delivered),
        }
    }
    verdict
}

fn deliver(ticket: Ticket, link: Option<&Link>) -> Result<()> {
    let description = match ticket.description() {
        Ok(description) => description,
        Err(error) => {
            tracing::error!("cannot deliver a return: {error}; the job is kept as {}", ticket.set_aside()?.display());
            return Ok(());
        }
    };
    match ticket.stored_return() {
        Ok(Some(stored)) => send(&description, &stored, link)?,
        Ok(None) => send(&description, &outcome::interrupted("its process or the host stopped"), link)?,
        Err(error) => {
            send(&description, &outcome::failure(&format!("The job ran, but its return is lost: {error}.")), link)?;
            tracing::error!("cannot deliver a return: {error}; it is kept as {}", ticket.set_return_aside()?.display());
        }
    }
    Ok(ticket.finish()?)
}
