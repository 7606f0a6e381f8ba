//! What the master keeps: jobs, returns, tokens and what it knows of each minion. It is in a file of its own, or in a
//! database that it shares.
//!
//! In both, one thread writes all that has queued up at once, so a burst of returns costs one sync.

mod embedded;
mod migrate;
pub mod shared;
mod shelves;

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
pub use migrate::migrate;
pub use shelves::Shelf;
use tokio::sync::oneshot;
use zester_config::MasterSettings;
use zester_value::{Dict, Value, msgpack};
use zester_wire::crypto::SymmetricKey;
use zester_wire::operator::JobRecord;
use zester_wire::{Fields, Jid, Job, JobReturn, MinionId};

use crate::keys::create_private_folder;
use crate::{Error, Result};

/// How many minions' data is read at a time.
const MINIONS_AT_ONCE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    Address,
    Grains,
    Mine,
    Pillar,
}

impl Data {
    fn name(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Grains => "grains",
            Self::Mine => "mine",
            Self::Pillar => "pillar",
        }
    }
}

pub struct NewJob {
    pub job: Job,
    pub minions: Vec<MinionId>,
    /// For a state run, the minions that it reaches. Each counts as changed until it says otherwise.
    pub changing: Option<Vec<MinionId>>,
}

struct NewReturn {
    /// The minion's own account, for a job that the master does not know.
    job: Job,
    minion: MinionId,
    /// `None` if it is not to be kept.
    packed: Option<Vec<u8>>,
    changed: bool,
}

impl NewReturn {
    /// For an unknown job. One dated far ahead would never be pruned.
    fn may_add_its_job(&self) -> bool {
        let (jid, minion) = (&self.job.jid, &self.minion);
        let is_recent =
            jid.time().is_some_and(|time| time.duration_since(Timestamp::now()) <= SignedDuration::from_hours(24));
        if !is_recent {
            tracing::warn!(%minion, %jid, "a return is dropped: its job is unknown and its id is no recent time");
        }
        is_recent
    }
}

fn fields(packed: &[u8]) -> Result<Fields> {
    Ok(Fields::of(msgpack::unpack(packed)?)?)
}

/// The mine as it is `kept`, after the `edit`.
fn edited(kept: Option<&[u8]>, edit: impl FnOnce(&Dict)) -> Vec<u8> {
    let kept = kept.and_then(|kept| msgpack::unpack(kept).ok());
    let mine = kept.as_ref().and_then(Value::as_dict).cloned().unwrap_or_default();
    edit(&mine);
    msgpack::pack(&mine.into())
}

/// Whether anything changed.
type Outcome = Result<bool>;

/// A change on its way to the disk. It gets there even if this is dropped.
pub struct Receipt(oneshot::Receiver<Outcome>);

impl Receipt {
    /// For something new that is not to be kept.
    pub fn unneeded() -> Self {
        let (done, receipt) = oneshot::channel();
        _ = done.send(Ok(true));
        Self(receipt)
    }

    pub async fn done(self) -> Result<bool> {
        Self::outcome(self.0.await.ok())
    }

    pub fn wait(self) -> Result<bool> {
        Self::outcome(self.0.blocking_recv().ok())
    }

    fn outcome(outcome: Option<Outcome>) -> Result<bool> {
        outcome.unwrap_or_else(|| Err(Error::Store("its writer has stopped".into())))
    }
}

#[derive(Clone)]
pub enum Store {
    Embedded(embedded::Store),
    Shared(shared::Store),
}

/// Shows every change that this master had asked for when it was taken. Its methods block.
pub enum Snapshot {
    Embedded(embedded::Snapshot),
    Shared(shared::Snapshot),
}

macro_rules! in_either {
    ($either:expr, $store:ident => $work:expr) => {
        match $either {
            Self::Embedded($store) => $work,
            Self::Shared($store) => $work,
        }
    };
}
use in_either;

fn embedded_file(settings: &MasterSettings) -> PathBuf {
    settings.state_dir.join("master/cache.redb")
}

impl Store {
    pub fn embedded(settings: &MasterSettings) -> Result<Self> {
        create_private_folder(&settings.state_dir.join("master"))?;
        embedded::Store::open(&embedded_file(settings)).map(Self::Embedded)
    }

