//! Package repositories: apt's sources, in both formats, and the repo files of dnf and zypper.

mod absent;
mod apt_entry;
mod apt_files;
mod functions;
mod key_functions;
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
    functions: &[
        functions::DEL_REPO,
        functions::GET_REPO,
        functions::LIST_REPOS,
        functions::MOD_REPO,
        key_functions::ADD_REPO_KEY,
        key_functions::DEL_REPO_KEY,
        key_functions::GET_REPO_KEYS,
    ],
    rehearsed: Rehearsed::Yes,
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

fn uses_zypper(cx: &Context) -> Result<bool> {
    Ok(cx.host.package_manager()?.kind() == Kind::Zypper)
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
