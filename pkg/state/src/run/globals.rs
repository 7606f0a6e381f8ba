//! The arguments that every state takes, which the runner reads.

use std::time::Duration;

use zester_plan::Step;
use zester_value::{Dict, Value};

use crate::{Arguments, Error, FromArg, Params, Result, did_you_mean};

/// The arguments that every state takes.
#[derive(Default, Params)]
pub struct Globals {
    /// Run only if every one of these commands, or `fun:` calls, succeeds.
    pub onlyif: Option<Vec<Value>>,
    /// Run only if one of these commands, or `fun:` calls, fails.
    pub unless: Option<Vec<Value>>,
    /// Run only if one of these paths is missing.
    pub creates: Option<Vec<String>>,
    /// Commands that decide, afterwards, whether the state succeeded.
    #[param(default)]
    pub check_cmd: Vec<String>,
    /// Arguments of the state, such as `cwd` or `env`, that `onlyif` and `unless` do not take on.
    #[param(default)]
    pub cmd_opts_exclude: Vec<String>,
    /// Try again: `true`, or a mapping of `attempts`, `interval`, `splay` and `until`.
    pub retry: Option<Retry>,
    /// Stop the run if this state fails.
    pub failhard: Option<bool>,
    /// The account that the state's commands run as.
    pub runas: Option<String>,
    /// The umask while the state runs.
    pub umask: Option<Umask>,
    /// The environment for `salt://` URLs.
    pub saltenv: Option<String>,
    /// Hide the state's name, values, changes and tool output everywhere.
    #[param(default, alias = "no_log")]
    pub sensitive: bool,
    /// Apply the strict account rules.
    #[param(default)]
    pub strict: bool,
    /// `false` saves nothing for undoing this state. On `cmd` states, a command that undoes it.
    pub revert: Option<Value>,
    /// Gives the state's commands an undo: `true` traces them, and a list of paths saves those trees around the state.
    pub capture: Option<super::Capture>,
    /// `false` leaves the state out of a rehearsal.
    pub rehearse: Option<bool>,
    /// Send the result to the master as an event: `true`, or the end of its tag.
    pub fire_event: Option<Value>,
    /// Compute the grains again afterwards.
    #[param(default)]
    pub reload_grains: bool,
    /// Compile the pillar again afterwards.
    #[param(default)]
    pub reload_pillar: bool,
}

const NAMES: [&str; 19] = [
    "onlyif",
    "unless",
    "creates",
    "check_cmd",
    "cmd_opts_exclude",
    "retry",
    "failhard",
    "runas",
    "umask",
    "saltenv",
    "sensitive",
    "no_log",
    "strict",
    "revert",
    "capture",
    "rehearse",
    "fire_event",
    "reload_grains",
    "reload_pillar",
];

/// States run one at a time, so most of these change no outcome. Extensions read the two about modules.
const WITHOUT_EFFECT: [&str; 5] = ["parallel", "aggregate", "reload_modules", "force_reload_modules", "order"];

/// A state's arguments that its `onlyif` and `unless` commands take on.
pub const FOR_GUARDS: [&str; 8] =
    ["cwd", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"];

pub(crate) fn known_everywhere() -> impl Iterator<Item = &'static str> {
    let requisites = ["require", "require_in", "watch", "watch_in", "onchanges", "onchanges_in", "onfail", "listen"];
    NAMES.into_iter().chain(requisites)
}

pub(super) fn is_global(name: &str) -> bool {
    NAMES.contains(&name) || WITHOUT_EFFECT.contains(&name) || name.starts_with("__")
}

impl Globals {
    pub(super) fn of(step: &Step) -> Result<Self> {
        let arguments = step.args.table();
        let given = arguments.iter().filter(|(key, _)| key.as_str().is_some_and(is_global));
        let mut given = given.map(|(key, value)| (key.clone(), value.clone())).peekable();
        if given.peek().is_none() {
            return Ok(Self::default());
        }
        let globals = Self::parse(&mut Arguments::new("a state", Vec::new(), given))?;
        if &*step.module != "cmd" && globals.revert.as_ref().is_some_and(|revert| bool::from_arg(revert).is_none()) {
            return Err(Error::public(
                "'revert' must be true or false: only cmd states take a command that undoes them",
            ));
        }
        Ok(globals)
    }

    pub(super) fn has_command_guard(&self) -> bool {
        self.onlyif.is_some() || self.unless.is_some()
    }

    /// Which arguments the state function may leave unread.
    pub(super) fn shared(&self) -> fn(&str) -> bool {
        if self.has_command_guard() { |name| is_global(name) || FOR_GUARDS.contains(&name) } else { is_global }
    }
}

#[derive(Clone, Copy)]
pub struct Umask(pub u32);

impl FromArg for Umask {
    fn expected() -> String {
        "an octal mask such as 022".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        u32::from_str_radix(&String::from_arg(value)?, 8).ok().filter(|mask| *mask <= 0o777).map(Self)
    }
}

#[derive(Clone, Copy, Params)]
pub struct Retry {
    #[param(default = 2)]
    pub attempts: u32,
    #[param(default = Duration::from_secs(30))]
    pub interval: Duration,
    #[param(default)]
    pub splay: Duration,
    #[param(default = true)]
    pub until: bool,
}

impl Retry {
    /// A warning for each key of the step's `retry` that means nothing.
    pub(super) fn warnings(step: &Step) -> Vec<String> {
        let Some(Value::Dict(given)) = step.args.get("retry") else { return Vec::new() };
        let signature = Self::signature();
        let unknown = given.keys().map(|key| key.to_string()).filter(|key| !signature.names().any(|name| name == key));
        let warning = |key: String| {
            format!("'{key}' is not an option of retry and has no effect.{}", did_you_mean(&key, signature.names()))
        };
        unknown.map(warning).collect()
    }
}

impl FromArg for Retry {
    fn expected() -> String {
        "true, or a mapping of attempts, interval, splay and until".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let given = match value {
            Value::Dict(given) => given.clone(),
            Value::Bool(false) => zester_value::dict! { "attempts" => 0 },
            // Salt also takes its defaults for a number or a list.
            _ => Dict::new(),
        };
        Self::parse(&mut Arguments::new("retry", Vec::new(), given.iter())).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_of_names_is_the_declaration() {
        assert_eq!(Globals::signature().names().collect::<Vec<_>>(), NAMES);
    }
}
