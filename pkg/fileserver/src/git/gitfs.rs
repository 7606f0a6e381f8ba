//! Branches and tags as environments.

use std::collections::BTreeSet;
use std::sync::Arc;

use zester_config::{GitRemote, SaltenvOverride};
use zester_pattern::{Flags, Regex, glob};

use super::Remotes;
use super::refs::{Refs, is_hex};
use super::remotes::Seen;
use crate::{Layer, Result};

pub(crate) struct Gitfs(pub Arc<Remotes>);

impl Gitfs {
    /// Sorted.
    pub fn environments(&self) -> Result<Vec<String>> {
        let mut all = BTreeSet::new();
        for (remote, seen) in self.0.settings().gitfs.iter().zip(self.0.of_gitfs()) {
            all.extend(environments(remote, &*self.0.refs(seen)?));
        }
        Ok(all.into_iter().collect())
    }

    /// A remote is not read if its mountpoint rules `name` out.
    pub fn layers<'a>(&'a self, saltenv: &'a str, name: Option<&'a str>) -> impl Iterator<Item = Result<Arc<Layer>>> {
        self.candidates(saltenv, name).filter_map(move |(index, remote)| {
            let seen = self.0.of_gitfs().get(index)?;
            let is_listed = || Ok(self.environments()?.iter().any(|listed| listed == saltenv));
            self.0.refs(seen).and_then(|refs| layer(remote, seen, &refs, saltenv, is_listed)).transpose()
        })
    }

    /// Of the remotes that have been fetched.
    pub fn layers_at_hand(&self, saltenv: &str, name: &str) -> Vec<Arc<Layer>> {
        let at_hand = |(index, remote)| {
            let seen: &Seen = self.0.of_gitfs_at_hand().get(index)?;
            let layer = layer(remote, seen, &*seen.refs_at_hand()?, saltenv, || Ok(true));
            layer.inspect_err(|error| tracing::warn!("{error}")).ok()?
        };
        self.candidates(saltenv, Some(name)).filter_map(at_hand).collect()
    }

    fn candidates<'a>(
        &'a self,
        saltenv: &'a str,
        name: Option<&'a str>,
    ) -> impl Iterator<Item = (usize, &'a GitRemote)> {
        let is_below = |name: &str, mountpoint: &str| {
            let rest = name.strip_prefix(mountpoint);
            mountpoint.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.0.settings().gitfs.iter().enumerate().filter(move |(_, remote)| {
            name.is_none_or(|name| is_below(name, mountpoint(remote, saltenv))) && is_exposed(remote, saltenv)
        })
    }
}

fn own<'a>(remote: &'a GitRemote, saltenv: &str, field: fn(&SaltenvOverride) -> &Option<String>) -> Option<&'a str> {
    remote.saltenvs.iter().filter(|it| it.saltenv == saltenv).find_map(|it| field(it).as_deref())
}

fn mountpoint<'a>(remote: &'a GitRemote, saltenv: &str) -> &'a str {
    own(remote, saltenv, |it| &it.mountpoint).unwrap_or(&remote.mountpoint)
}

/// Each pattern is a name, a glob or a regular expression for the whole name.
fn is_exposed(remote: &GitRemote, saltenv: &str) -> bool {
    let matches = |pattern: &String| {
        let as_regex = || Regex::new(&format!(r"\A(?:{pattern})\Z"), Flags::default())?.search(saltenv);
        glob::matches(pattern, saltenv) || as_regex().is_ok_and(|found| found.is_some())
    };
    (remote.whitelist.is_empty() || remote.whitelist.iter().any(matches)) && !remote.blacklist.iter().any(matches)
}

/// Whether a branch or a tag is an environment under its own name: not if it is given another.
fn is_own_environment(remote: &GitRemote, name: &str) -> bool {
    let is_mapped = |it: &SaltenvOverride| own(remote, &it.saltenv, |it| &it.reference) == Some(name);
    !remote.disable_saltenv_mapping && name != remote.base && !remote.saltenvs.iter().any(is_mapped)
}

fn environments(remote: &GitRemote, refs: &Refs) -> Vec<String> {
    let names = || remote.ref_types.iter().flat_map(|kind| refs.names(*kind));
    let base = (is_hex(&remote.base) || names().any(|name| name == remote.base)).then_some("base");
    let mapped = remote.saltenvs.iter().filter(|it| it.reference.is_some()).map(|it| it.saltenv.as_str());
    let all = names().filter(|name| is_own_environment(remote, name)).chain(base).chain(mapped);
    all.filter(|saltenv| is_exposed(remote, saltenv)).map(str::to_owned).collect()
}

/// `is_listed` tells whether any remote has the environment.
fn layer(
    remote: &GitRemote,
    seen: &Seen,
    refs: &Refs,
    saltenv: &str,
    is_listed: impl Fn() -> Result<bool>,
) -> Result<Option<Arc<Layer>>> {
    let base = (saltenv == "base").then_some(remote.base.as_str());
    let name = match remote.all_saltenvs.as_deref().or(base).or_else(|| own(remote, saltenv, |it| &it.reference)) {
        Some(name) => name,
        None if remote.disable_saltenv_mapping => return Ok(None),
        None if is_own_environment(remote, saltenv) || is_hex(saltenv) || remote.fallback.is_some() => saltenv,
        None if is_listed()? => saltenv,
        None => return Ok(None),
    };
    let mut commit = seen.resolve(refs, name, &remote.ref_types)?;
    if let (None, Some(fallback)) = (&commit, &remote.fallback) {
        commit = seen.resolve(refs, fallback, &remote.ref_types)?;
    }
    let root = own(remote, saltenv, |it| &it.root).unwrap_or(&remote.root);
    commit.map(|commit| seen.layer([commit, root.to_owned(), mountpoint(remote, saltenv).to_owned()])).transpose()
}
