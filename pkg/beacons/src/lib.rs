//! Beacons watch this host, and what they see goes to the master as events.
//!
//! Each runs in a process of its own, so one that hangs delays no other, and a minion without any pays nothing.

#![forbid(clippy::disallowed_methods)]

mod definition;
mod inotify;
mod load;
mod manage;
mod processes;
mod python;
mod service;
mod status;
mod usage;

use std::time::{Duration, Instant};

use definition::Definition;
pub use manage::FAMILY;
use zester_jobs::state_run::Lookout;
use zester_state::prelude::*;

trait Beacon {
    /// What has happened since the last look. An event's `tag` is the end of its tag.
    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>>;

    /// In place of a look, while states are running.
    fn keep_quiet(&mut self, _cx: &Scope) -> Result<()> {
        Ok(())
    }

    /// Before the first wait.
    fn start(&mut self, _cx: &Scope) -> Result<()> {
        Ok(())
    }

    /// It may return early once it has something to tell.
    fn wait(&mut self, longest: Duration) {
        std::thread::sleep(longest);
    }
}

type Maker = fn(&Definition) -> Result<Box<dyn Beacon>>;

const BUILT_IN: [(&str, Maker); 7] = [
    ("diskusage", usage::disks),
    ("inotify", inotify::beacon),
    ("load", load::beacon),
    ("memusage", usage::memory),
    ("ps", processes::beacon),
    ("service", service::beacon),
    ("status", status::beacon),
];

/// A tree's file replaces the built-in beacon of its name.
fn built_in(cx: &Context) -> impl Iterator<Item = (&'static str, Maker)> {
    BUILT_IN.into_iter().filter(|(name, _)| !zester_python::has_file(cx, zester_python::Kind::Beacons, name))
}

/// The beacons that use no Python, and so need no restart when [`python_stamp`] changes.
pub fn built_in_names(cx: &Context) -> Vec<&'static str> {
    built_in(cx).map(|(name, _)| name).collect()
}

pub use python::stamp as python_stamp;

/// Checks the definition, and watches nothing yet.
fn make(cx: &Scope, definition: &Definition) -> Result<Box<dyn Beacon>> {
    match built_in(cx).find(|(name, _)| *name == definition.module) {
        Some((_, make)) => make(definition),
        None => python::beacon(cx, definition),
    }
}

/// Gives `send` each event with its tag. It returns only for `run_once`, for a bad definition, or when `send` fails.
pub fn watch(
    cx: &Scope,
    name: &str,
    definition: &Value,
    send: &mut dyn FnMut(String, Dict) -> std::io::Result<()>,
) -> Result<()> {
    let definition = Definition::parse(cx, name, definition)?;
    let mut beacon = make(cx, &definition)?;
    definition.unread().for_each(|key| tracing::warn!("the option `{key}` of the beacon {name} has no effect"));
    let lookout = definition.is_quiet_in_runs.then(|| Lookout::new(&cx.settings.state_dir)).transpose()?;
    beacon.start(cx)?;
    let (id, mut complaint, mut spent) = (&cx.settings.id, None, Duration::ZERO);
    loop {
        beacon.wait(definition.interval.saturating_sub(spent).max(definition.interval / 10));
        let started = Instant::now();
        cx.host.forget_cached();
        let is_quiet = lookout.as_ref().is_some_and(Lookout::sees_run);
        let events = if is_quiet { beacon.keep_quiet(cx).map(|()| Vec::new()) } else { beacon.look(cx) };
        let fault = events.as_ref().err().map(|error| error.message.clone());
        if let Some(fault) = fault.as_ref().filter(|_| fault != complaint) {
            tracing::error!("the beacon {name} failed: {fault}");
        }
        for event in events.unwrap_or_default() {
            let end = event.remove("tag").map(|end| end.to_string()).unwrap_or_default();
            event.insert("id", event.get("id").unwrap_or_else(|| id.into()));
            send(format!("salt/beacon/{id}/{name}/{end}"), event)?;
        }
        if definition.runs_once && !is_quiet && fault.is_none() {
            return Ok(());
        }
        (complaint, spent) = (fault, started.elapsed());
    }
}
