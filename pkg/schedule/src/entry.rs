//! One entry of a schedule.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
use zester_config::Setting;
use zester_value::{Dict, Value};

use crate::cron::Cron;
use crate::moment::{Moment, Window};

/// How `once` is written, unless `once_fmt` says otherwise.
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";
const UNITS: [(&str, u32); 4] = [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400)];
/// Salt leaves `run` behind in the file that it saves, as it does keys that begin with an underscore.
const OTHER_KEYS: &str = "function func fun args job_args kwargs job_kwargs cron when once once_fmt splay range until \
    after skip_during_range run_after_skip_range skip_explicit run_explicit enabled maxrunning run_on_start \
    return_job metadata name jid_include run";

/// What an entry runs.
#[derive(Clone)]
pub struct Task {
    pub function: String,
    pub args: Vec<Value>,
    pub kwargs: Dict,
    /// A turn is skipped while this many earlier ones are still running.
    pub max_running: usize,
    pub return_job: bool,
    pub metadata: Option<Dict>,
}

#[derive(PartialEq)]
pub(crate) enum Timing {
    Every(Duration),
    Cron(Cron),
    When(Vec<Moment>),
    Once(Timestamp),
    /// Only `schedule.run_job` runs it.
    OnRequest,
}

pub struct Entry {
    pub(crate) task: Task,
    pub(crate) enabled: bool,
    pub(crate) timing: Timing,
    pub(crate) run_on_start: bool,
    pub(crate) splay: RangeInclusive<u64>,
    /// With whether it is inverted.
    pub(crate) range: Option<(Window, bool)>,
    pub(crate) skip_range: Option<Window>,
    pub(crate) run_after_skip_range: bool,
    pub(crate) until: Option<Moment>,
    pub(crate) after: Option<Moment>,
    pub(crate) skipped_times: Vec<Timestamp>,
    pub(crate) added_times: Vec<Timestamp>,
}

type Result<T> = std::result::Result<T, String>;

fn given(definition: &Dict, name: &str) -> Option<Value> {
    definition.get(name).filter(|value| !value.is_none())
}

/// The first of `names` that is given.
fn read<T: Setting>(definition: &Dict, names: &str) -> Result<Option<T>> {
    let found = names.split(' ').find_map(|name| Some((name, given(definition, name)?)));
    found.map(|(name, value)| T::parse(&value).ok_or_else(|| format!("`{name}` must be {}", T::WANTED))).transpose()
}

fn items(definition: &Dict, name: &str) -> Vec<Value> {
    given(definition, name).map(|value| value.to_vec().unwrap_or_else(|| vec![value])).unwrap_or_default()
}

impl Entry {
    /// `whens` has the times that `when` may call by name. Times without an offset are in `zone`.
    pub fn parse(definition: &Value, whens: &Dict, zone: &TimeZone) -> Result<Self> {
        let definition = definition.as_dict().ok_or("it must be a mapping")?;
        let is_known = |key: &str| {
            key.starts_with('_') || OTHER_KEYS.split_whitespace().chain(UNITS.map(|(unit, _)| unit)).any(|it| it == key)
        };
        if let Some((key, _)) = definition.iter().find(|(key, value)| !value.is_none() && !is_known(&key.to_text())) {
            return Err(format!("`{key}` is not supported"));
        }
        let (task, timing) = (task(definition)?, timing(definition, whens, zone)?);
        let is_inverted = definition.get("range").and_then(|range| range.get("invert")).is_some_and(|it| it.is_true());
        let limit = |name| given(definition, name).map(|time| moment(name, &time)).transpose();
        Ok(Self {
            task,
            enabled: read(definition, "enabled")?.unwrap_or(true),
            run_on_start: read(definition, "run_on_start")?.unwrap_or(matches!(timing, Timing::Every(_))),
            splay: splay(definition)?,
            range: window(definition, "range", zone)?.map(|window| (window, is_inverted)),
            skip_range: window(definition, "skip_during_range", zone)?,
            run_after_skip_range: read(definition, "run_after_skip_range")?.unwrap_or(false),
            until: limit("until")?,
            after: limit("after")?,
            skipped_times: explicit_times(definition, "skip_explicit", zone)?,
            added_times: explicit_times(definition, "run_explicit", zone)?,
            timing,
        })
    }
}

impl Timing {
    /// `None` if there is none.
    pub fn next_after(&self, now: &Zoned) -> Option<Timestamp> {
        match self {
            Self::Every(interval) => now.timestamp().checked_add(*interval).ok(),
            Self::Cron(cron) => cron.next_after(now).map(|time| time.timestamp()),
            Self::When(moments) => moments.iter().filter_map(|moment| moment.next_after(now)).min(),
            Self::Once(time) => Some(*time).filter(|time| *time > now.timestamp()),
            Self::OnRequest => None,
        }
    }
}

