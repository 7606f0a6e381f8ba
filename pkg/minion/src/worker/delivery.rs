//! Getting returns to the master. A return stays on disk until the master has answered for it.

use zester_jobs::{Jobs, Ticket};
use zester_value::Dict;

use crate::{Link, Result, outcome};

/// On failure the job is left for [`deliver_abandoned`].
pub fn deliver(ticket: Ticket, description: &Dict, outcome: &Dict, link: Option<&Link>) -> Result<()> {
    let is_wanted = description.get("return_job").is_none_or(|wanted| wanted.is_true());
    if let Some(link) = link.filter(|_| is_wanted) {
        let send = |outcome: &Dict| link.send("_return", &outcome::return_fields(description, outcome));
        match send(outcome) {
            Err(error @ zester_wire::Error::TooLarge { .. }) => {
                send(&outcome::failure(&format!("The job ran, but its return cannot be sent: {error}.")))?
            }
            sent => sent?,
        };
    }
    Ok(ticket.finish()?)
}

pub fn deliver_abandoned(jobs: &Jobs, link: Option<&Link>) -> Result<()> {
    for ticket in jobs.abandoned() {
        match ticket.description().and_then(|description| Ok((description, ticket.stored_return()?))) {
            Ok((description, stored)) => {
                let outcome = stored.unwrap_or_else(|| outcome::interrupted("its process or the host stopped"));
                deliver(ticket, &description, &outcome, link)?;
            }
            Err(error) => {
                let aside = ticket.set_aside()?;
                tracing::error!("cannot deliver a return: {error}; the job is kept as {}", aside.display());
            }
        }
    }
    Ok(())
}
