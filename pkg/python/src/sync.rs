//! Bringing a minion's copy of the tree's Python up to date. Without a master the tree is read where it is.

use std::collections::BTreeMap;

use zester_config::PythonSettings;
use zester_fileserver::FileSource;
use zester_state::{Context, Result};

use crate::session::Session;
use crate::{Kind, folders, reload};

#[derive(Default)]
pub struct Synced {
    /// As Salt names them: `modules.inventory`.
    pub copied: Vec<String>,
    pub has_changed: bool,
}

/// Of two environments with one file, the later wins.
pub fn sync(cx: &Context, kind: Kind, environments: &[String], settings: &PythonSettings) -> Result<Synced> {
    let synced = copy(cx, kind, environments, settings, true)?;
    if synced.has_changed {
        reload(cx);
    }
    Ok(synced)
}

/// Has a job without a master fetch its git remotes, whose Python it has so far read as of the last fetch.
pub(crate) fn fetch_from_git(cx: &Context, session: &Session) -> Result<()> {
    let sources = &cx.settings.sources;
    if cx.sources.master.is_some() || sources.gitfs.is_empty() || sources.is_of_master || session.has_fetched.get() {
        return Ok(());
    }
    let folders = || Kind::ALL.map(|kind| session.files(cx, kind).folders.clone());
    let (before, grains) = (folders(), session.files(cx, Kind::Grains));
    cx.state_tree().environments()?;
    session.has_fetched.set(true);
    session.forget_files();
    if folders() != before {
        reload(cx);
        session.has_stale_grains.set(session.files(cx, Kind::Grains).modules != grains.modules);
    }
    Ok(())
}

/// Gets a job without a master the newest Python of its git remotes. Says whether that changes its custom grains.
pub fn use_newest(cx: &Context) -> Result<bool> {
    let session = Session::of(cx);
    fetch_from_git(cx, &session).map(|()| session.has_stale_grains.take())
}

/// For the master's own use. Its roots for `base` are read where they are, and come before these copies.
pub fn sync_on_master(cx: &Context, kind: Kind, environments: &[String], settings: &PythonSettings) -> Result<Synced> {
    copy_from(cx.files(), cx, kind, environments, settings, true)
}

/// Has a job without a master read these environments too. Says whether that changes its custom grains.
pub fn use_environments(cx: &Context, environments: &[String]) -> bool {
    let session = Session::of(cx);
    let is_new = |name: &String| name != "base" && !session.environments.borrow().contains(name);
    if cx.sources.master.is_some() || !environments.iter().any(is_new) {
        return false;
    }
    let grains = session.files(cx, Kind::Grains);
    session.environments.borrow_mut().splice(..0, environments.iter().rev().cloned());
    reload(cx);
    session.files(cx, Kind::Grains).modules != grains.modules
}

/// A job's one try for a name that it does not know. It replaces nothing, since the copies may be another
/// environment's. Says whether it brought anything.
pub(crate) fn fetch_missing(cx: &Context, session: &Session) -> bool {
    if !cx.settings.python.autoload || session.has_synced.replace(true) {
        return false;
    }
    let environments = [cx.saltenv().to_string()];
    let mut has_changed = false;
    // New grains would change what the job has already rendered with.
    for kind in Kind::ON_MINIONS.into_iter().filter(|kind| *kind != Kind::Grains) {
        match copy(cx, kind, &environments, &cx.settings.python, false) {
            Ok(synced) => has_changed |= synced.has_changed,
            Err(error) => cx.warn(format!("cannot sync salt://_{}: {error}", kind.name())),
        }
    }
    if has_changed {
        reload(cx);
    }
    has_changed
}

fn copy(cx: &Context, kind: Kind, environments: &[String], settings: &PythonSettings, replace: bool) -> Result<Synced> {
    let Some(master) = &cx.sources.master else { return Ok(Synced::default()) };
    copy_from(&**master, cx, kind, environments, settings, replace)
}

fn copy_from(
    source: &dyn FileSource,
    cx: &Context,
    kind: Kind,
    environments: &[String],
    settings: &PythonSettings,
    replace: bool,
) -> Result<Synced> {
    let (prefix, folder) = (format!("_{}/", kind.name()), folders::synced(cx, kind));
    let module_of = |path: &str| path.trim_end_matches(".py").replace('/', ".");
    let mut files = BTreeMap::new();
    for saltenv in environments {
        for path in &source.listing(saltenv)?.files {
            let Some(name) = path.strip_prefix(&prefix).filter(|name| name.ends_with(".py")) else { continue };
            let package = name.split('/').next().unwrap_or(name);
            if settings.allows(kind.name(), &module_of(package)) && (replace || !folder.join(name).exists()) {
                files.extend(source.read(path, saltenv)?.map(|content| (name.to_owned(), content)));
            }
        }
    }
    let done = cx.host.mirror(&folder, &files, replace && settings.clean)?;
    Ok(Synced {
        has_changed: done.removed > 0 || !done.copied.is_empty(),
        copied: done.copied.iter().map(|name| format!("{}.{}", kind.name(), module_of(name))).collect(),
    })
}
