use std::num::NonZeroUsize;
use std::time::Duration;

use zester_config::Setting;
use zester_fleet::{BatchSize, Batches, Order, Pace};
use zester_value::{Value, argument};
use zester_wire::operator::{Publish, RolloutPlan};
use zester_wire::{Call, Targeting};

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Which minions: a glob on their ids, unless a target option says otherwise
    pub target: String,
    /// An execution function such as test.ping, or a state function such as user.present
    #[arg(required_unless_present = "preview_target")]
    pub function: Option<String>,
    /// Its arguments: values, or name=value
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    pub words: Vec<String>,

    /// How long to wait before asking silent minions whether they are still working [default: 5]
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Print all returns together at the end
    #[arg(short = 's', long = "static")]
    pub all_at_once: bool,
    /// Print the job id and do not wait
    #[arg(long = "async", conflicts_with = "batch")]
    pub asynchronous: bool,
    /// Print the job id first
    #[arg(short = 'v', long, visible_alias = "verbose")]
    pub show_jid: bool,
    /// Leave out the minions that did not return; the exit status still counts them
    #[arg(long)]
    pub hide_timeout: bool,
    /// Salt's flag for what is the default here
    #[arg(long, hide = true, alias = "progress", short = 'p')]
    pub show_timeout: bool,
    /// End with counts of the minions that returned, failed and stayed silent
    #[arg(long)]
    pub summary: bool,
    /// Keep these keyword arguments as text
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub no_parse: Vec<String>,
    /// In a call of several functions, the word between their arguments
    #[arg(long, value_name = "WORD", default_value = ",")]
    pub args_separator: String,
    /// A mapping to record with the job
    #[arg(long, value_name = "YAML")]
    pub metadata: Option<String>,

    /// Only show what would change: test=True
    #[arg(long, help_heading = "State runs")]
    pub test: bool,
    /// Really run the states, on a throwaway view of each minion: state.rehearse
    #[arg(long, help_heading = "State runs")]
    pub rehearse: bool,
    /// Use the strict rules for accounts: strict=True
    #[arg(long, help_heading = "State runs")]
    pub strict: bool,
    /// Undo the run on each minion where it fails: revert_on_fail=True
    #[arg(long, help_heading = "State runs")]
    pub revert_on_fail: bool,

    /// Run on at most this many minions at a time, or this percentage
    #[arg(short, long = "batch-size", alias = "batch", value_name = "N[%]", help_heading = "Batches")]
    pub batch: Option<BatchSize>,
    /// Pause after a minion returns before the next takes its place
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "batch", help_heading = "Batches")]
    pub batch_wait: Option<Duration>,
    /// Start no further minion once one has failed
    #[arg(long, requires = "batch", help_heading = "Batches")]
    pub failhard: bool,
    /// Run on N of the matching minions, chosen at random
    #[arg(long, value_name = "N", help_heading = "Batches")]
    pub subset: Option<NonZeroUsize>,

    /// Go in waves of cumulative counts or shares, as 1,10%,100%, and at a failure revert every host
    #[arg(long, value_name = "WAVES", conflicts_with_all = ["subset", "batch_wait", "test"], help_heading = "Roll-outs")]
    pub rollout: Option<String>,
    /// After each wave, apply these SLS files on each changed host as a check
    #[arg(long, value_name = "SLS", value_delimiter = ',', requires = "rollout", help_heading = "Roll-outs")]
    pub verify: Vec<String>,
    /// How long to wait between a wave and its check
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "rollout", help_heading = "Roll-outs")]
    pub soak: Option<Duration>,

    /// List the minions that match, and run nothing
    #[arg(long, help_heading = "Target")]
    pub preview_target: bool,
    /// What separates the keys in a grain or pillar target
    #[arg(long, default_value = ":", help_heading = "Target")]
    pub delimiter: String,
    #[command(flatten)]
    kind: TargetKind,
    #[command(flatten)]
    pub output: zester_output::Flags,
}

const EXAMPLES: &str = "Examples:
  zester '*' test.ping
  zester 'web*' user.present deploy uid=1500
  zester -G os:Debian state.apply site --batch-size 25% --failhard
  zester 'web*' state.apply site --rollout 1,10%,100% --verify health --soak 60
  zester 'web*' state.revert";

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Target")]
pub struct TargetKind {
    /// TARGET is a regular expression on ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// TARGET is a list of ids: web1,web2
    #[arg(short = 'L', long)]
    list: bool,
    /// TARGET is grain:glob
    #[arg(short = 'G', long)]
    grain: bool,
    /// TARGET is grain:regex
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// TARGET is pillar:glob
    #[arg(short = 'I', long)]
    pillar: bool,
    /// TARGET is pillar:regex
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// TARGET is an address or a network
    #[arg(short = 'S', long)]
    ipcidr: bool,
    /// TARGET is a nodegroup of the master
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// TARGET combines the others: 'G@os:Debian and not web*'
    #[arg(short = 'C', long)]
    compound: bool,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    Duration::parse(&text.into()).ok_or_else(|| format!("it must be {}", Duration::WANTED))
}

impl TargetKind {
    pub fn targeting(&self, target: &str, delimiter: &str) -> Targeting {
        let TargetKind { pcre, list, grain, grain_pcre, pillar, pillar_pcre, ipcidr, nodegroup, compound } = *self;
        let kinds = [
            (pcre, "pcre"),
            (list, "list"),
            (grain, "grain"),
            (grain_pcre, "grain_pcre"),
            (pillar, "pillar"),
            (pillar_pcre, "pillar_pcre"),
            (ipcidr, "ipcidr"),
            (nodegroup, "nodegroup"),
            (compound, "compound"),
        ];
        let kind = kinds.into_iter().find_map(|(is_chosen, kind)| is_chosen.then_some(kind)).unwrap_or("glob");
        let ids = || target.split([',', ' ']).filter(|id| !id.is_empty()).collect();
        let expression = if list { ids() } else { Value::from(target) };
        Targeting { delimiter: delimiter.into(), ..Targeting::new(expression, kind) }
    }
}

impl Arguments {
    pub fn targeting(&self) -> Targeting {
        self.kind.targeting(&self.target, &self.delimiter)
    }

    pub fn order(&self, target: Targeting, calls: Vec<Call>) -> Order {
        let job = Publish::new(target, calls);
        job.extra.extend(self.metadata.as_ref().map(|text| ("metadata".into(), argument::parse(text))));
        let plan = self.rollout.clone().map(|waves| {
            let (soak, batch) = (self.soak.unwrap_or_default(), self.batch.map(|size| size.to_string()));
            RolloutPlan { waves, verify: self.verify.clone(), soak, batch, timeout: self.timeout }
        });
        if let Some(plan) = plan {
            return Order { job, subset: None, pace: Pace::InWaves { plan, is_watched: !self.asynchronous } };
        }
        let pace = match self.batch {
            Some(size) => Pace::InBatches(Batches { size, wait: self.batch_wait, failhard: self.failhard }),
            None if self.asynchronous => Pace::Detached,
            None => Pace::AtOnce,
        };
        Order { job, subset: self.subset, pace }
    }
}
