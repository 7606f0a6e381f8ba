//! The settings for a tree's own Python.

use std::path::PathBuf;
use std::time::Duration;

use zester_value::{Dict, Value};

use crate::Setting;
use crate::reader::Reader;

/// What `import salt` gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SaltLibrary {
    /// Salt's own if the interpreter has it, and else the shim.
    #[default]
    Auto,
    Shim,
    Installed,
}

impl Setting for SaltLibrary {
    const WANTED: &'static str = "auto, shim or installed";

    fn parse(value: &Value) -> Option<Self> {
        match value.as_str()? {
            "auto" => Some(Self::Auto),
            "shim" => Some(Self::Shim),
            "installed" => Some(Self::Installed),
            _ => None,
        }
    }
}

/// Each kind of file, with the setting that names further folders of it.
const FOLDER_SETTINGS: [(&str, &str); 9] = [
    ("modules", "module_dirs"),
    ("states", "states_dirs"),
    ("grains", "grains_dirs"),
    ("utils", "utils_dirs"),
    ("renderers", "render_dirs"),
    ("beacons", "beacons_dirs"),
    ("pillar", "pillar_dirs"),
    ("tops", "top_dirs"),
    ("runners", "runner_dirs"),
];

const OF_THE_ENGINE: &str =
    "beacon beacons config cp environ event grains mine module pillar saltutil schedule state sys";

#[derive(Clone, Default)]
pub struct PythonSettings {
    pub interpreter: Option<String>,
    pub salt: SaltLibrary,
    /// For one call, with all that it calls.
    pub timeout: Option<Duration>,
    /// Where a minion keeps what it syncs, if not in its cache.
    pub extension_modules: Option<PathBuf>,
    /// Whether a highstate syncs.
    pub autoload: bool,
    /// Whether a sync removes what the tree no longer has.
    pub clean: bool,
    /// Salt's own modules that may fill what zester lacks.
    pub salt_modules: Vec<String>,
    folders: Vec<(&'static str, PathBuf)>,
    whitelist: Dict,
    blacklist: Dict,
}

impl PythonSettings {
    pub(crate) fn read(reader: &mut Reader) -> Self {
        let mut folders = Vec::new();
        for (kind, name) in FOLDER_SETTINGS {
            folders.extend(reader.given::<Vec<String>>(name).into_iter().flatten().map(|folder| (kind, folder.into())));
        }
        let salt_modules: Vec<String> = reader.given("salt_modules").unwrap_or_default();
        if let Some(module) = salt_modules.iter().find(|module| OF_THE_ENGINE.split(' ').any(|it| it == *module)) {
            reader.refuse(
                "salt_modules",
                format!("cannot name {module}, which would act on Salt's engine and not on zester's"),
            );
        }
        Self {
            salt_modules,
            interpreter: reader.given("python"),
            salt: reader.given("python_salt").unwrap_or_default(),
            timeout: reader.given("python_timeout").filter(|timeout: &Duration| !timeout.is_zero()),
            extension_modules: reader.given("extension_modules"),
            autoload: reader.given("autoload_dynamic_modules").unwrap_or(true),
            clean: reader.given("clean_dynamic_modules").unwrap_or(true),
            whitelist: reader.given("extmod_whitelist").unwrap_or_default(),
            blacklist: reader.given("extmod_blacklist").unwrap_or_default(),
            folders,
        }
    }

    /// The folders that the settings add for a kind. As in Salt, one of `module_dirs` may have a folder for each kind.
    pub fn folders(&self, kind: &str) -> Vec<PathBuf> {
        let of = |wanted| self.folders.iter().filter(move |(kind, _)| *kind == wanted).map(|(_, folder)| folder);
        let below = of("modules").flat_map(|folder| [folder.join(kind), folder.join(format!("_{kind}"))]);
        below.chain(of(kind).cloned()).collect()
    }

    /// With these lists in place of `extmod_whitelist` and `extmod_blacklist`.
    pub fn limited_to(&self, whitelist: Option<Dict>, blacklist: Option<Dict>) -> Self {
        Self {
            whitelist: whitelist.unwrap_or_else(|| self.whitelist.clone()),
            blacklist: blacklist.unwrap_or_else(|| self.blacklist.clone()),
            ..self.clone()
        }
    }

    /// Whether a tree's module of this kind may be used.
    pub fn allows(&self, kind: &str, module: &str) -> bool {
        let lists = |list: &Dict| {
            list.get(kind).map(|names| Vec::<String>::parse(&names).unwrap_or_default().iter().any(|it| it == module))
        };
        lists(&self.whitelist) != Some(false) && lists(&self.blacklist) != Some(true)
    }
}
