//! What happens on the master, and the tag and data that Salt gives each event.

use zester_value::{Dict, Value, dict};
use zester_wire::crypto::PublicKey;
use zester_wire::operator::{HOOK_TAG, RunnerJob};
use zester_wire::{Call, Jid, Job, JobReturn, MinionId};

use crate::reactor::{self, Cause, Reactor};

pub const MAX_TAG: usize = 1024;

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
        /// The job that it says it comes from.
        job: Option<Jid>,
    },
    Runner {
        job: &'a RunnerJob,
        stage: &'static str,
        data: Dict,
    },
    /// By the master's own user, or by a part of the master.
    Fired {
        tag: &'a str,
        data: Dict,
        cause: Option<&'a Cause>,
    },
    ReactorLoop {
        data: Dict,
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
            Self::FromMinion { tag, .. } | Self::Fired { tag, .. } => (*tag).into(),
            Self::Runner { job, stage, .. } => format!("{}/{stage}", job.tag()),
            Self::ReactorLoop { .. } => "salt/reactor/loop".into(),
        }
    }

    /// The job whose arguments or results it holds.
    pub fn private_to(&self) -> Option<Jid> {
        match self {
            Self::JobPublished { job, .. } => Some(job.jid.clone()),
            Self::JobReturned { answer, .. } => Some(answer.jid.clone()),
            Self::Runner { job, .. } => Some(job.jid.clone()),
            Self::FromMinion { tag, .. } | Self::Fired { tag, .. } => {
                tag.strip_prefix("salt/")?.split('/').nth(1)?.parse().ok()
            }
            _ => None,
        }
    }

    pub fn started_by(&self) -> Option<&String> {
        match self {
            Self::JobPublished { job, .. } => Some(&job.user),
            Self::Runner { job, .. } => Some(&job.user),
            _ => None,
        }
    }

    pub fn cause(&self, reactor: &Reactor) -> Option<Cause> {
        match self {
            Self::Fired { cause, .. } => cause.cloned(),
            _ => reactor.cause_of(&self.stems_from()?),
        }
    }

    /// The job whose cause is also this event's.
    pub fn stems_from(&self) -> Option<Jid> {
        match self {
            Self::Fired { .. } => None,
            Self::FromMinion { job: Some(jid), .. } => Some(jid.clone()),
            _ => self.private_to(),
        }
    }

    /// As in Salt, the reactor does not hear of its own runners. Nor does it hear that it was stopped.
    pub fn may_get_reactions(&self) -> bool {
        match self {
            Self::Runner { job, .. } => job.user != reactor::USER,
            Self::ReactorLoop { .. } => false,
            _ => true,
        }
    }

    /// Whether a minion, or whoever calls a webhook, chose some of its text freely.
    pub fn is_untrusted(&self) -> bool {
        match self {
            Self::Fired { tag, .. } => tag.starts_with(HOOK_TAG),
            _ => matches!(self, Self::FromMinion { .. } | Self::JobReturned { .. }),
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
            Self::Runner { data, .. } | Self::Fired { data, .. } | Self::ReactorLoop { data } => data,
            // As under Salt, a beacon's fields are the event's own. Only the id is not the minion's to choose.
            Self::FromMinion { minion, tag, data: Value::Dict(data), .. } if tag.starts_with("salt/beacon/") => {
                data.insert("id", minion);
                data
            }
            Self::FromMinion { minion, tag, data, grains, .. } => {
                let data = dict! { "id" => minion, "cmd" => "_minion_event", "tag" => tag, "data" => data };
                data.extend(grains.map(|grains| ("grains".into(), grains)));
                data
            }
        }
    }
}
