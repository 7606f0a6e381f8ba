//! A roll-out: what is asked for, and the record that the master keeps of each step before it takes it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use zester_value::{Dict, Value, dict};

use crate::{Call, Jid, MinionId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RolloutPlan {
    /// Cumulative counts or shares, such as `1,10%,100%`.
    pub waves: String,
    /// The SLS files that check a host.
    pub verify: Vec<String>,
    pub soak: Duration,
    /// How many of a wave run at once, as a count or a share of the target.
    pub batch: Option<String>,
    /// How long a minion may be silent before it is asked whether it is still working.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Applying,
    /// Until this Unix time in milliseconds.
    Soaking(i64),
    Verifying,
    RollingBack,
    /// All is rolled back but for the hosts that cannot be reached.
    Waiting,
    RolledOut,
    RolledBack,
}

/// Later releases read it, so fields are only added, with defaults.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollout {
    /// Also the id of its job, and so of its run on each host.
    pub id: Jid,
    pub user: String,
    /// Without its secrets.
    pub call: Call,
    /// If so, only the master that was given them can go on with it.
    pub has_secrets: bool,
    pub plan: RolloutPlan,
    pub waves: Vec<Vec<MinionId>>,
    /// The index of the latest one that was begun.
    pub wave: usize,
    pub stage: Stage,
    /// The hosts that may be changed, and have not been reverted, oldest first.
    pub changed: Vec<MinionId>,
    /// Those of them that have not returned, and may still be running it.
    pub silent: Vec<MinionId>,
    /// The jobs that verified.
    pub checks: Vec<Jid>,
    /// Why it stopped.
    pub cause: Option<String>,
    /// The hosts and steps that a revert could not put back.
    pub left: Vec<String>,
    /// A line for each step.
    pub log: Vec<String>,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Applying => "applying",
            Self::Soaking(_) => "soaking",
            Self::Verifying => "verifying",
            Self::RollingBack => "rolling_back",
            Self::Waiting => "waiting",
            Self::RolledOut => "rolled_out",
            Self::RolledBack => "rolled_back",
        }
    }

    pub fn goes_forward(self) -> bool {
        matches!(self, Self::Applying | Self::Soaking(_) | Self::Verifying)
    }

    /// Whether all that can be done now is done.
    pub fn is_settled(self) -> bool {
        self == Self::Waiting || self.is_over()
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::RolledOut | Self::RolledBack)
    }
}

impl Rollout {
    /// The hosts that no other roll-out may have.
    pub fn held(&self) -> Vec<MinionId> {
        match self.stage {
            Stage::RolledOut | Stage::RolledBack => Vec::new(),
            Stage::Waiting => self.changed.clone(),
            _ => self.waves.concat(),
        }
    }

    /// One line on where it stands.
    pub fn verdict(&self) -> String {
        let (id, cause) = (&self.id, self.cause.as_deref().unwrap_or_default());
        let away = self.changed.iter().map(|host| format!("{host} is reverted when it comes back"));
        let left: Vec<_> = self.left.iter().cloned().chain(away).collect();
        match self.stage {
            Stage::RolledOut => {
                format!("Rolled out {id} to {} hosts, and changed {}.", self.waves.concat().len(), self.changed.len())
            }
            Stage::RolledBack | Stage::Waiting if left.is_empty() => {
                format!("Rolled back {id}: {cause}. Every host is as it was.")
            }
            Stage::RolledBack | Stage::Waiting => {
                format!("Rolled back {id}: {cause}. NOT as they were: {}.", left.join("; "))
            }
            stage => format!(
                "Roll-out {id} is {} in wave {} of {}.",
                stage.name().replace('_', " "),
                self.wave + 1,
                self.waves.len()
            ),
        }
    }

    /// As runners, events and the API show it.
    pub fn summary(&self) -> Dict {
        dict! {
            "id" => &self.id, "user" => &self.user, "fun" => &self.call.function, "arg" => self.call.arguments.clone(),
            "stage" => self.stage.name(), "wave" => self.wave + 1, "comment" => self.verdict(),
        }
    }

    pub fn in_full(&self) -> Dict {
        let ids = |hosts: &Vec<MinionId>| hosts.iter().collect::<Value>();
        let more = dict! {
            "waves" => self.waves.iter().map(ids).collect::<Value>(), "changed" => ids(&self.changed),
            "checks" => self.checks.iter().collect::<Value>(), "left" => self.left.clone(), "log" => self.log.clone(),
        };
        self.summary().iter().chain(more.iter()).collect()
    }
}
