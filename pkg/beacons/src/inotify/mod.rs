//! `inotify`: changes to files and folders, as the kernel reports them.

mod rule;
mod watches;

use std::collections::HashSet;
use std::time::Duration;

use rule::Rule;
use rustix::fs::inotify::ReadFlags;
use watches::{Change, Watches};
use zester_jobs::state_run::{self, Lookout};
use zester_state::prelude::*;

use crate::{Beacon, Definition};

struct Inotify {
    rules: Vec<Rule>,
    /// Of equal events between two looks, only the first is told.
    coalesces: bool,
    /// Nothing asks for events to be gathered, so each is told as it comes.
    is_prompt: bool,
    is_quiet_in_runs: bool,
    watches: Option<Watches>,
    /// What happened before a run began.
    untold: Vec<Change>,
}

pub fn beacon(definition: &Definition) -> Result<Box<dyn Beacon>> {
    let files = definition.require::<Dict>("files")?;
    let coalesces = definition.take("coalesce")?.unwrap_or(false);
    Ok(Box::new(Inotify {
        rules: files.iter().map(|(path, options)| Rule::parse(&path, &options)).collect::<Result<_>>()?,
        coalesces,
        is_prompt: !coalesces && !definition.has_interval,
        is_quiet_in_runs: definition.is_quiet_in_runs,
        watches: None,
        untold: Vec::new(),
    }))
}

/// As pyinotify spells it: `IN_CREATE|IN_ISDIR`.
fn name_of(change: ReadFlags) -> String {
    change.iter_names().map(|(name, _)| format!("IN_{name}")).collect::<Vec<_>>().join("|")
}

impl Beacon for Inotify {
    fn start(&mut self, cx: &Scope) -> Result<()> {
        let mut watches = Watches::new(std::mem::take(&mut self.rules))?;
        if self.is_quiet_in_runs {
            let state_dir = &cx.settings.state_dir;
            watches.follow_runs(&state_run::path(state_dir), Lookout::new(state_dir)?)?;
        }
        self.watches.insert(watches).add_missing(cx);
        Ok(())
    }

    fn wait(&mut self, longest: Duration) {
        match &self.watches {
            Some(watches) if self.is_prompt => watches.wait(longest),
            _ => std::thread::sleep(longest),
        }
    }

    fn keep_quiet(&mut self, cx: &Scope) -> Result<()> {
        self.watches.iter_mut().try_for_each(|watches| watches.read(cx, &mut self.untold))
    }

    fn look(&mut self, cx: &Scope) -> Result<Vec<Dict>> {
        self.keep_quiet(cx)?;
        let mut seen = HashSet::new();
        let changes = self.untold.drain(..).filter(|change| !self.coalesces || seen.insert(change.clone()));
        let event =
            |Change { watched, path, kind }| dict! { "tag" => watched, "path" => path, "change" => name_of(kind) };
        Ok(changes.map(event).collect())
    }
}
