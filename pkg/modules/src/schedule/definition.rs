//! A job's arguments, and the entry that they make.

use jiff::tz::TimeZone;
use zester_schedule::{Entry, SHARED_KEYS};
use zester_state::prelude::*;

macro_rules! definition {
    ($(#[doc = $doc:literal] $key:ident,)+) => {
        #[derive(Params)]
        #[params(unsupported = "returner return_config return_kwargs")]
        pub struct Definition {
            /// The execution function to run.
            function: Option<String>,
            /// Its positional arguments, as a list.
            #[param(alias = "args")]
            job_args: Option<Value>,
            /// Its named arguments, as a mapping.
            #[param(alias = "kwargs")]
            job_kwargs: Option<Value>,
            $(#[doc = $doc] $key: Option<Value>,)+
        }

        impl Definition {
            fn keys(&self) -> impl Iterator<Item = (&'static str, &Option<Value>)> {
                [("args", &self.job_args), ("kwargs", &self.job_kwargs), $((stringify!($key), &self.$key)),+].into_iter()
            }
        }
    };
}

definition! {
    /// A part of the interval.
    seconds,
    /// A part of the interval.
    minutes,
    /// A part of the interval.
    hours,
    /// A part of the interval.
    days,
    /// Five crontab fields.
    cron,
    /// A time such as `Monday 5:00pm`, or a list of them.
    when,
    /// The one time to run at.
    once,
    /// The `strptime` format of `once`, if not `%Y-%m-%dT%H:%M:%S`.
    once_fmt,
    /// A random delay of up to this many seconds, or a mapping of `start` and `end`.
    splay,
    /// Run only between its `start` and `end`, or with `invert` only outside them.
    range,
    /// Skip the turns between its `start` and `end`.
    skip_during_range,
    /// Make up for those turns once, when that range ends.
    run_after_skip_range,
    /// Run only before this time.
    until,
    /// Run only after this time.
    after,
    /// Also run when the schedule starts. It is the default for an interval.
    run_on_start,
    /// Skip a turn while this many are still running. The default is 1.
    maxrunning,
    /// `False` lifts `maxrunning`.
    jid_include,
    /// `False` keeps the return from the master.
    return_job,
    /// A mapping to send with the return.
    metadata,
    /// `False` keeps the job from running.
    enabled,
}

impl Definition {
    /// In the form that Salt stores. Without a function of its own, it keeps that of the `earlier` entry.
    pub fn entry(&self, cx: &Context, name: &str, earlier: Option<&Dict>) -> Result<Dict> {
        if name.is_empty() || name.starts_with("__") || SHARED_KEYS.contains(&name) {
            fail!("A job needs a name that does not begin with __, and is none of {}.", SHARED_KEYS.join(", "));
        }
        let function = self.function.as_ref().map(Value::from).or_else(|| earlier?.get("function"));
        let entry = dict! { "function" => function, "maxrunning" => 1, "name" => name, "enabled" => true, "jid_include" => true };
        entry.extend(self.keys().filter_map(|(key, value)| Some((key.into(), value.as_ref()?.deep_copy()))));
        check(cx, name, &entry).map(|()| entry)
    }
}

pub fn check(cx: &Context, name: &str, entry: &Dict) -> Result<()> {
    let whens = Dict::new();
    if entry.contains("when") {
        let tables = [cx.grains().get("whens"), cx.pillar()?.get("whens")];
        whens.extend(tables.iter().flatten().filter_map(Value::as_dict).flat_map(Dict::iter));
    }
    let parsed = Entry::parse(&entry.clone().into(), &whens, &TimeZone::system());
    parsed.map(drop).map_err(|cause| Error::new(format_args!("Job {name} is not valid: {cause}.")))
}
