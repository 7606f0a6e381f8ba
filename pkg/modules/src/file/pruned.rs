//! Removing empty directories.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zester_host::files::Time;
use zester_kit::files::path;
use zester_kit::files::work::{Action, Work};
use zester_state::prelude::*;

const DAY: i64 = 24 * 60 * 60;

/// Each directory after those below it.
#[derive(Default)]
pub struct Pruning {
    pub empty: Vec<PathBuf>,
    pub occupied: Vec<PathBuf>,
}

impl Pruning {
    pub fn of(cx: &Context, top: &Path, recurse: bool, older_than: Option<u32>) -> Result<Self> {
        let (mut pruning, mut holding) = (Self::default(), HashSet::new());
        let below = if recurse { cx.host.walk(top)? } else { Vec::new() };
        holding.extend((!recurse && !cx.host.list(top)?.is_empty()).then(|| top.to_owned()));
        for (path, found) in below.into_iter().rev().chain(cx.host.lstat(top)?.map(|found| (top.to_owned(), found))) {
            let is_meant = found.is_dir()
                && older_than.is_none_or(|days| days == 0 || found.modified.0 < Time::now().0 - i64::from(days) * DAY);
            let goes = is_meant && !holding.contains(&path);
            holding.extend((!goes).then(|| path::parent(&path).to_owned()));
            if goes { &mut pruning.empty } else { &mut pruning.occupied }.extend(is_meant.then_some(path));
        }
        Ok(pruning)
    }

    pub fn work(&self) -> Work {
        let mut work = Work::default();
        work.actions.extend(self.empty.iter().cloned().map(Action::Remove));
        work
    }

    /// In Salt's shape.
    pub fn errors(&self) -> Vec<Value> {
        self.occupied
            .iter()
            .map(|path| vec![Value::from(path), format!("Directory not empty: '{}'", path.display()).into()].into())
            .collect()
    }
}

/// Removes a directory if it is empty.
#[derive(Params)]
pub struct Pruned {
    /// The absolute path.
    name: String,
    /// First remove the empty directories below it.
    #[param(default)]
    recurse: bool,
    /// Remove those that are empty, and leave the others without failing. It implies `recurse`.
    #[param(default)]
    ignore_errors: bool,
    /// Take only those that were last modified more than this many days ago.
    older_than: Option<u32>,
}

impl State for Pruned {
    type Change = Work;

    fn check(&self, cx: &Context) -> Result<Check<Work>> {
        let top = path::absolute(cx, &self.name)?;
        let (name, recurse) = (top.display(), self.recurse || self.ignore_errors);
        if !cx.host.lstat(&top)?.is_some_and(|found| found.is_dir()) {
            return Ok(Check::holds(format!("Directory {name} is not present")));
        }
        let mut pruning = Pruning::of(cx, &top, recurse, self.older_than)?;
        let (mut work, fails) = (pruning.work(), !self.ignore_errors && !pruning.occupied.is_empty());
        if !cx.differs("empty directories", pruning.empty.len(), 0) && !fails {
            return Ok(Check::holds(format!("Directory {name} has nothing to prune")));
        }
        work.failure = fails.then(|| format!("Failed to remove directory {name}"));
        let unmet = || dict! { "deleted" => List::new(), "errors" => pruning.errors() };
        work.foresee_failure(cx).map_err(|error| error.with_changes(unmet()))?;
        work.changes.extend(fails.then(|| ("errors".into(), pruning.errors().into())));
        pruning.empty.sort();
        work.changes.insert("deleted", if recurse { Value::from(pruning.empty) } else { (&top).into() });
        let done = if recurse {
            format!("Recursively removed empty directories under {name}")
        } else {
            format!("Removed directory {name}")
        };
        Ok(work.proposed(format!("Directory {name} is set for removal"), done))
    }

    fn apply(&self, work: Work, _: &Context, host: Writer) -> Result<Report> {
        work.perform(host)
    }
}
