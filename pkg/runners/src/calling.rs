//! The arguments with which runners and steps name minions and send them a job.

use std::num::NonZeroUsize;
use std::time::Duration;

use zester_fleet::{Answers, BatchSize, Batches, Order, Pace};
use zester_state::prelude::*;
use zester_wire::operator::{Publish, RolloutPlan, Stage};
use zester_wire::{Call, Targeting};

use crate::Seat;
use crate::seat::LONGEST_TIMEOUT;

/// Any minion, unless told.
#[derive(Params)]
pub struct AnyTarget {
    /// Which minions.
    #[param(default = "*")]
    tgt: Value,
    /// The kind of target.
    #[param(default = "glob", alias = "expr_form")]
    tgt_type: String,
}

impl AnyTarget {
    pub fn targeting(&self) -> Targeting {
        Targeting::new(&self.tgt, &self.tgt_type)
    }
}

pub struct Batch(BatchSize);

impl FromArg for Batch {
    fn expected() -> String {
        "a number above 0, or a percentage".into()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        value.to_string().parse().ok().map(Self)
    }
}

#[derive(Params)]
#[params(unsupported = "roster")]
pub struct Sending {
    /// How many seconds a minion may be silent before it is asked whether it is still working.
    pub timeout: Option<Duration>,
    /// The kind of target.
    #[param(default = "glob", alias = "expr_form")]
    pub tgt_type: String,
    /// A returner, for Salt's minions.
    ret: Option<String>,
    /// That returner's configuration.
    ret_config: Option<String>,
    /// That returner's options.
    ret_kwargs: Option<Dict>,
    /// On this many minions at a time, or this percentage.
    batch: Option<Batch>,
    /// Seconds before the next minion takes a finished one's place.
    batch_wait: Option<Duration>,
    /// Only on this many of the minions, chosen at random.
    subset: Option<usize>,
    /// Roll it out in these waves: cumulative counts or shares, such as `1,10%,100%`.
    rollout: Option<Vec<String>>,
    /// With `rollout`: the SLS files that check each changed host after each wave.
    verify: Option<Vec<String>>,
    /// With `rollout`: the seconds between a wave and its check.
    soak: Option<Duration>,
    /// It must be false.
    #[param(default)]
    ssh: bool,
}

impl Sending {
    /// With `failhard`, a batch starts no further minion once one has failed.
    pub fn order(&self, tgt: &Value, call: Call, failhard: bool) -> Result<Order> {
        if self.ssh {
            fail!("zester does not support 'ssh: True'");
        }
        let job = Publish::new(Targeting::new(tgt, &self.tgt_type), vec![call]);
        let extra = dict! { "ret" => self.ret.clone(), "ret_config" => self.ret_config.clone(), "ret_kwargs" => self.ret_kwargs.clone() };
        job.extra.extend(extra.iter().filter(|(_, value)| value.is_true()));
        let batches = |Batch(size): &Batch| Pace::InBatches(Batches { size: *size, wait: self.batch_wait, failhard });
        let pace = match self.plan()? {
            // A preview changes nothing, so it needs no waves.
            Some(plan) if job.calls.iter().all(|call| call.keywords().get("test") != Some(true.into())) => {
                Pace::InWaves { plan, is_watched: true }
            }
            _ => self.batch.as_ref().map_or(Pace::AtOnce, batches),
        };
        Ok(Order { job, subset: self.subset.and_then(NonZeroUsize::new), pace })
    }

    fn plan(&self) -> Result<Option<RolloutPlan>> {
        match &self.rollout {
            None if self.verify.is_some() || self.soak.is_some() => fail!("'verify' and 'soak' need 'rollout'"),
            Some(_) if self.subset.is_some() || self.batch_wait.is_some() => {
                fail!("'rollout' takes neither 'subset' nor 'batch_wait'")
            }
            waves => Ok(waves.as_ref().map(|waves| RolloutPlan {
                waves: waves.join(","),
                verify: self
                    .verify
                    .iter()
                    .flatten()
                    .flat_map(|names| names.split(','))
                    .map(|it| it.trim().into())
                    .collect(),
                soak: self.soak.unwrap_or_default(),
                batch: self.batch.as_ref().map(|Batch(size)| size.to_string()),
                timeout: self.timeout.map(|timeout| timeout.min(LONGEST_TIMEOUT)),
            })),
        }
    }

    pub fn send(&self, cx: &Context, order: Order) -> Result<Answers> {
        unless_rolled_back(Seat::of(cx)?.follower(self.timeout)?.gather(order)?)
    }
}

pub fn unless_rolled_back(answers: Answers) -> Result<Answers> {
    match answers.rollout.as_ref().filter(|rollout| rollout.stage != Stage::RolledOut) {
        Some(rollout) => {
            Err(Error::new(rollout.verdict()).with_changes(dict! { "out" => "highstate", "ret" => answers.values() }))
        }
        None => Ok(answers),
    }
}
