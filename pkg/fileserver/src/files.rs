//! The backends as one source.

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use zester_config::{FileBackend, HiddenFiles, Roots, SourceSettings};

use crate::git::{Gitfs, Remotes, Wait};
use crate::layer::normalised;
use crate::{Error, FileSource, Layer, Listing, Result, lock, roots};

enum Backend {
    Roots(Roots),
    Git(Gitfs),
    /// One environment.
    Layers(String, Vec<Arc<Layer>>),
    Unsupported(String),
}

/// The first backend that has a path wins, and within one the first folder or remote.
///
/// It keeps its listings and the commits that it first saw, so make a new one to see what has changed since.
pub struct Files {
    backends: Vec<Backend>,
    hidden: HiddenFiles,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
}

/// A file, and the backend that has it.
pub struct Found {
    pub path: PathBuf,
    pub is_of_git: bool,
}

impl Files {
    /// What `fileserver_backend` lists.
    pub fn open(file_roots: &Roots, settings: &Arc<SourceSettings>) -> Self {
        Self::with_remotes(file_roots, &Remotes::new(settings.clone(), Wait::ForFirstFetch))
    }

    /// The same, with the commits that `remotes` has seen.
    pub fn with_remotes(file_roots: &Roots, remotes: &Arc<Remotes>) -> Self {
        let backend = |backend: &FileBackend| match backend {
            FileBackend::Roots => Backend::Roots(file_roots.clone()),
            FileBackend::Git => Backend::Git(Gitfs(remotes.clone())),
            FileBackend::Unsupported(name) => Backend::Unsupported(name.clone()),
        };
        let settings = remotes.settings();
        Self { hidden: settings.hidden.clone(), ..Self::of(settings.backends.iter().map(backend).collect()) }
    }

    pub fn of_roots(roots: Roots) -> Self {
        Self::of(vec![Backend::Roots(roots)])
    }

    pub fn of_layers(saltenv: &str, layers: Vec<Arc<Layer>>) -> Self {
        Self::of(vec![Backend::Layers(saltenv.to_owned(), layers)])
    }

    fn of(backends: Vec<Backend>) -> Self {
        Self { backends, hidden: HiddenFiles::default(), listings: Mutex::default() }
    }

    /// The layers in order. Each is opened when it is reached, and only if it could hold `name`.
    fn layers<'a>(&'a self, saltenv: &'a str, name: Option<&'a str>) -> impl Iterator<Item = Result<Arc<Layer>>> + 'a {
        self.backends.iter().flat_map(move |backend| -> Box<dyn Iterator<Item = _>> {
            match backend {
                Backend::Roots(roots) => Box::new(roots::layers(roots, saltenv).into_iter().map(Ok)),
                Backend::Git(gitfs) => Box::new(gitfs.layers(saltenv, name)),
                Backend::Layers(own, layers) => {
                    Box::new(layers.iter().filter(move |_| own == saltenv).cloned().map(Ok))
                }
                Backend::Unsupported(name) => Box::new([Err(Error::Unsupported(name.clone()))].into_iter()),
            }
        })
    }

    pub fn find(&self, path: &str, saltenv: &str) -> Result<Option<Found>> {
        let Some(name) = normalised(path) else { return Ok(None) };
        for layer in self.layers(saltenv, Some(&name)) {
            let layer = layer?;
            if let Some(path) = layer.file(&name, &self.hidden)? {
                return Ok(Some(Found { path, is_of_git: layer.is_of_git() }));
            }
        }
        Ok(None)
    }
}

impl Found {
    /// The original's permission bits. Git knows only whether a file can be run.
    pub fn mode(&self) -> Result<u32> {
        let info = self.path.metadata().map_err(|source| Error::Read { path: self.path.clone(), source })?;
        Ok(match (self.is_of_git, info.permissions().mode()) {
            (false, mode) => mode & 0o7777,
            (true, mode) if mode & 0o100 == 0 => 0o644,
            (true, _) => 0o755,
        })
    }
}

impl FileSource for Files {
    fn environments(&self) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for backend in &self.backends {
            let names = match backend {
                Backend::Roots(roots) => roots.iter().map(|(name, _)| name.clone()).collect(),
                Backend::Git(gitfs) => gitfs.environments()?,
                Backend::Layers(name, _) => vec![name.clone()],
                Backend::Unsupported(name) => return Err(Error::Unsupported(name.clone())),
            };
            let new: Vec<_> = names.into_iter().filter(|name| !all.contains(name)).collect();
            all.extend(new);
        }
        Ok(all)
    }

    fn listing(&self, saltenv: &str) -> Result<Arc<Listing>> {
        if let Some(listing) = lock(&self.listings).get(saltenv) {
            return Ok(listing.clone());
        }
        let parts = self.layers(saltenv, None).map(|layer| layer?.listing(&self.hidden)).collect::<Result<Vec<_>>>()?;
        Ok(lock(&self.listings).entry(saltenv.to_owned()).or_insert(Listing::merged(&parts)).clone())
    }

    fn fetch(&self, path: &str, saltenv: &str) -> Result<Option<PathBuf>> {
        Ok(self.find(path, saltenv)?.map(|found| found.path))
    }

    fn mode(&self, path: &str, saltenv: &str) -> Result<Option<u32>> {
        self.find(path, saltenv)?.map(|found| found.mode()).transpose()
    }

    fn local_folders(&self, name: &str, saltenv: &str) -> Vec<PathBuf> {
        let layers = self.backends.iter().flat_map(|backend| match backend {
            Backend::Roots(roots) => roots::layers(roots, saltenv),
            Backend::Git(gitfs) => gitfs.layers_at_hand(saltenv, name),
            Backend::Layers(..) | Backend::Unsupported(_) => Vec::new(),
        });
        layers.filter_map(|layer| layer.folder(name)).collect()
    }
}
