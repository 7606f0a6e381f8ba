use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use zester_value::{Dict, Value};

use super::{Behalf, Credentials, Login, Rollout, RolloutPlan, RunnerCall, RunnerEnd, RunnerJob};
use crate::fields::packed;
use crate::{Call, Jid, Job, JobReturn, MinionId, Targeting};

/// [`Operator`](super::Operator) has a method for each.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Publish(Publish),
    Follow(Jid),
    Preview(Targeting),
    LatestChange(Targeting),
    Job(Jid),
    Returns(Jid),
    Jobs,
    Presence,
    Events,
    KeysChanged { rotate: bool },
    Grains(Targeting),
    SignOn(Credentials),
    EndToken(String),
    ActFor(Behalf),
    NewJid,
    Run(RunnerCall),
    BeginRun(RunnerCall),
    EndRun(RunnerJob, RunnerEnd),
    Fire(Event),
    Cached(MinionData, Targeting),
    Uncache { data: MinionData, target: Targeting, key: Option<String> },
    Mine { target: Targeting, functions: Vec<String> },
    Keys,
    ChangeKeys(Vec<KeyChange>),
    Vet(Publish),
    RollOut(Publish, RolloutPlan),
    Rollout(Jid),
    Rollouts,
    AbortRollout(Jid),
    Reactors,
    SetReactor { tag: String, files: Option<Vec<String>> },
    PillarCache { target: Targeting, pillarenv: Option<String> },
    ClearPillarCache { target: Targeting, pillarenv: Option<String> },
    ForgetListings(Vec<String>),
    CopyStore,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Failed(String),
    Published(Published),
    Minions(Vec<MinionId>),
    Job(Option<JobRecord>),
    Jobs(Vec<JobRecord>),
    Returns(Vec<JobReturn>),
    Presence(Presence),
    Notice(Notice),
    Grains(#[serde(with = "packed")] Dict),
    /// The caller is not who it says, or lacks the right.
    Denied(String),
    /// A limit on a rate or a number is reached.
    Busy(String),
    Login(Login),
    Jid(Jid),
    Running(RunnerJob),
    Data(#[serde(with = "packed")] Dict),
    Keys(Vec<Key>),
    Reactors(Vec<(String, Vec<String>)>),
    Changed(bool),
    Names(Vec<String>),
    Rollouts(Vec<Rollout>),
}

/// What the master sends unasked.
#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    /// For a job that this connection published or follows. It can come twice, and from a minion that was not expected.
    Return(JobReturn),
    Event(Event),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Publish {
    /// The master expands a nodegroup.
    pub target: Targeting,
    pub calls: Vec<Call>,
    /// For the record. The master believes it only from its own user and from root.
    pub user: String,
    /// Sends an earlier job to further minions under the same id, so that a run in batches is one job.
    pub continues: Option<Jid>,
    /// Further fields for the minions, such as `metadata`.
    #[serde(with = "packed")]
    pub extra: Dict,
    /// The sender may have to revert it, so it goes only to minions that can.
    #[serde(default)]
    pub must_be_revertible: bool,
}

impl Publish {
    pub fn new(target: Targeting, calls: Vec<Call>) -> Self {
        Self { target, calls, user: own_user(), continues: None, extra: Dict::new(), must_be_revertible: false }
    }
}

/// The user who runs this process, named as Salt names one who came through sudo.
pub fn own_user() -> String {
    let variable = |name| std::env::var(name).ok().filter(|user| !user.is_empty());
    let uid = nix::unistd::geteuid();
    match variable("SUDO_USER") {
        Some(user) => format!("sudo_{user}"),
        None if uid.is_root() => "root".into(),
        None => variable("USER").unwrap_or_else(|| uid.to_string()),
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Published {
    pub jid: Jid,
    /// The accepted minions that match, sorted. If there is none, nothing was sent.
    pub minions: Vec<MinionId>,
    /// Those of `minions` that are not connected, and so did not get the job.
    pub absent: Vec<MinionId>,
    /// The names in the target's lists that no accepted key has.
    #[serde(default)]
    pub unknown: Vec<MinionId>,
}

/// A job in the cache, without the secrets in its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    pub job: Job,
    /// Who was expected to answer. Left empty in a list of jobs.
    pub minions: Vec<MinionId>,
}

/// The accepted minions, sorted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Presence {
    pub connected: Vec<MinionId>,
    pub absent: Vec<MinionId>,
    /// Where each connected minion's latest request came from.
    #[serde(default)]
    pub addresses: Vec<(MinionId, IpAddr)>,
}

/// What the master keeps of each minion.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MinionData {
    Grains,
    Pillar,
    Mine,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Key {
    /// Salt's name for its state, such as `minions_pre`.
    pub folder: String,
    pub id: MinionId,
    pub pem: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeyChange {
    Accept(Key),
    Reject(Key),
    Delete(Key),
    /// Accepts a key that no minion has offered, in place of any that the id has.
    Install {
        id: MinionId,
        pem: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub tag: String,
    #[serde(with = "packed")]
    pub data: Value,
}
