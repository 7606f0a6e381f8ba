//! The master's files, and its git remotes.

use std::sync::Arc;

use zester_config::{FileBackend, GitRemote, SourceSettings};
use zester_fileserver::git::{Repository, UPDATE_TAG, update_all};
use zester_fileserver::{FileSource, Files, Listing};
use zester_pattern::glob;
use zester_state::Function;
use zester_state::prelude::*;

use crate::Seat;
use crate::seat::{master, master_to_change};

pub const RUNNERS: &[Function] = &[
    CLEAR_CACHE,
    CLEAR_FILE_LIST_CACHE,
    CLEAR_LOCK,
    DIR_LIST,
    EMPTY_DIR_LIST,
    ENVS,
    FILE_LIST,
    LOCK,
    SYMLINK_LIST,
    UPDATE,
    UPDATE_GIT_PILLAR,
];

/// A list, or one text with commas.
fn names(words: Option<Vec<String>>) -> Vec<String> {
    words.iter().flatten().flat_map(|word| word.split(',')).map(|name| name.trim().to_owned()).collect()
}

#[derive(Params)]
struct Backends {
    /// Only these, or with a `-` before each name, all but these.
    backend: Option<Vec<String>>,
}

impl Backends {
    /// The master's settings, with these backends only.
    fn chosen(self, cx: &Context) -> Result<SourceSettings> {
        let (mut settings, names) = (SourceSettings::clone(&Seat::of(cx)?.settings.sources), names(self.backend));
        let named: Vec<_> = names.iter().map(|name| FileBackend::named(name.trim_start_matches('-'))).collect();
        if let Some(FileBackend::Unsupported(name)) = named.iter().find(|it| !settings.backends.contains(it)) {
            fail!("There is no backend '{name}': there are roots and gitfs.");
        }
        let leaves_out = names.iter().all(|name| name.starts_with('-'));
        settings.backends.retain(|backend| named.contains(backend) != leaves_out);
        if !settings.backends.contains(&FileBackend::Git) {
            settings.gitfs.clear();
        }
        Ok(settings)
    }
}

fn open(cx: &Context, settings: SourceSettings) -> Result<Files> {
    Ok(Files::open(&Seat::of(cx)?.settings.file_roots, &settings.into()))
}

fn repositories<'a>(settings: &SourceSettings, remotes: impl IntoIterator<Item = &'a GitRemote>) -> Vec<Repository> {
    remotes.into_iter().map(|remote| Repository::of(remote, &settings.git_dir)).collect()
}

/// The environments.
#[function("fileserver.envs")]
fn envs(
    cx: &Context,
    #[param(flatten)] backends: Backends,
    /// List them by backend.
    #[param(default)]
    sources: bool,
) -> Result<Value> {
    let settings = backends.chosen(cx)?;
    let of = |backends: Vec<FileBackend>| {
        let mut names = open(cx, SourceSettings { backends, ..settings.clone() })?.environments()?;
        names.sort();
        Ok::<_, Error>(Value::from(names))
    };
    if !sources {
        return of(settings.backends.clone());
    }
    let by_backend = settings.backends.iter().map(|backend| Ok((backend.name(), of(vec![backend.clone()])?)));
    by_backend.collect::<Result<Dict>>().map(Value::from)
}

#[derive(Params)]
struct Listed {
    #[param(default = "base")]
    saltenv: String,
    #[param(flatten)]
    backends: Backends,
}

impl Listed {
    fn listing(self, cx: &Context) -> Result<Arc<Listing>> {
        Ok(open(cx, self.backends.chosen(cx)?)?.listing(&self.saltenv)?)
    }
}

/// The files of an environment.
#[function("fileserver.file_list")]
fn file_list(cx: &Context, #[param(flatten)] listed: Listed) -> Result<Vec<String>> {
    Ok(listed.listing(cx)?.files.clone())
}

/// The folders of an environment.
#[function("fileserver.dir_list")]
fn dir_list(cx: &Context, #[param(flatten)] listed: Listed) -> Result<Vec<String>> {
    Ok(listed.listing(cx)?.dirs.clone())
}

/// The empty folders of an environment.
#[function("fileserver.empty_dir_list")]
fn empty_dir_list(cx: &Context, #[param(flatten)] listed: Listed) -> Result<Vec<String>> {
    Ok(listed.listing(cx)?.empty_dirs.clone())
}

/// The links of an environment, each with its target.
#[function("fileserver.symlink_list")]
fn symlink_list(cx: &Context, #[param(flatten)] listed: Listed) -> Result<Dict> {
    Ok(listed.listing(cx)?.links.iter().collect())
}

