//! Getting returns to the master. A return stays on disk until the master has answered for it.

use std::fmt::Display;

use zester_engine::{CONFIRMATION_ARGUMENT, Engine};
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
pub fn deliver_abandoned(jobs: &Jobs, engine: &Engine, link: Option<&Link>) -> Result<()> {
    let mut verdict = Ok(());
    for ticket in jobs.abandoned() {
        match deliver(ticket, engine, link) {
            Err(Error::Wire(error)) if error.is_transient() => return Err(error.into()),
            delivered => verdict = verdict.and(delivered),
        }
    }
    verdict
}

fn deliver(ticket: Ticket, engine: &Engine, link: Option<&Link>) -> Result<()> {
    let description = match ticket.description() {
        Ok(description) => description,
        Err(error) => {
            tracing::error!("cannot deliver a return: {error}; the job is kept as {}", ticket.set_aside()?.display());
            return Ok(());
        }
    };
    let killed = || outcome::interrupted("its process or the host stopped");
    match ticket.stored_return().map(|stored| stored.unwrap_or_else(killed)) {
        Ok(stored) => {
            let [jid, arguments] = ["jid", "arg"].map(|key| description.get(key).unwrap_or_default().to_string());
            if outcome::is_interrupted(&stored) && arguments.contains(CONFIRMATION_ARGUMENT) {
                // Its return has to say which way the run went.
                let Some(fate) = engine.fate_of(&jid) else { return Ok(()) };
                stored.insert("return", format!("{} {fate}", stored.get("return").unwrap_or_default()));
            }
            send(&description, &stored, link)?;
        }
        Err(error) => {
            send(&description, &outcome::failure(&format!("The job ran, but its return is lost: {error}.")), link)?;
            tracing::error!("cannot deliver a return: {error}; it is kept as {}", ticket.set_return_aside()?.display());
        }
    }
    Ok(ticket.finish()?)
}
