//! What happens on the master, and the tag and data that Salt gives each event.

use zester_value::{Dict, Value, dict};
use zester_wire::crypto::PublicKey;
use zester_wire::{Call, Job, JobReturn, MinionId};

/// Whoever makes one has already taken the secrets out.
pub enum Event<'a> {
    JobPublished {
        job: &'a Job,
        minions: &'a [MinionId],
    },
    JobReturned {
        answer: &'a JobReturn,
        calls: &'a [Call],
    },
    SignIn {
        minion: &'a MinionId,
        key: &'a PublicKey,
        verdict: Verdict,
    },
    KeyDeleted {
        minion: &'a MinionId,
    },
    /// The tag is one that the minion may use.
    FromMinion {
        minion: &'a MinionId,
        tag: &'a str,
        data: Value,
        /// Those that `start_event_grains` names.
        grains: Option<Value>,
    },
}

/// How a sign-in ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Accepted,
    Pending,
    Rejected,
    /// The master holds another key for the id.
    Denied,
    Full,
}

impl Verdict {
    pub fn act(self) -> &'static str {
        match self {
            Self::Accepted => "accept",
            Self::Pending => "pend",
            Self::Rejected => "reject",
            Self::Denied => "denied",
            Self::Full => "full",
        }
    }
}

impl Event<'_> {
    pub fn tag(&self) -> String {
        match self {
            Self::JobPublished { job, .. } => format!("salt/job/{}/new", job.jid),
            Self::JobReturned { answer, .. } => format!("salt/job/{}/ret/{}", answer.jid, answer.minion),
            Self::SignIn { .. } => "salt/auth".into(),
            Self::KeyDeleted { .. } => "salt/key".into(),
            Self::FromMinion { tag, .. } => (*tag).into(),
        }
    }

    pub fn into_data(self) -> Dict {
        match self {
            Self::JobPublished { job, minions } => {
                let data = job.to_fields();
                data.insert("minions", minions.iter().collect::<Value>());
                data
            }
            Self::JobReturned { answer, calls } => answer.to_fields(calls),
            Self::SignIn { minion, key, verdict } => {
                let result = matches!(verdict, Verdict::Accepted | Verdict::Pending);
                dict! { "act" => verdict.act(), "id" => minion, "result" => result, "pub" => key.to_pem().ok() }
            }
            Self::KeyDeleted { minion } => dict! { "act" => "delete", "id" => minion, "result" => true },
            Self::FromMinion { minion, tag, data, grains } => {
                let data = dict! { "id" => minion, "cmd" => "_minion_event", "tag" => tag, "data" => data };
                data.extend(grains.map(|grains| ("grains".into(), grains)));
                data
            }
        }
    }
}
