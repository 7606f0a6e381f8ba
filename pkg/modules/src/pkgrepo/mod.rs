//! Package repositories: apt's sources, in both formats, and dnf's repo files.

mod absent;
mod apt_entry;
mod apt_files;
mod keys;
mod managed;
mod ppa;
mod yum_files;

use std::path::PathBuf;

use zester_host::files::Attributes;
use zester_host::packages::Kind;
use zester_state::prelude::*;

use zester_kit::edit::{Edit, TextFile};

pub const FAMILY: Family = Family {
    states: &[state::<absent::Absent>("pkgrepo.absent"), state::<managed::Managed>("pkgrepo.managed")],
    functions: &[GET_REPO, LIST_REPOS],
    ..Family::EMPTY
};

/// What a repository needs done to one file.
pub enum FileChange {
    Write { edit: Edit, is_new: bool },
    Remove(PathBuf),
}

impl FileChange {
    /// A file that is left with nothing in it goes.
    fn of(file: &TextFile, text: &str) -> Result<Option<Self>> {
        Ok(file.edit(text)?.map(|edit| match text.trim() {
            "" => Self::Remove(edit.path),
            _ => Self::Write { edit, is_new: file.stat.is_none() },
        }))
    }

    fn effect(&self) -> Effect {
        match self {
            Self::Write { edit, .. } => Effect::Entry(edit.path.clone()),
            Self::Remove(path) => Effect::Removal(path.clone()),
        }
    }

    fn make(&self, host: Writer) -> Result<()> {
        match self {
            Self::Write { edit, is_new: false } => edit.write(host, Attributes::default()),
            Self::Write { edit, is_new: true } => {
                host.make_parents(&edit.path, mode(0o755))?;
                edit.write(host, mode(0o644))
            }
            Self::Remove(path) => Ok(host.remove(path).map(drop)?),
        }
    }
}

/// apt reads keys as an unprivileged user, whatever our umask is.
fn mode(mode: u32) -> Attributes {
    Attributes { mode: Some(mode), ..Attributes::default() }
}

fn uses_apt(cx: &Context) -> Result<bool> {
    Ok(cx.host.package_manager()?.kind() == Kind::Apt)
}

/// The files in a folder that have one of these endings.
fn files_in(cx: &Context, folder: &str, endings: &[&str]) -> Result<Vec<PathBuf>> {
    let names = if cx.host.stat(folder)?.is_some() { cx.host.list(folder)? } else { Vec::new() };
    let paths = names.into_iter().map(|name| PathBuf::from(folder).join(name));
    Ok(paths
        .filter(|path| endings.iter().any(|ending| path.extension() == Some(ending.as_ref())) && path.is_file())
        .collect())
}

/// Every repository: by URI on apt, and by id on dnf.
#[function("pkg.list_repos", lenient)]
fn list_repos(cx: &Context) -> Result<Dict> {
    if !uses_apt(cx)? {
        return Ok(yum_files::read_all(cx)?.iter().flat_map(yum_files::RepoFile::described).collect());
    }
    let mut by_uri = std::collections::BTreeMap::<String, Vec<Dict>>::new();
    for file in apt_files::read_all(cx, None)? {
        for entry in file.entries() {
            by_uri.entry(entry.uri.clone()).or_default().push(entry.describe(file.path()));
        }
    }
    Ok(by_uri.into_iter().collect())
}

/// One repository, named as in `pkgrepo.managed`, or an empty mapping.
#[function("pkg.get_repo", lenient)]
fn get_repo(
    cx: &Context,
    /// apt: the whole line. dnf: the repository's id.
    repo: String,
) -> Result<Value> {
    if !uses_apt(cx)? {
        return Ok(list_repos(cx)?.get(&repo).unwrap_or_else(|| Dict::new().into()));
    }
    let (wanted, files) = (ppa::entry_named(&repo)?, apt_files::read_all(cx, None)?);
    let found =
        files.iter().find_map(|file| Some(file.entries().find(|it| it.overlaps(&wanted))?.describe(file.path())));
    Ok(found.unwrap_or_default().into())
}
