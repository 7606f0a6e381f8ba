use serde::{Deserialize, Serialize};
use zester_value::{Dict, Value};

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
    /// For the record. The socket's permissions decide who may publish.
    pub user: String,
    /// Sends an earlier job to further minions under the same id, so that a run in batches is one job.
    pub continues: Option<Jid>,
    /// Further fields for the minions, such as `metadata`.
    #[serde(with = "packed")]
    pub extra: Dict,
}

impl Publish {
    /// As the user who runs this process, named as Salt names one who came through sudo.
    pub fn new(target: Targeting, calls: Vec<Call>) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|user| !user.is_empty());
        let uid = nix::unistd::geteuid();
        let user = match variable("SUDO_USER") {
            Some(user) => format!("sudo_{user}"),
            None if uid.is_root() => "root".into(),
            None => variable("USER").unwrap_or_else(|| uid.to_string()),
        };
        Self { target, calls, user, continues: None, extra: Dict::new() }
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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub tag: String,
    #[serde(with = "packed")]
    pub data: Value,
}
