//! The questions that the master asks of its database.

use std::collections::BTreeSet;
use std::sync::Arc;

use redb::{ReadTransaction, ReadableTable};
use zester_value::msgpack;
use zester_wire::crypto::SymmetricKey;
use zester_wire::operator::JobRecord;
use zester_wire::{Jid, Job, JobReturn, MinionId};

use super::{CHANGES, EXPECTED, Handle, JOBS, META, MINIONS, RETURNS, SHELVES, STATE_JOBS, starting_with};
use crate::store::{Data, fields};
use crate::{Error, Result};

pub struct Snapshot(pub(super) ReadTransaction, pub(super) Arc<Handle>);

impl Drop for Snapshot {
    /// redb may panic on a page that was damaged after the file was opened. Opening it again finds that out.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.1.close();
        }
    }
}

impl Snapshot {
    pub fn session_secret(&self) -> Result<SymmetricKey> {
        let meta = self.0.open_table(META)?;
        let secret = meta.get("session_secret")?.ok_or_else(|| Error::Store("it has no session secret".into()))?;
        Ok(SymmetricKey::from_text(secret.value().as_bytes())?)
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>> {
        let (jobs, expected) = (self.0.open_table(JOBS)?, self.0.open_table(EXPECTED)?);
        let Some((job, minions)) = jobs.get(jid.as_str())?.zip(expected.get(jid.as_str())?) else { return Ok(None) };
        let minions = msgpack::unpack(minions.value())?.to_vec().unwrap_or_default();
        let minions = minions.iter().map(|id| id.to_string().parse()).collect::<Result<_, _>>()?;
        Ok(Some(JobRecord { job: Job::from_fields(&fields(job.value())?)?, minions }))
    }

    pub fn jobs(&self) -> Result<Vec<JobRecord>> {
        let jobs = self.0.open_table(JOBS)?;
        jobs.iter()?
            .map(|entry| Ok(JobRecord { job: Job::from_fields(&fields(entry?.1.value())?)?, minions: Vec::new() }))
            .collect()
    }

    pub fn returns(&self, jid: &Jid) -> Result<Vec<JobReturn>> {
        let returns = self.0.open_table(RETURNS)?;
        let entries = returns.range(starting_with(jid.as_str()))?;
        entries
            .map(|entry| {
                let (key, packed) = entry?;
                Ok(JobReturn::from_fields(jid.clone(), key.value().1.parse()?, &fields(packed.value())?))
            })
            .collect()
    }

    pub fn latest_state_job(&self) -> Result<Option<Jid>> {
        Ok(self.0.open_table(STATE_JOBS)?.last()?.map(|(jid, _)| jid.value().parse()).transpose()?)
    }

    pub fn latest_change(&self, minions: &BTreeSet<MinionId>) -> Result<Option<JobRecord>> {
        let changes = self.0.open_table(CHANGES)?;
        for entry in changes.iter()?.rev() {
            let key = entry?.0;
            let (jid, minion) = key.value();
            if minions.contains(minion) {
                return self.job(&jid.parse()?);
            }
        }
        Ok(None)
    }

    pub fn data(&self, data: Data, ids: &[MinionId]) -> Result<Vec<Option<Vec<u8>>>> {
        let minions = self.0.open_table(MINIONS)?;
        ids.iter().map(|id| Ok(minions.get((id.as_str(), data.name()))?.map(|packed| packed.value().into()))).collect()
    }

    pub fn shelved(&self, shelf: &str, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.open_table(SHELVES)?.get((shelf, key))?.map(|packed| packed.value().into()))
    }

    pub fn all_shelved(&self, shelf: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let shelves = self.0.open_table(SHELVES)?;
        let entries = ReadableTable::range(&shelves, starting_with(shelf))?;
        entries.map(|entry| Ok(entry.map(|(key, packed)| (key.value().1.into(), packed.value().into()))?)).collect()
    }

    pub fn minions(&self) -> Result<BTreeSet<MinionId>> {
        self.0.open_table(MINIONS)?.iter()?.map(|entry| Ok(entry?.0.value().0.parse()?)).collect()
    }
}
