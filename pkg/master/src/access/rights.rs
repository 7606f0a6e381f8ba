//! Salt's lists of rights, as `publisher_acl`, `external_auth` and `peer` all write them.

use std::sync::Arc;

use zester_pattern::{Flags, Regex};
use zester_value::{Dict, Value};
use zester_wire::operator::Client;

use super::items;

/// What a rule's function is called on.
#[derive(Clone, PartialEq)]
pub enum Reach {
    AnyMinion,
    /// A compound target.
    Minions(String),
    /// `@runner` or `@wheel`.
    Client(Client),
    /// `@jobs`: one module of either.
    Module(String),
}

pub struct Rule {
    pub reach: Reach,
    function: Regex,
    /// One has to hold. With `None`, any arguments will do.
    conditions: Option<Vec<Condition>>,
}

/// A missing pattern only demands that the argument is given.
struct Condition {
    args: Vec<Option<Regex>>,
    kwargs: Vec<(Value, Option<Regex>)>,
}

#[derive(Default)]
pub struct Rights {
    pub rules: Vec<Arc<Rule>>,
    /// As the settings have them.
    pub written: Vec<Value>,
}

/// Rights by user, group or minion.
pub struct Table(Vec<(String, Rights)>);

pub fn starts(regex: &Regex, text: &str) -> bool {
    matches!(regex.match_start(text), Ok(Some(_)))
}

fn regex(pattern: &Value) -> Result<Regex, String> {
    Regex::new(&pattern.to_string(), Flags::default()).map_err(|error| error.to_string())
}

fn only_entry(mapping: &Dict) -> Result<(Value, Value), String> {
    mapping.iter().next().filter(|_| mapping.len() == 1).ok_or_else(|| "a mapping must have one key".into())
}

impl Reach {
    fn named(key: &str) -> Self {
        match key.strip_prefix('@') {
            Some("runner" | "runners") => Self::Client(Client::Runner),
            Some("wheel" | "wheels") => Self::Client(Client::Wheel),
            Some(module) => Self::Module(module.into()),
            None if key == "*" => Self::AnyMinion,
            None => Self::Minions(key.into()),
        }
    }
}

impl Condition {
    fn read(written: &Value) -> Result<Self, String> {
        let is_known = |key: Value| key == "args" || key == "kwargs";
        let written = written.as_dict().filter(|it| it.keys().all(is_known));
        let written = written.ok_or("a function's condition takes only `args` and `kwargs`")?;
        let pattern = |value: &Value| (!value.is_none()).then(|| regex(value)).transpose();
        let kwargs = written.get("kwargs").unwrap_or_else(|| Dict::new().into());
        let kwargs = kwargs.as_dict().ok_or("`kwargs` must be a mapping")?.iter();
        Ok(Self {
            args: items(&written.get("args").unwrap_or_default()).iter().map(pattern).collect::<Result<_, _>>()?,
            kwargs: kwargs.map(|(name, value)| Ok((name, pattern(&value)?))).collect::<Result<_, String>>()?,
        })
    }

    fn holds(&self, args: &[Value], kwargs: &Dict) -> bool {
        let fits = |pattern: &Option<Regex>, given: Option<Value>| {
            given.is_some_and(|given| pattern.as_ref().is_none_or(|pattern| starts(pattern, &given.to_string())))
        };
        self.args.iter().enumerate().all(|(at, pattern)| fits(pattern, args.get(at).cloned()))
            && self.kwargs.iter().all(|(name, pattern)| fits(pattern, kwargs.lookup(name)))
    }
}

impl Rule {
    fn new(reach: Reach, written: &Value) -> Result<Self, String> {
        let Some(mapping) = written.as_dict() else {
            return Ok(Self { reach, function: regex(written)?, conditions: None });
        };
        let (function, conditions) = only_entry(mapping)?;
        let conditions = items(&conditions).iter().map(Condition::read).collect::<Result<_, _>>()?;
        Ok(Self { reach, function: regex(&function)?, conditions: Some(conditions) })
    }

    fn read(written: &Value) -> Result<Vec<Self>, String> {
        match written {
            Value::Str(word) if word.starts_with('@') => Ok(vec![Self::new(Reach::named(word), &".".into())?]),
            Value::Str(_) => Ok(vec![Self::new(Reach::AnyMinion, written)?]),
            Value::Dict(mapping) => {
                let (reach, functions) = only_entry(mapping)?;
                items(&functions).iter().map(|function| Self::new(Reach::named(&reach.to_string()), function)).collect()
            }
            other => Err(format!("it is {}", other.kind())),
        }
    }

    pub fn allows(&self, function: &str, args: &[Value], kwargs: &Dict) -> bool {
        starts(&self.function, function)
            && self.conditions.as_ref().is_none_or(|all| all.iter().any(|condition| condition.holds(args, kwargs)))
    }
}

impl Rights {
    fn read(setting: &str, holder: &str, list: &Value, read: fn(&Value) -> Result<Vec<Rule>, String>) -> Self {
        let mut rights = Self::default();
        for written in items(list) {
            match read(&written) {
                Ok(rules) => {
                    rights.rules.extend(rules.into_iter().map(Arc::new));
                    rights.written.push(written);
                }
                Err(cause) => tracing::warn!("`{setting}`: the right {written} of {holder} allows nothing: {cause}"),
            }
        }
        rights
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn allow_runner(&self, client: Client, function: &str, args: &[Value], kwargs: &Dict) -> bool {
        let (module, name) = function.split_once('.').unwrap_or_default();
        self.rules.iter().any(|rule| match &rule.reach {
            Reach::Client(its) => *its == client && rule.allows(function, args, kwargs),
            Reach::Module(its) => its == module && rule.allows(name, args, kwargs),
            _ => false,
        })
    }
}

impl Table {
    /// Keys that start with `^` are a backend's options.
    pub fn read(setting: &str, written: &Dict) -> Self {
        let holders = written.iter().map(|(holder, list)| (holder.to_string(), list));
        let holders = holders.filter(|(holder, _)| setting != "external_auth" || !holder.starts_with('^'));
        Self(
            holders.map(|(holder, list)| (holder.clone(), Rights::read(setting, &holder, &list, Rule::read))).collect(),
        )
    }

    /// From plain lists of runners.
    pub fn add_runners(&mut self, setting: &str, written: &Dict) {
        let runner = |written: &Value| Ok(vec![Rule::new(Reach::Client(Client::Runner), written)?]);
        for (holder, list) in written.iter() {
            self.0.push((holder.to_string(), Rights::read(setting, &holder.to_string(), &list, runner)));
        }
    }

    pub fn has(&self, holder: &str) -> bool {
        self.0.iter().any(|(key, _)| key == holder)
    }

    /// Those of every key that `applies`.
    pub fn rights(&self, applies: impl Fn(&str) -> bool) -> Rights {
        let mut all = Rights::default();
        for (_, rights) in self.0.iter().filter(|(key, _)| applies(key)) {
            all.rules.extend(rights.rules.iter().cloned());
            let new: Vec<_> = rights.written.iter().filter(|it| !all.written.contains(it)).cloned().collect();
            all.written.extend(new);
        }
        all
    }
}
