//! The arguments with which runners and steps name minions and send them a job.

use std::num::NonZeroUsize;
use std::time::Duration;

use zester_fleet::{Answers, BatchSize, Batches, Order, Pace};
use zester_state::prelude::*;
use zester_wire::operator::Publish;
use zester_wire::{Call, Targeting};

use crate::Seat;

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
        Ok(Order {
            job,
            subset: self.subset.and_then(NonZeroUsize::new),
            pace: self.batch.as_ref().map_or(Pace::AtOnce, batches),
        })
    }

    pub fn send(&self, cx: &Context, order: Order) -> Result<Answers> {
        Ok(Seat::of(cx)?.follower(self.timeout)?.gather(order)?)
    }
}