/// Fetches the gitfs remotes now. It tries all, and fails if one cannot be fetched.
#[function("fileserver.update")]
fn update(
    cx: &Scope,
    #[param(flatten)] backends: Backends,
    /// Only these, by `name` or URL.
    remotes: Option<Vec<String>>,
) -> Result<bool> {
    cx.writer()?;
    let (settings, names) = (backends.chosen(cx)?, names(remotes));
    if let Some(unknown) = names.iter().find(|name| !settings.gitfs.iter().any(|remote| remote.is_called(name))) {
        fail!("There is no gitfs remote '{}'.", zester_value::secret::Audience::Record.mask(unknown));
    }
    let chosen = settings.gitfs.iter().filter(|it| names.is_empty() || names.iter().any(|name| it.is_called(name)));
    let outcomes = update_all(&repositories(&settings, chosen));
    if settings.fires_events && !outcomes.is_empty() {
        let has_changed = outcomes.iter().flatten().any(|has_changed| *has_changed);
        master(cx)?.fire(UPDATE_TAG, dict! { "backend" => "gitfs", "changed" => has_changed })?;
    }
    let faults: Vec<_> = outcomes.iter().filter_map(|outcome| Some(outcome.as_ref().err()?.to_string())).collect();
    if faults.is_empty() { Ok(true) } else { Err(Error::new(faults.join("\n"))) }
}

/// Fetches the git pillar's remotes now. Each gives True if it has changed, None if not, and False if it failed.
#[function("git_pillar.update")]
fn update_git_pillar(
    cx: &Scope,
    branch: Option<String>,
    /// A URL or a `name`.
    repo: Option<String>,
) -> Result<Dict> {
    cx.writer()?;
    let settings = Seat::of(cx)?.settings.sources.clone();
    let is_wanted = |remote: &&GitRemote| {
        branch.iter().all(|branch| *branch == remote.branch) && repo.iter().all(|repo| remote.is_called(repo))
    };
    let chosen: Vec<_> = settings.git_pillar.iter().flatten().filter(is_wanted).collect();
    match (chosen.is_empty(), branch.is_some() || repo.is_some()) {
        (true, true) => fail!("Specified git branch/repo not found in ext_pillar config"),
        (true, false) => fail!("No git_pillar remotes are configured"),
        (false, _) => {}
    }
    let shown = |outcome: zester_fileserver::Result<bool>| match outcome {
        Ok(has_changed) => has_changed.then_some(true),
        Err(error) => {
            tracing::error!("{error}");
            cx.set_retcode(1);
            Some(false)
        }
    };
    let outcomes = update_all(&repositories(&settings, chosen.iter().copied())).into_iter().map(shown);
    Ok(chosen.iter().map(|remote| &remote.id).zip(outcomes).collect())
}

/// Drops what has been fetched of the gitfs remotes. Until they are fetched again, there is no last good fetch.
#[function("fileserver.clear_cache")]
fn clear_cache(cx: &Scope, #[param(flatten)] backends: Backends) -> Result<Value> {
    cx.writer()?;
    let settings = backends.chosen(cx)?;
    repositories(&settings, &settings.gitfs).iter().try_for_each(Repository::clear)?;
    Ok(match settings.gitfs.is_empty() {
        true => "No cache was cleared".into(),
        false => dict! { "cleared" => vec!["The gitfs fileserver cache was successfully cleared"] }.into(),
    })
}

/// Drops the lists of files that the master has in memory, and gives their environments by backend.
#[function("fileserver.clear_file_list_cache")]
fn clear_file_list_cache(
    cx: &Scope,
    saltenv: Option<Vec<String>>,
    #[param(flatten)] backends: Backends,
) -> Result<Dict> {
    let (settings, cleared) = (backends.chosen(cx)?, master_to_change(cx)?.forget_listings(names(saltenv))?);
    Ok(settings.backends.iter().filter(|_| !cleared.is_empty()).map(|it| (it.name(), cleared.clone())).collect())
}

#[derive(Params)]
struct Locking {
    #[param(flatten)]
    backends: Backends,
    /// A glob for the URLs.
    remote: Option<String>,
}

impl Locking {
    /// A line for each remote that this changes.
    fn set(self, cx: &Scope, is_held: bool) -> Result<Vec<String>> {
        cx.writer()?;
        let (settings, mut changed) = (self.backends.chosen(cx)?, Vec::new());
        let is_wanted = |it: &&GitRemote| self.remote.iter().all(|pattern| glob::matches(pattern, &it.origin.url));
        for repository in repositories(&settings, settings.gitfs.iter().filter(is_wanted)) {
            let line = format!(
                "{} update lock for gitfs remote '{}'",
                if is_held { "Set" } else { "Removed" },
                repository.name()
            );
            changed.extend(repository.set_held(is_held)?.then_some(line));
        }
        Ok(changed)
    }
}

/// Stops the fetches of gitfs remotes, so that they stay as they are.
#[function("fileserver.lock")]
fn lock(cx: &Scope, #[param(flatten)] locking: Locking) -> Result<Value> {
    let lines = locking.set(cx, true)?;
    Ok(if lines.is_empty() { "No locks were set".into() } else { dict! { "locked" => lines }.into() })
}

/// Lifts the locks of `fileserver.lock`. A fetch leaves none, even if it is killed.
#[function("fileserver.clear_lock")]
fn clear_lock(cx: &Scope, #[param(flatten)] locking: Locking) -> Result<Value> {
    let lines = locking.set(cx, false)?;
    Ok(if lines.is_empty() { "No locks were removed".into() } else { dict! { "cleared" => lines }.into() })
}