fn task(definition: &Dict) -> Result<Task> {
    let args = given(definition, "args").or_else(|| given(definition, "job_args"));
    let is_counted = read(definition, "jid_include")?.unwrap_or(true);
    Ok(Task {
        function: read(definition, "function func fun")?.ok_or("it names no `function`")?,
        args: args.map_or(Some(Vec::new()), |args| args.to_vec()).ok_or("`args` must be a list")?,
        kwargs: read(definition, "kwargs job_kwargs")?.unwrap_or_default(),
        max_running: if is_counted { read(definition, "maxrunning")?.unwrap_or(1) } else { usize::MAX },
        return_job: read(definition, "return_job")?.unwrap_or(true),
        metadata: read(definition, "metadata")?,
    })
}

fn timing(definition: &Dict, whens: &Dict, zone: &TimeZone) -> Result<Timing> {
    let mut interval = None;
    for (unit, seconds) in UNITS {
        if let Some(count) = read::<Duration>(definition, unit)? {
            interval = Some(interval.unwrap_or(Duration::ZERO) + count * seconds);
        }
    }
    let calendar = ["cron", "when", "once"].map(|name| given(definition, name));
    match (interval.filter(|interval| !interval.is_zero()), calendar) {
        (None, [None, None, None]) if interval.is_some() => Err("its interval is zero".into()),
        (None, [None, None, None]) => Ok(Timing::OnRequest),
        (Some(interval), [None, None, None]) => Ok(Timing::Every(interval.max(Duration::from_secs(1)))),
        (None, [Some(line), None, None]) => line.to_string().parse().map(Timing::Cron),
        (None, [None, Some(_), None]) => {
            let times = items(definition, "when").into_iter().map(|time| whens.lookup(&time).unwrap_or(time));
            times.map(|time| moment("when", &time)).collect::<Result<_>>().map(Timing::When)
        }
        (None, [None, None, Some(time)]) => formatted(&time, given(definition, "once_fmt"), zone).map(Timing::Once),
        _ => Err("it can have only one of `cron`, `when`, `once` and an interval".into()),
    }
}

fn moment(name: &str, time: &Value) -> Result<Moment> {
    let text = time
        .as_str()
        .ok_or_else(|| format!("`{name}` must be text: YAML takes 17:00 for a number unless it is in quotes"))?;
    text.parse().map_err(|cause| format!("in `{name}`, {cause}"))
}

fn formatted(time: &Value, format: Option<Value>, zone: &TimeZone) -> Result<Timestamp> {
    let format = format.map_or_else(|| TIME_FORMAT.to_owned(), |format| format.to_string());
    let read = |parsed: strtime::BrokenDownTime| match parsed.offset() {
        Some(_) => parsed.to_timestamp(),
        None => zone.to_timestamp(parsed.to_datetime()?),
    };
    let parsed = strtime::parse(&format, time.to_string()).and_then(read);
    parsed.map_err(|_| format!("`{time}` is not a date and time in the format {format}"))
}

fn explicit_times(definition: &Dict, name: &str, zone: &TimeZone) -> Result<Vec<Timestamp>> {
    let time = |item: &Value| formatted(&item.get("time").unwrap_or_default(), item.get("time_fmt"), zone);
    items(definition, name).iter().map(time).collect()
}

fn window(definition: &Dict, name: &str, zone: &TimeZone) -> Result<Option<Window>> {
    let Some(edges) = read::<Dict>(definition, name)?.filter(|edges| !edges.is_empty()) else { return Ok(None) };
    let edge =
        |edge| moment(name, &given(&edges, edge).ok_or_else(|| format!("`{name}` needs a `start` and an `end`"))?);
    let (start, end, any_day) = (edge("start")?, edge("end")?, Timestamp::UNIX_EPOCH.to_zoned(zone.clone()));
    if start == end || !start.recurs() && !end.recurs() && end.read_at(&any_day) <= start.read_at(&any_day) {
        return Err(format!("`{name}` has to end after it starts"));
    }
    Ok(Some(Window { start, end }))
}

fn splay(definition: &Dict) -> Result<RangeInclusive<u64>> {
    let (start, end): (Option<u32>, Option<u32>) = match definition.get("splay") {
        Some(Value::Dict(range)) => (read(&range, "start")?, read(&range, "end")?),
        Some(Value::Bool(false)) => (None, None),
        _ => (None, read(definition, "splay")?),
    };
    let range = start.unwrap_or(0).into()..=end.unwrap_or(0).into();
    if range.is_empty() { Err("`splay` ends before it starts".into()) } else { Ok(range) }
}
