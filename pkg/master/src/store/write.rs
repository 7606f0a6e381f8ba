//! The changes that the master makes to its database.

use jiff::{SignedDuration, Timestamp};
use redb::ReadableTable;
use zester_value::{Dict, Value, msgpack};
use zester_wire::{Jid, Job, JobReturn, MinionId};

use super::{Data, Receipt, Store, Tables, starting_with};
use crate::Result;

/// Keeps one pruning transaction short, since returns wait behind it.
const PRUNED_AT_ONCE: usize = 10;

pub struct NewJob {
    pub job: Job,
    pub minions: Vec<MinionId>,
    /// For a state run, the minions that it reaches. Each counts as changed until it says otherwise.
    pub changing: Option<Vec<MinionId>>,
}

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

    /// A minion's first return for a job stands. `job` is its own account, for a job that the master does not know.
    pub fn add_return(&self, job: Job, answer: &JobReturn, changed: bool, keeps_value: bool) -> Receipt {
        let fields = answer.to_fields(&[]);
        ["id", "jid", "fun", "fun_args"].into_iter().for_each(|repeated| drop(fields.remove(repeated)));
        let (packed, minion) = (msgpack::pack(&fields.into()), answer.minion.clone());
        self.write(move |tables| {
            let jid = job.jid.clone();
            let key = (jid.as_str(), minion.as_str());
            if tables.returns.get(key)?.is_some() {
                return Ok(false);
            }
            if tables.jobs.get(key.0)?.is_none() {
                // One dated far ahead would never be pruned.
                if jid.time().is_none_or(|time| time.duration_since(Timestamp::now()) > SignedDuration::from_hours(24)) {
                    tracing::warn!(%minion, %jid, "a return is dropped: its job is unknown and its id is no recent time");
                    return Ok(false);
                }
                tables.add_job(&NewJob { job, minions: vec![minion.clone()], changing: None })?;
            }
            if keeps_value {
                tables.returns.insert(key, &*packed)?;
            }
            if tables.state_jobs.get(key.0)?.is_some() {
                if changed { tables.changes.insert(key, ())? } else { tables.changes.remove(key)? };
            }
            Ok(true)
        })
    }

    /// Removes every job older than `oldest`. Blocks.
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

    pub fn keep(&self, data: Data, id: MinionId, value: &Value) -> Receipt {
        let packed = msgpack::pack(value);
        self.write(move |tables| tables.keep(data, &id, &packed))
    }

    pub fn forget(&self, data: Data, id: MinionId) -> Receipt {
        self.write(move |tables| Ok(tables.minions.remove((id.as_str(), data.name()))?.is_some()))
    }

    pub fn edit_mine(&self, id: MinionId, edit: impl FnOnce(&Dict) + Send + 'static) -> Receipt {
        self.write(move |tables| {
            let kept = tables
                .minions
                .get((id.as_str(), Data::Mine.name()))?
                .and_then(|kept| msgpack::unpack(kept.value()).ok());
            let mine = kept.as_ref().and_then(Value::as_dict).cloned().unwrap_or_default();
            edit(&mine);
            tables.keep(Data::Mine, &id, &msgpack::pack(&mine.into()))
        })
    }

    pub fn forget_minion(&self, id: MinionId) -> Receipt {
        self.write(move |tables| {
            Ok(tables.minions.retain_in(starting_with(id.as_str()), |_, _| false).map(|()| true)?)
        })
    }
}
