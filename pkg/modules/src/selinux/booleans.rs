use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use zester_host::Host;
use zester_host::process::Command;
use zester_host::undo::Setting;
use zester_kit::by_state;
use zester_state::prelude::*;

use super::mode::Enforcement;
use super::store::{self, KERNEL};

fn word(value: bool) -> &'static str {
    if value { "on" } else { "off" }
}

/// A boolean of the running policy.
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    name: String,
}

impl Setting for Running {
    const KIND: &'static str = "selinux_boolean";

    type Value = bool;

    fn subject(&self) -> String {
        format!("the SELinux boolean {}", self.name)
    }

    fn shown(value: &bool) -> String {
        word(*value).into()
    }

    fn read(&self, host: &Host) -> zester_host::Result<bool> {
        Ok(host.read(Path::new(KERNEL).join("booleans").join(&self.name))?.starts_with(b"1"))
    }

    fn write(&self, host: Writer, _: &bool, wanted: &bool) -> zester_host::Result<()> {
        host.run(&Command::new("setsebool").args([&self.name, word(*wanted)]))?.checked().map(drop)
    }
}

#[derive(Clone, Default)]
struct Listed {
    now: bool,
    at_boot: bool,
    description: String,
}

/// Reads lines such as `name (off  ,  on)  What it allows`.
fn all(cx: &Context) -> Result<BTreeMap<String, Listed>> {
    let parse = |line: &str| {
        let (name, rest) = line.split_once('(')?;
        let (values, description) = rest.split_once(')')?;
        let (now, at_boot) = values.split_once(',')?;
        let (now, at_boot, description) = (now.trim() == "on", at_boot.trim() == "on", description.trim().to_owned());
        Some((name.trim().to_owned(), Listed { now, at_boot, description }))
    };
    Ok(store::listing(cx, "semanage", &["boolean", "--list", "--noheading"])?.lines().filter_map(parse).collect())
}

/// Keeps SELinux booleans.
#[derive(Params)]
pub struct Boolean {
    /// The boolean, unless `booleans` is given.
    name: String,
    /// Its value, and that of each name in `booleans` that has none.
    value: Option<bool>,
    /// Several booleans: a mapping, or a list of names and mappings.
    #[param(default)]
    booleans: Vec<Value>,
    /// Also for the next boot.
    #[param(default)]
    persist: bool,
}

pub struct Due {
    name: String,
    value: bool,
    now: bool,
    at_boot: bool,
}

impl Boolean {
    fn wanted(&self) -> Result<BTreeMap<String, bool>> {
        let own = [Value::from(&self.name)];
        let items = if self.booleans.is_empty() { &own[..] } else { &self.booleans }.iter();
        let pairs = items.flat_map(|item| match item.as_dict() {
            Some(mapping) => mapping.iter().map(|(name, value)| (name.to_string(), bool::from_arg(&value))).collect(),
            None => vec![(item.to_string(), self.value)],
        });
        let valued = |(name, value): (String, Option<bool>)| match value {
            Some(value) => Ok((name, value)),
            None => fail!("The boolean {name} needs the value on or off"),
        };
        pairs.map(valued).collect()
    }
}

impl State for Boolean {
    type Change = (Vec<Due>, Report);

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let (wanted, listed, mut due, changes) = (self.wanted()?, all(cx)?, Vec::new(), Dict::new());
        let is_running = Enforcement::running(&cx.host)? != Enforcement::Disabled;
        if !is_running && !self.persist {
            fail!("SELinux is disabled, so a boolean can be set only with 'persist'");
        }
        for (name, &value) in &wanted {
            let Listed { now, at_boot, .. } = match listed.get(name) {
                Some(found) if is_running => {
                    Listed { now: Running { name: name.clone() }.read(&cx.host)?, ..found.clone() }
                }
                Some(found) => found.clone(),
                None if store::is_yet_to_come(cx, "semanage") => {
                    Listed { now: !value, at_boot: !value, ..Listed::default() }
                }
                None => fail!("Boolean {name} is not available"),
            };
            let shown = |now, at_boot| {
                if self.persist { Value::from(vec![word(now), word(at_boot)]) } else { word(now).into() }
            };
            if cx.differs(name, shown(now, at_boot), shown(value, value)) {
                changes.insert(name, dict! { "old" => shown(now, at_boot), "new" => shown(value, value) });
                let (now, at_boot) = (is_running && now != value, self.persist && at_boot != value);
                due.push(Due { name: name.clone(), value, now, at_boot });
            }
        }
        let sentence = |verb: &str, is_changed: bool| {
            let names: Vec<_> = wanted.keys().filter(|name| changes.contains(name) == is_changed).cloned().collect();
            (!names.is_empty()).then(|| format!("The following booleans {verb}: {}", names.join(", ")))
        };
        let comment = |verb| {
            Vec::from_iter(sentence("were in the correct state", false).into_iter().chain(sentence(verb, true)))
                .join("\n")
        };
        Ok(if due.is_empty() {
            Check::holds(comment(""))
        } else {
            let done = Report::new(comment("have been changed"), changes.clone());
            Check::differs((due, done), comment("would be changed"), changes.clone())
        })
    }

    /// The running values go first, since a rebuild of the policy leaves them as they are.
    fn apply(&self, (due, done): Self::Change, _: &Context, host: Writer) -> Result<Report> {
        for Due { name, value, .. } in due.iter().filter(|due| due.now) {
            host.set(&Running { name: name.clone() }, *value)?;
        }
        let kept: Vec<_> =
            due.iter().filter(|due| due.at_boot).map(|it| format!("{}={}", it.name, word(it.value))).collect();
        if !kept.is_empty() {
            store::change(host, &Command::new("setsebool").arg("-P").args(kept))?;
        }
        Ok(done)
    }
}

/// Every boolean, with its `State`, its `Default` for the next boot and its `Description`.
#[function("selinux.list_sebool")]
fn list_sebool(cx: &Context) -> Result<Dict> {
    let described =
        |it: Listed| dict! { "State" => word(it.now), "Default" => word(it.at_boot), "Description" => it.description };
    Ok(all(cx)?.into_iter().map(|(name, listed)| (name, described(listed))).collect())
}

/// One boolean, or an empty mapping.
#[function("selinux.getsebool")]
fn getsebool(cx: &Context, boolean: String) -> Result<Value> {
    Ok(list_sebool(cx)?.get(&boolean).unwrap_or_else(|| Dict::new().into()))
}

/// Sets booleans, from a mapping.
#[function("selinux.setsebools")]
fn setsebools(cx: &Scope, pairs: Dict, #[param(default)] persist: bool) -> Result<bool> {
    let state = Boolean { name: String::new(), value: None, booleans: vec![pairs.into()], persist };
    by_state::enforce(cx, &state).map(|_| true)
}

/// Sets a boolean.
#[function("selinux.setsebool")]
fn setsebool(cx: &Scope, boolean: String, value: bool, #[param(default)] persist: bool) -> Result<bool> {
    setsebools(cx, dict! { boolean => value }, persist)
}
