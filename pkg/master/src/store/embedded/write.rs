//! The changes that the master makes to its database.

use redb::ReadableTable;
use zester_value::{Dict, Value, msgpack};
use zester_wire::{Jid, MinionId};

use super::{Store, Tables, starting_with};
use crate::Result;
use crate::store::{Data, NewJob, NewReturn, Receipt, edited};

/// Keeps one pruning transaction short, since returns wait behind it.
const PRUNED_AT_ONCE: usize = 10;

impl Tables<'_> {
    /// A job in batches comes several times, each with further minions.
    fn add_job(&mut self, new: &NewJob) -> Result<()> {
        let (jid, mut job) = (new.job.jid.as_str(), new.job.clone());
        let earlier = self.expected.get(jid)?.map(|packed| msgpack::unpack(packed.value())).transpose()?;
        let mut minions = earlier.as_ref().and_then(Value::to_vec).unwrap_or_default();
        minions.extend(new.minions.iter().map(Value::from));
        minions.sort_by(|left, right| left.as_str().cmp(&right.as_str()));
        minions.dedup();
        let minions = Value::from(minions);
        if earlier.is_some() && job.target.kind == "list" {
            job.target.expression = minions.clone();
        }
        self.jobs.insert(jid, &*msgpack::pack(&job.to_fields().into()))?;
        self.expected.insert(jid, &*msgpack::pack(&minions))?;
        if let Some(changing) = &new.changing {
            self.state_jobs.insert(jid, ())?;
            changing.iter().try_for_each(|id| self.changes.insert((jid, id.as_str()), ()).map(drop))?;
        }
        Ok(())
    }

    fn remove_job(&mut self, jid: &str) -> Result<()> {
        self.jobs.remove(jid)?;
        self.expected.remove(jid)?;
        self.state_jobs.remove(jid)?;
        self.returns.retain_in(starting_with(jid), |_, _| false)?;
        Ok(self.changes.retain_in(starting_with(jid), |_, ()| false)?)
    }

    fn keep(&mut self, data: Data, id: &MinionId, packed: &[u8]) -> Result<bool> {
        let key = (id.as_str(), data.name());
        if self.minions.get(key)?.is_some_and(|kept| kept.value() == packed) {
            return Ok(false);
        }
        self.minions.insert(key, packed)?;
        Ok(true)
    }
}

impl Store {
    pub fn add_job(&self, new: NewJob) -> Receipt {
        self.write(move |tables| tables.add_job(&new).map(|()| true))
    }

    pub(in crate::store) fn add_return(&self, new: NewReturn) -> Receipt {
        self.write(move |tables| {
            let key = (new.job.jid.as_str(), new.minion.as_str());
            if tables.returns.get(key)?.is_some() {
                return Ok(false);
            }
            if tables.jobs.get(key.0)?.is_none() {
                if !new.may_add_its_job() {
                    return Ok(false);
                }
                tables.add_job(&NewJob { job: new.job.clone(), minions: vec![new.minion.clone()], changing: None })?;
            }
            if let Some(packed) = &new.packed {
                tables.returns.insert(key, &**packed)?;
            }
            if tables.state_jobs.get(key.0)?.is_some() {
                if new.changed {
                    tables.changes.insert(key, ())?
                } else {
                    tables.changes.remove(key)?
                };
            }
            Ok(true)
        })
    }

    pub fn prune(&self, oldest: &Jid) -> Result<()> {
        loop {
            let oldest = oldest.clone();
            let removed_some = self.write(move |tables| {
                let old = tables.jobs.range(..oldest.as_str())?.take(PRUNED_AT_ONCE);
                let old = old.map(|entry| Ok(entry?.0.value().to_owned())).collect::<Result<Vec<_>>>()?;
                old.iter().try_for_each(|jid| tables.remove_job(jid))?;
                Ok(!old.is_empty())
            });
            if !removed_some.wait()? {
                return Ok(());
            }
        }
    }

    pub fn keep(&self, data: Data, id: MinionId, packed: Vec<u8>) -> Receipt {
        self.write(move |tables| tables.keep(data, &id, &packed))
    }

    pub fn forget(&self, data: Data, id: MinionId) -> Receipt {
        self.write(move |tables| Ok(tables.minions.remove((id.as_str(), data.name()))?.is_some()))
    }

    pub fn edit_mine(&self, id: MinionId, edit: impl FnOnce(&Dict) + Send + 'static) -> Receipt {
        self.write(move |tables| {
            let kept = tables.minions.get((id.as_str(), Data::Mine.name()))?;
            let mine = edited(kept.as_ref().map(|kept| kept.value()), edit);
            drop(kept);
            tables.keep(Data::Mine, &id, &mine)
        })
    }

    /// `None` removes the record.
    pub fn shelve(&self, shelf: &'static str, key: String, packed: Option<Vec<u8>>) -> Receipt {
        self.write(move |tables| match packed {
            Some(packed) => Ok(tables.shelves.insert((shelf, key.as_str()), &*packed).map(|_| true)?),
            None => Ok(tables.shelves.remove((shelf, key.as_str()))?.is_some()),
        })
    }

    pub fn forget_minion(&self, id: MinionId) -> Receipt {
        self.write(move |tables| {
            Ok(tables.minions.retain_in(starting_with(id.as_str()), |_, _| false).map(|()| true)?)
        })
    }
}
