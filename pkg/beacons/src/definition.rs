//! The options that every beacon takes, apart from its own.

use std::time::Duration;

use zester_config::beacon_options;
use zester_state::convert;
use zester_state::prelude::*;

const SHARED: [&str; 5] = ["beacon_module", "disable_during_state_run", "enabled", "interval", "run_once"];
const USUAL_INTERVAL: Duration = Duration::from_secs(1);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

pub struct Definition {
    pub name: String,
    pub module: String,
    pub interval: Duration,
    /// Whether the interval is the definition's own.
    pub has_interval: bool,
    pub is_quiet_in_runs: bool,
    pub runs_once: bool,
    /// The beacon's own part of the list.
    pub items: Vec<Dict>,
    /// The same as one mapping, less what has been taken.
    options: Dict,
}

/// A null counts as left out.
pub fn option<T: FromArg>(options: &Dict, key: &str) -> Result<Option<T>> {
    options.get(key).map_or(Ok(None), |value| convert(key, &value))
}

impl Definition {
    pub fn parse(cx: &Context, name: &str, definition: &Value) -> Result<Self> {
        let all = beacon_options(definition);
        let module = option(&all, "beacon_module")?.unwrap_or_else(|| name.to_owned());
        let Some(items) = definition.to_vec().and_then(|items| Vec::<Dict>::from_arg(&items.into())) else {
            fail!("Configuration for {module} beacon must be a list.")
        };
        let own =
            |item: &Dict| item.iter().filter(|(key, _)| !SHARED.iter().any(|shared| key == shared)).collect::<Dict>();
        let interval = option::<Duration>(&all, "interval")?.filter(|interval| !interval.is_zero());
        let usual = option(&cx.settings.raw, "loop_interval")?.unwrap_or(USUAL_INTERVAL);
        Ok(Self {
            name: name.to_owned(),
            module,
            interval: interval.unwrap_or(usual).max(SHORTEST_INTERVAL),
            has_interval: interval.is_some(),
            is_quiet_in_runs: option(&all, "disable_during_state_run")?.unwrap_or(false),
            runs_once: option(&all, "run_once")?.unwrap_or(false),
            items: items.iter().map(own).filter(|item| !item.is_empty()).collect(),
            options: own(&all),
        })
    }

    pub fn take<T: FromArg>(&self, key: &str) -> Result<Option<T>> {
        option(&self.options, key).inspect(|_| _ = self.options.remove(key))
    }

    pub fn require<T: FromArg>(&self, key: &str) -> Result<T> {
        self.take(key)?
            .ok_or_else(|| Error::new(format_args!("Configuration for {} beacon requires {key}.", self.module)))
    }

    /// For a beacon whose keys are the user's to choose. `enable` is from an example in Salt's manual, and is none.
    pub fn take_all(&self) -> impl Iterator<Item = (String, Value)> {
        let all = self.items.iter().flat_map(Dict::iter).filter(|(key, _)| *key != "enable");
        all.inspect(|(key, _)| _ = self.options.take(key)).map(|(key, value)| (key.to_string(), value))
    }

    /// The options that nothing has taken.
    pub fn unread(&self) -> impl Iterator<Item = Value> + use<> {
        self.options.keys()
    }
}
