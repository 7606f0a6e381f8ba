//! One entry of the `schedule` setting.

use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Zoned;
use zester_config::Setting;
use zester_value::{Dict, Value, argument};
use zester_wire::Call;

use super::cron::Cron;

const UNITS: [(&str, u32); 4] = [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400)];
const OTHER_KEYS: &str = "function args job_args kwargs job_kwargs cron splay enabled maxrunning run_on_start return_job metadata name jid_include";

enum Timing {
    Every(Duration),
    Cron(Cron),
}

pub struct Entry {
    pub call: Call,
    pub enabled: bool,
    pub max_running: usize,
    pub return_job: bool,
    pub metadata: Option<Dict>,
    timing: Timing,
    run_on_start: bool,
    splay: RangeInclusive<u64>,
}

fn read<T: Setting>(definition: &Dict, name: &str) -> Result<Option<T>, String> {
    let value = definition.get(name).filter(|value| !value.is_none());
    value.map(|value| T::parse(&value).ok_or_else(|| format!("`{name}` must be {}", T::WANTED))).transpose()
}

impl Entry {
    pub fn parse(definition: &Value) -> Result<Self, String> {
        let definition = definition.as_dict().ok_or("it must be a mapping")?;
        let is_known =
            |key: &Value| OTHER_KEYS.split(' ').chain(UNITS.map(|(unit, _)| unit)).any(|known| *key == known);
        if let Some(key) = definition.keys().find(|key| !is_known(key)) {
            return Err(format!("`{key}` is not supported"));
        }
        let function: String = read(definition, "function")?.ok_or("it names no `function`")?;
        let args = definition.get("args").or_else(|| definition.get("job_args")).filter(|args| !args.is_none());
        let args = args.map_or(Some(Vec::new()), |args| args.to_vec()).ok_or("`args` must be a list")?;
        let kwargs = read::<Dict>(definition, "kwargs")?.or(read(definition, "job_kwargs")?).unwrap_or_default();
        let timing = timing(definition)?;
        Ok(Self {
            call: Call::new(&function, argument::join(args, &kwargs)),
            enabled: read(definition, "enabled")?.unwrap_or(true),
            max_running: read(definition, "maxrunning")?.unwrap_or(1),
            return_job: read(definition, "return_job")?.unwrap_or(true),
            metadata: read(definition, "metadata")?,
            run_on_start: read(definition, "run_on_start")?.unwrap_or(matches!(timing, Timing::Every(_))),
            splay: splay(definition)?,
            timing,
        })
    }

    pub fn first_wait(&self) -> Option<Duration> {
        if self.run_on_start { Some(self.splay()) } else { self.next_wait() }
    }

    /// `None` if the entry never runs again.
    pub fn next_wait(&self) -> Option<Duration> {
        let wait = match &self.timing {
            Timing::Every(interval) => *interval,
            Timing::Cron(cron) => {
                let now = Zoned::now();
                // The timer and the wall clock drift, so it can be just short of the minute that has been run.
                let next = cron.next_after(&now.saturating_add(Duration::from_secs(1)))?;
                next.duration_since(&now).unsigned_abs()
            }
        };
        Some(wait + self.splay())
    }

    fn splay(&self) -> Duration {
        Duration::from_millis(fastrand::u64(self.splay.start() * 1000..=self.splay.end() * 1000))
    }
}

fn timing(definition: &Dict) -> Result<Timing, String> {
    let mut interval = Duration::ZERO;
    for (unit, seconds) in UNITS {
        interval += read::<Duration>(definition, unit)?.unwrap_or_default() * seconds;
    }
    match (read::<String>(definition, "cron")?, interval.is_zero()) {
        (Some(line), true) => line.parse().map(Timing::Cron),
        (None, false) => Ok(Timing::Every(interval.max(Duration::from_secs(1)))),
        _ => Err("it needs either `cron` or an interval in `seconds`, `minutes`, `hours` or `days`".into()),
    }
}

fn splay(definition: &Dict) -> Result<RangeInclusive<u64>, String> {
    let (start, end): (Option<u32>, Option<u32>) = match definition.get("splay") {
        Some(Value::Dict(range)) => (read(&range, "start")?, read(&range, "end")?),
        _ => (None, read(definition, "splay")?),
    };
    let range = start.unwrap_or(0).into()..=end.unwrap_or(0).into();
    if range.is_empty() { Err("`splay` ends before it starts".into()) } else { Ok(range) }
}

#[cfg(test)]
mod tests {
    use zester_value::yaml;

    use super::*;

    fn parse(text: &str) -> Result<Entry, String> {
        Entry::parse(&yaml::load(text).unwrap())
    }

    #[test]
    fn an_interval_runs_at_the_start_and_splay_delays_each_run() {
        let entry = parse("{function: test.ping, minutes: 1, seconds: 30, splay: {start: 5, end: 10}}").unwrap();
        assert!((5..=10).contains(&entry.first_wait().unwrap().as_secs()));
        assert!((95..=100).contains(&entry.next_wait().unwrap().as_secs()));
    }

    #[test]
    fn an_entry_that_cannot_be_honoured_in_full_is_refused_by_name() {
        for (text, wanted) in [
            ("{function: a.b, hours: 1, until: 5pm}", "`until` is not supported"),
            ("{function: a.b, hours: soon}", "`hours` must be"),
            ("{function: a.b, hours: 1, cron: '@daily'}", "either `cron` or an interval"),
            ("{hours: 1}", "no `function`"),
            ("{function: a.b, hours: 1, splay: {start: 5}}", "`splay` ends"),
        ] {
            assert!(parse(text).err().unwrap().contains(wanted), "{text}");
        }
    }
}
