//! Where a program keeps its own files.

use std::path::{Path, PathBuf};

use crate::Role;
use crate::files::{OUR_DIR, SALT_DIR};
use crate::reader::Reader;

pub(crate) struct Paths {
    pub root: PathBuf,
    pub pki: PathBuf,
    pub cache: PathBuf,
    pub sockets: PathBuf,
    /// What must outlive a cleared cache. The folder is shared by both roles.
    pub state: PathBuf,
}

impl Paths {
    /// `own` is the folder of a user other than root, which holds all that the settings do not place.
    pub fn read(reader: &mut Reader, role: Role, own: Option<PathBuf>) -> Self {
        let root: PathBuf = reader.get("root_dir", "/");
        let own = own.filter(|_| root == Path::new("/"));
        let place = |system: &str, below: &str| own.as_ref().map_or_else(|| system.into(), |own| own.join(below));
        let keys = match reader.files.is_salts() {
            true => Path::new(SALT_DIR).join("pki"),
            false => place(&format!("{OUR_DIR}/pki"), "pki"),
        };
        let mut path = |name: &str, default: PathBuf| {
            let path = below(&root, &reader.get::<PathBuf>(name, default));
            reader.raw().insert(name, &path);
            path
        };
        Self {
            pki: path("pki_dir", keys.join(role.name())),
            cache: path("cachedir", place("/var/cache/zester", "cache").join(role.name())),
            sockets: path("sock_dir", place("/run/zester", "run").join(role.name())),
            state: path("state_dir", own.clone().unwrap_or_else(|| "/var/lib/zester".into())),
            root,
        }
    }
}

/// `None` for root.
pub(crate) fn user_state_dir() -> Option<PathBuf> {
    if nix::unistd::geteuid().is_root() {
        return None;
    }
    let from = |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(from("XDG_STATE_HOME").or_else(|| Some(from("HOME")?.join(".local/state")))?.join("zester"))
}

/// `path` under `root`, unless it is there already.
pub(crate) fn below(root: &Path, path: &Path) -> PathBuf {
    if path.starts_with(root) { path.into() } else { root.join(path.strip_prefix("/").unwrap_or(path)) }
}