    /// Blocks.
    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(match self {
            Self::Embedded(store) => Snapshot::Embedded(store.snapshot()?),
            Self::Shared(store) => Snapshot::Shared(store.snapshot()),
        })
    }

    /// Blocks.
    pub fn close(&self) -> Result<()> {
        in_either!(self, store => store.close())
    }

    /// Leaves a copy of the embedded store for [`migrate`], which cannot open one that is in use. Blocks.
    pub fn leave_copy(&self) -> Result<()> {
        match self {
            Self::Embedded(store) => store.leave_copy(),
            Self::Shared(_) => Err(Error::Refused("this master does not use its embedded store".into())),
        }
    }

    pub fn add_job(&self, new: NewJob) -> Receipt {
        in_either!(self, store => store.add_job(new))
    }

    /// A minion's first return for a job stands. `job` is its own account, for a job that the master does not know.
    pub fn add_return(&self, job: Job, answer: &JobReturn, changed: bool, keeps_value: bool) -> Receipt {
        let packed = keeps_value.then(|| {
            let fields = answer.to_fields(&[]);
            ["id", "jid", "fun", "fun_args"].into_iter().for_each(|repeated| drop(fields.remove(repeated)));
            msgpack::pack(&fields.into())
        });
        let new = NewReturn { job, minion: answer.minion.clone(), packed, changed };
        in_either!(self, store => store.add_return(new))
    }

    /// Removes every job older than `oldest`. Blocks.
    pub fn prune(&self, oldest: &Jid) -> Result<()> {
        in_either!(self, store => store.prune(oldest))
    }

    pub fn keep(&self, data: Data, id: MinionId, value: &Value) -> Receipt {
        in_either!(self, store => store.keep(data, id, msgpack::pack(value)))
    }

    pub fn forget(&self, data: Data, id: MinionId) -> Receipt {
        in_either!(self, store => store.forget(data, id))
    }

    pub fn edit_mine(&self, id: MinionId, edit: impl FnOnce(&Dict) + Send + 'static) -> Receipt {
        in_either!(self, store => store.edit_mine(id, edit))
    }

    /// The shared database does that itself, with the change of the key.
    pub fn forget_minion(&self, id: MinionId) {
        if let Self::Embedded(store) = self {
            store.forget_minion(id);
        }
    }
}

impl Snapshot {
    /// It never goes into a shared database, whose readers could then decrypt minions' requests.
    pub fn session_secret(&self) -> Result<SymmetricKey> {
        match self {
            Self::Embedded(snapshot) => snapshot.session_secret(),
            Self::Shared(_) => Ok(SymmetricKey::random()?),
        }
    }

    pub fn job(&self, jid: &Jid) -> Result<Option<JobRecord>> {
        in_either!(self, snapshot => snapshot.job(jid))
    }

    pub fn jobs(&self) -> Result<Vec<JobRecord>> {
        in_either!(self, snapshot => snapshot.jobs())
    }

    pub fn returns(&self, jid: &Jid) -> Result<Vec<JobReturn>> {
        in_either!(self, snapshot => snapshot.returns(jid))
    }

    pub fn latest_state_job(&self) -> Result<Option<Jid>> {
        in_either!(self, snapshot => snapshot.latest_state_job())
    }

    /// The newest state run that may have changed one of `minions`.
    pub fn latest_change(&self, minions: &BTreeSet<MinionId>) -> Result<Option<JobRecord>> {
        in_either!(self, snapshot => snapshot.latest_change(minions))
    }

    /// One item for each of `ids`, or an error.
    pub fn data<'a>(&'a self, data: Data, ids: &'a [MinionId]) -> impl Iterator<Item = Result<Option<Value>>> + 'a {
        // One minion's unreadable data must not fail a question about all of them.
        let unpack = |packed: Option<Vec<u8>>| packed.and_then(|packed| msgpack::unpack(&packed).ok());
        let each =
            ids.chunks(MINIONS_AT_ONCE).flat_map(
                move |ids| match in_either!(self, snapshot => snapshot.data(data, ids)) {
                    Ok(found) => found.into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(error)],
                },
            );
        each.map(move |packed| packed.map(unpack))
    }

    /// Every minion that it holds data about.
    pub fn minions(&self) -> Result<BTreeSet<MinionId>> {
        in_either!(self, snapshot => snapshot.minions())
    }
}
