//! Removing what no state manages from a directory, and the patterns that spare or select paths.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use zester_pattern::{Flags, Regex, glob};
use zester_plan::RequisiteKind::{Require, RequireAny, Watch, WatchAny};
use zester_state::prelude::*;

use super::recurse;
use zester_kit::files::path;

/// A glob, or after `E@` a regular expression.
pub enum Pattern {
    Glob(String),
    Regex(Box<Regex>),
}

impl FromArg for Pattern {
    fn expected() -> String {
        "a glob, or E@ and a regular expression".to_owned()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = String::from_arg(value)?;
        match text.strip_prefix("E@") {
            Some(pattern) => Regex::new(pattern, Flags::default()).ok().map(|regex| Self::Regex(regex.into())),
            None => Some(Self::Glob(text)),
        }
    }
}

pub fn matches_any(patterns: &[Pattern], relative: &str) -> Result<bool> {
    for pattern in patterns {
        let matches = match pattern {
            Pattern::Glob(pattern) => glob::matches(pattern, relative),
            Pattern::Regex(regex) => regex.search(relative)?.is_some(),
        };
        if matches {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What cleaning spares, beside the directories on the way to it.
#[derive(Default)]
pub struct Kept {
    pub paths: HashSet<PathBuf>,
    trees: HashSet<PathBuf>,
}

impl Kept {
    /// What the file states that the running one requires manage.
    pub fn by_requisites(cx: &Context, root: &Path) -> Result<Self> {
        let (mut kept, Some(frame)) = (Self::default(), cx.frame()) else { return Ok(Self::default()) };
        let required = [Require, RequireAny, Watch, WatchAny].into_iter().flat_map(|kind| frame.step.targets(kind));
        for step in required.filter_map(|at| frame.run.plan.steps.get(at)).filter(|step| &*step.module == "file") {
            let name = step.args.get("path").unwrap_or_else(|| step.name.clone());
            let path = path::normalised(&path::expand_home(cx, &name.to_string())?);
            if &*step.function == "recurse" {
                kept.paths.extend(recurse::managed_by(cx, step, &path)?);
            } else if path.starts_with(path::normalised(root)) {
                kept.trees.insert(path);
            }
        }
        Ok(kept)
    }

    /// The tops of what has to go from `root`.
    pub fn strays(&self, cx: &Context, root: &Path, excluded: &[Pattern]) -> Result<Vec<PathBuf>> {
        let entries = cx.host.walk(root)?;
        let (mut spared, plain_root) = (HashSet::new(), path::normalised(root));
        for (path, _) in &entries {
            let relative = path.strip_prefix(root)?;
            let plain = plain_root.join(relative);
            if self.paths.contains(&plain)
                || plain.ancestors().any(|above| self.trees.contains(above))
                || matches_any(excluded, &relative.to_string_lossy())?
            {
                spared.extend(path.ancestors());
            }
        }
        // The way to a kept path may lead through a link, or to something that is yet to be made.
        let ways: HashSet<_> = self.paths.iter().chain(&self.trees).flat_map(|kept| kept.ancestors()).collect();
        let stays = |path: &Path| path == root || spared.contains(path) || ways.contains(&*path::normalised(path));
        let paths = entries.iter().map(|(path, _)| path);
        Ok(paths.filter(|path| !stays(path) && stays(path::parent(path))).cloned().collect())
    }
}
