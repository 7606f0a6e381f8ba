//! Paths as states and functions are given them.

use std::path::{Component, Path, PathBuf};

use zester_host::process::{environment, own_uid};
use zester_pattern::glob;
use zester_state::prelude::*;

use super::work::Work;

/// Replaces a leading `~` or `~user` with that home.
pub fn expand_home(cx: &Context, given: &str) -> Result<PathBuf> {
    let Some(rest) = given.strip_prefix('~') else { return Ok(given.into()) };
    let (user, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = match (user, environment::variable("HOME")) {
        ("", Some(home)) => Some(home),
        ("", None) => cx.host.user_with_uid(own_uid())?.map(|user| user.home),
        _ => cx.host.user_named(user)?.map(|user| user.home),
    };
    Ok(home.map_or_else(|| given.into(), |home| format!("{home}{below}").into()))
}

/// Without a final slash, which would make the system follow a link.
pub fn absolute(cx: &Context, given: &str) -> Result<PathBuf> {
    let path = expand_home(cx, given)?;
    if !path.is_absolute() {
        fail!("Specified file {given} is not an absolute path");
    }
    Ok(if given.ends_with(['/', '.']) { path.components().collect() } else { path })
}

/// With `.` and `..` worked out from the text alone.
pub fn normalised(path: &Path) -> PathBuf {
    let mut parts = PathBuf::new();
    for part in path.components() {
        match (part, parts.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn is_directory(cx: &Context, path: &Path) -> Result<bool> {
    Ok(cx.host.stat(path)?.is_some_and(|found| found.is_dir()))
}

/// The paths that exist and match. A wildcard matches no leading dot.
pub fn expand_glob(cx: &Context, pattern: &Path) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    for part in pattern.iter().map(|part| part.to_string_lossy()) {
        let is_match = |name: &str| glob::matches(&part, name) && (part.starts_with('.') || !name.starts_with('.'));
        let below = |folder: &PathBuf| match glob::has_wildcard(&part) {
            false => vec![folder.join(&*part)],
            true => {
                let names = cx.host.list(Path::new(".").join(folder)).unwrap_or_default().into_iter();
                names.filter(|name| is_match(&name.to_string_lossy())).map(|name| folder.join(name)).collect()
            }
        };
        paths = paths.iter().flat_map(below).filter(|path| path.symlink_metadata().is_ok()).collect();
    }
    paths
}

/// The outcome for a state that needs a missing path: `error`, unless an earlier state of a preview may create it.
pub fn lacking(cx: &Context, path: &Path, error: impl std::fmt::Display) -> Result<Check<Work>> {
    if !cx.forecast().may_create(path) {
        return Err(Error::new(error));
    }
    let comment = format!("{} does not exist yet. An earlier state may create it.", path.display());
    let own = cx.frame().and_then(|frame| frame.step.name.as_str().map(|name| Effect::Tree(name.into())));
    Ok(Check::differs(Work::default(), comment, dict! { "awaiting" => path }).foreseeing(own))
}
