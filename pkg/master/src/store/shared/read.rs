//! The questions that a master asks of the shared tables.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio_postgres::Row;
use tokio_postgres::types::ToSql;
use zester_wire::operator::JobRecord;
use zester_wire::{Jid, Job, JobReturn, MinionId};

use crate::Result;
use crate::database::Database;
use crate::store::{Data, fields};

pub struct Snapshot(pub(super) Arc<Database>);

/// From the columns `job`, `minions` and `is_continued`.
fn job_record(row: &Row) -> Result<JobRecord> {
    let mut job = Job::from_fields(&fields(row.try_get(0)?)?)?;
    let mut minions =
        row.try_get::<_, Vec<&str>>(1)?.into_iter().map(str::parse).collect::<Result<Vec<MinionId>, _>>()?;
    minions.sort();
    if row.try_get(2)? && job.target.kind == "list" {
        job.target.expression = minions.iter().collect();
    }
    Ok(JobRecord { job, minions })
}

impl Snapshot {
    fn rows(&self, query: &'static str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        self.0.with(|connection| connection.rows(query, parameters))
    }

    fn jid(&self, query: &'static str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Option<Jid>> {
        Ok(self.0.with(|connection| connection.value::<String>(query, parameters))?.map(Jid::try_from).transpose()?)
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>> {
        let rows = self.rows("SELECT job, minions, is_continued FROM jobs WHERE jid = $1", &[&jid.as_str()])?;
        rows.first().map(job_record).transpose()
    }

    pub fn jobs(&self) -> Result<Vec<JobRecord>> {
        let query =
            "SELECT job, CASE WHEN is_continued THEN minions ELSE '{}' END, is_continued FROM jobs ORDER BY jid";
        self.rows(query, &[])?.iter().map(|row| Ok(JobRecord { minions: Vec::new(), ..job_record(row)? })).collect()
    }

    pub fn returns(&self, jid: &Jid) -> Result<Vec<JobReturn>> {
        let query = "SELECT minion, value FROM returns WHERE jid = $1 AND value IS NOT NULL ORDER BY minion";
        let answer = |row: Row| {
            Ok(JobReturn::from_fields(jid.clone(), row.try_get::<_, &str>(0)?.parse()?, &fields(row.try_get(1)?)?))
        };
        self.rows(query, &[&jid.as_str()])?.into_iter().map(answer).collect()
    }

    pub fn latest_state_job(&self) -> Result<Option<Jid>> {
        self.jid("SELECT max(jid) FROM jobs WHERE applies_states", &[])
    }

    pub fn latest_change(&self, minions: &BTreeSet<MinionId>) -> Result<Option<JobRecord>> {
        let minions: Vec<_> = minions.iter().map(MinionId::as_str).collect();
        self.jid("SELECT max(jid) FROM changes WHERE minion = ANY($1)", &[&minions])?
            .map_or(Ok(None), |jid| self.job(&jid))
    }

    pub fn data(&self, data: Data, ids: &[MinionId]) -> Result<Vec<Option<Vec<u8>>>> {
        let ids: Vec<_> = ids.iter().map(MinionId::as_str).collect();
        let query = "SELECT minion, value FROM minion_data WHERE minion = ANY($1) AND kind = $2";
        let mut found: HashMap<_, _> = named(&self.rows(query, &[&ids, &data.name()])?)?.into_iter().collect();
        Ok(ids.into_iter().map(|id| found.remove(id)).collect())
    }

    pub fn minions(&self) -> Result<BTreeSet<MinionId>> {
        let rows = self.rows("SELECT DISTINCT minion FROM minion_data", &[])?;
        rows.iter().map(|row| Ok(row.try_get::<_, &str>(0)?.parse()?)).collect()
    }

    pub fn shelved(&self, shelf: &str, key: &str) -> Result<Option<Vec<u8>>> {
        self.0.with(|connection| {
            connection.value("SELECT record FROM shelves WHERE shelf = $1 AND key = $2", &[&shelf, &key])
        })
    }

    pub fn all_shelved(&self, shelf: &str) -> Result<Vec<(String, Vec<u8>)>> {
        named(&self.rows("SELECT key, record FROM shelves WHERE shelf = $1 ORDER BY key", &[&shelf])?)
    }
}

/// Rows of a name and bytes.
pub fn named(rows: &[Row]) -> Result<Vec<(String, Vec<u8>)>> {
    rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
}
