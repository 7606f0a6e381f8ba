//! Events wait in a table for their reactions. The leader renders each, and claims it just before it acts. So another
//! master takes over whatever is not claimed, and nothing is done twice.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zester_wire::{Jid, operator};

use super::Cluster;
use crate::reactor::Matched;
use crate::store::shared::NewReaction;
use crate::{Master, Result};

const AT_ONCE: i64 = 100;

/// Later releases read it, so fields are only added, with defaults.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    pub rules: Matched,
    pub event: operator::Event,
    /// The leader knows whether a reaction has brought that job about.
    pub stems_from: Option<Jid>,
    pub is_untrusted: bool,
}

/// A waiting event's place in the table.
#[derive(Clone, Copy)]
pub struct Claim(i64);

impl Cluster {
    pub fn add_reaction(&self, waiting: &Waiting) {
        match rmp_serde::to_vec_named(waiting) {
            Ok(packed) => self.store.add_reaction(NewReaction { sender: self.id, number: self.next_number(), packed }),
            Err(error) => tracing::error!(tag = waiting.event.tag, "an event gets no reaction: {error}"),
        }
    }

    /// Whether this is the one claim that succeeds. Blocks.
    fn claim(&self, Claim(place): Claim) -> bool {
        let statement = "UPDATE reactions SET event = NULL WHERE place = $1 AND event IS NOT NULL";
        let claimed = self.database.with(|connection| connection.execute(statement, &[&place]));
        claimed.inspect_err(|_| self.start_new_term()).is_ok_and(|rows| rows > 0)
    }
}

impl Master {
    pub(crate) async fn claim_reaction(self: &Arc<Self>, claim: Claim) -> bool {
        let claimed =
            self.blocking(move |master| Ok(master.cluster.as_ref().is_some_and(|cluster| cluster.claim(claim))));
        claimed.await.unwrap_or(false)
    }

    pub(super) fn take_up_reactions(&self, cluster: &Cluster) -> Result<()> {
        let statement = "WITH taken AS (
                UPDATE reactions SET term = $1
                WHERE place IN (SELECT place FROM reactions WHERE event IS NOT NULL AND term <> $1 ORDER BY place LIMIT $2)
                RETURNING place, event
            )
            SELECT * FROM taken WHERE event IS NOT NULL ORDER BY place";
        let Some(term) = cluster.term() else { return Ok(()) };
        let rows = cluster.database.without_queueing(|connection| connection.rows(statement, &[&term, &AT_ONCE]));
        let rows = rows.inspect_err(|_| cluster.start_new_term())?;
        if rows.len() as i64 == AT_ONCE {
            _ = cluster.chores_bell.try_send(());
        }
        for row in rows {
            let (claim, reactor) = (Claim(row.try_get(0)?), &self.bus.reactor);
            let is_queued = match rmp_serde::from_slice(row.try_get(1)?) {
                Ok(Waiting { rules, event, stems_from, is_untrusted }) => reactor.offer(
                    rules,
                    event,
                    stems_from.and_then(|jid| reactor.cause_of(&jid)),
                    is_untrusted,
                    Some(claim),
                ),
                Err(error) => {
                    tracing::error!("an event gets no reaction, because it cannot be read: {error}");
                    false
                }
            };
            if !is_queued {
                cluster.claim(claim);
            }
        }
        Ok(())
    }
}
