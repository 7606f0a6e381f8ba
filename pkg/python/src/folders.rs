//! Where a job's Python files are.

use std::path::{Path, PathBuf};

use zester_state::{Callable, Context};

/// A folder such as `_modules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Modules,
    States,
    Grains,
    Utils,
    Renderers,
    Beacons,
    Pillar,
    Tops,
    Runners,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Modules,
        Self::States,
        Self::Grains,
        Self::Utils,
        Self::Renderers,
        Self::Beacons,
        Self::Pillar,
        Self::Tops,
        Self::Runners,
    ];
    /// The others stay on the master.
    pub const ON_MINIONS: [Self; 6] =
        [Self::Modules, Self::States, Self::Grains, Self::Utils, Self::Renderers, Self::Beacons];

    /// Without the underscore.
    pub fn name(self) -> &'static str {
        match self {
            Self::Modules => "modules",
            Self::States => "states",
            Self::Grains => "grains",
            Self::Utils => "utils",
            Self::Renderers => "renderers",
            Self::Beacons => "beacons",
            Self::Pillar => "pillar",
            Self::Tops => "tops",
            Self::Runners => "runners",
        }
    }
}

impl From<Callable> for Kind {
    fn from(callable: Callable) -> Self {
        match callable {
            Callable::Function => Self::Modules,
            Callable::State => Self::States,
            Callable::Renderer => Self::Renderers,
        }
    }
}

/// The Python of one kind.
#[derive(Default)]
pub struct Files {
    pub folders: Vec<PathBuf>,
    /// Each module's name and file. Of two with one name, only the first folder's is here.
    pub modules: Vec<(String, PathBuf)>,
}

/// Where a minion keeps what it has synced.
pub fn synced(cx: &Context, kind: Kind) -> PathBuf {
    let settings = &cx.settings;
    settings.python.extension_modules.clone().unwrap_or_else(|| settings.cache_dir.join("extmods")).join(kind.name())
}

impl Files {
    /// Without a master, the roots of `environments` are read where they are.
    pub fn find(cx: &Context, kind: Kind, environments: &[String]) -> Self {
        let settings = &cx.settings.python;
        let mut files = Self::default();
        settings.folders(kind.name()).into_iter().for_each(|folder| files.add(cx, folder, |_| true));
        if cx.sources.master.is_none() {
            let name = format!("_{}", kind.name());
            for folder in environments.iter().flat_map(|saltenv| cx.state_tree().local_folders(&name, saltenv)) {
                files.add(cx, folder, |module| settings.allows(kind.name(), module));
            }
        }
        if cx.sources.master.is_some() || settings.extension_modules.is_some() {
            files.add(cx, synced(cx, kind), |_| true);
        }
        files
    }

    pub fn file_of(&self, module: &str) -> Option<&Path> {
        self.modules.iter().find(|(name, _)| name == module).map(|(_, path)| path.as_path())
    }

    fn add(&mut self, cx: &Context, folder: PathBuf, is_allowed: impl Fn(&str) -> bool) {
        if self.folders.contains(&folder) || !folder.is_dir() {
            return;
        }
        let mut names = cx.host.list(&folder).map_err(|error| cx.warn(error.to_string())).unwrap_or_default();
        names.sort();
        for name in names.iter().filter_map(|name| name.to_str()).filter(|name| !name.starts_with(['_', '.'])) {
            let (module, path) = match name.strip_suffix(".py") {
                Some(module) => (module, folder.join(name)),
                None => (name, folder.join(name).join("__init__.py")),
            };
            if path.is_file() && is_allowed(module) && self.file_of(module).is_none() {
                self.modules.push((module.to_owned(), path));
            }
        }
        self.folders.push(folder);
    }
}
