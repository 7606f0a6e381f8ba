//! Roll-outs in the shared database. Each has one driver, and no other master can save a step of it or send its job.

use std::sync::Arc;

use zester_wire::Jid;
use zester_wire::operator::Rollout;

use super::{Cluster, ring_for_chores};
use crate::database::{Connection, Lock};
use crate::{Master, Result};

fn records(connection: &Connection, query: &'static str, id: Option<&str>) -> Result<Vec<Rollout>> {
    connection.column::<Vec<u8>>(query, &[&id])?.iter().map(|packed| Ok(rmp_serde::from_slice(packed)?)).collect()
}

/// Every method blocks.
impl Cluster {
    /// With this master as its driver, if `check` accepts it beside each that is not over.
    pub fn add_rollout(&self, rollout: &Rollout, check: impl Fn(&Rollout) -> Result<()>) -> Result<()> {
        let (id, record) = (rollout.id.as_str(), rmp_serde::to_vec_named(rollout)?);
        self.database.with(|connection| {
            connection.exclusively(Lock::Rollouts, || {
                records(connection, "SELECT record FROM rollouts WHERE NOT is_over AND id <> $1", Some(id))?
                    .iter()
                    .try_for_each(check)?;
                connection.execute("INSERT INTO rollouts VALUES ($1, $2, $3, 0)", &[&id, &record, &self.id]).map(drop)
            })
        })
    }

    /// False if another master has taken it over. `step` keeps a try that was held up from undoing a later one.
    pub fn save_rollout(&self, rollout: &Rollout, step: i64) -> Result<bool> {
        let statement =
            "UPDATE rollouts SET record = $3, is_over = $4, step = $5 WHERE id = $1 AND driver = $2 AND step <= $5";
        let (id, record, is_over) = (rollout.id.as_str(), rmp_serde::to_vec_named(rollout)?, rollout.stage.is_over());
        Ok(self
            .database
            .with(|connection| connection.execute(statement, &[&id, &self.id, &record, &is_over, &step]))?
            > 0)
    }

    pub fn drives(&self, id: &Jid) -> Result<bool> {
        let query = "SELECT driver FROM rollouts WHERE id = $1";
        Ok(self.database.with(|connection| connection.value(query, &[&id.as_str()]))? == Some(self.id))
    }

    /// The one with this id, or all, oldest first.
    pub fn rollouts(&self, id: Option<&Jid>) -> Result<Vec<Rollout>> {
        let query = "SELECT record FROM rollouts WHERE $1::text IS NULL OR id = $1 ORDER BY id";
        self.database.with(|connection| records(connection, query, id.map(Jid::as_str)))
    }

    pub fn abort_rollout(&self, id: &Jid) -> Result<()> {
        self.database.with(|connection| {
            connection.execute("UPDATE rollouts SET is_aborted = true WHERE id = $1", &[&id.as_str()])?;
            ring_for_chores(connection)
        })
    }

    pub fn prune_rollouts(&self, oldest: &Jid) -> Result<()> {
        let statement = "DELETE FROM rollouts WHERE is_over AND id < $1";
        self.database.with(|connection| connection.execute(statement, &[&oldest.as_str()])).map(drop)
    }
}

impl Master {
    /// Passes on aborts, gives up what another master has taken, and takes over what has no driver.
    pub(super) fn review_rollouts(self: &Arc<Self>, cluster: &Cluster) -> Result<()> {
        let query = "SELECT id, driver, is_aborted, driver IN (SELECT master FROM sessions()) FROM rollouts WHERE NOT is_over OR id = ANY($1)";
        let own = self.rollouts.ids();
        for row in cluster.database.without_queueing(|connection| connection.rows(query, &[&own]))? {
            let (id, driver): (Jid, i32) = (row.try_get::<_, &str>(0)?.parse()?, row.try_get(1)?);
            let is_orphan = !row.try_get(3)? && cluster.term().is_some() && cluster.is_settled();
            match self.rollouts.signals(&id) {
                Some(signals) if driver != cluster.id => signals.lose(),
                Some(signals) if row.try_get(2)? => signals.abort(),
                // It is this master's own if the answer to adding or taking it was lost.
                None if is_orphan || driver == cluster.id => self.take_over(cluster, &id, driver)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn take_over(self: &Arc<Self>, cluster: &Cluster, id: &Jid, driver: i32) -> Result<()> {
        // One without a step may have been reported as refused, so it must not begin now.
        let statement = "UPDATE rollouts SET driver = $3, is_aborted = is_aborted OR step = 0
            WHERE id = $1 AND driver = $2 AND NOT is_over RETURNING record, step, is_aborted";
        let rows = cluster
            .database
            .without_queueing(|connection| connection.rows(statement, &[&id.as_str(), &driver, &cluster.id]))?;
        let Some(row) = rows.first() else { return Ok(()) };
        tracing::warn!(%id, "this master takes over a roll-out");
        self.adopt_rollout(rmp_serde::from_slice(row.try_get(0)?)?, row.try_get(1)?, row.try_get(2)?)
    }
}
