//! Which Python runs the worker.

use std::path::{Path, PathBuf};

use zester_host::process::which;
use zester_state::Context;

use crate::Fault;

/// On a host that ran Salt, the libraries that a tree imports are installed for this one.
const SALTS_OWN: &str = "/opt/saltstack/salt/bin/python3";

pub fn find(cx: &Context) -> Result<PathBuf, Fault> {
    let (found, wanted) = match &cx.settings.python.interpreter {
        Some(name) => (which(name), name.as_str()),
        None => (which(SALTS_OWN).or_else(|| which("python3")), "python3"),
    };
    let advice = "install it, or name an interpreter in the setting `python`";
    found.ok_or_else(|| Fault::NoWorker(format!("The tree's Python needs {wanted}, which was not found: {advice}")))
}

/// Whether Salt extensions are installed. It looks at folders, since a tree without Python must start no process.
pub fn has_extensions(cx: &Context) -> bool {
    let Some(prefix) = find(cx).ok().and_then(|program| Some(program.parent()?.parent()?.to_owned())) else {
        return false;
    };
    let below = |folder: &Path, start: &str| {
        let names = cx.host.list(folder).unwrap_or_default().into_iter();
        names.filter(|name| name.to_string_lossy().starts_with(start)).map(|name| folder.join(name)).collect::<Vec<_>>()
    };
    let versions = ["lib", "lib64", "local/lib"].into_iter().flat_map(|lib| below(&prefix.join(lib), "python3"));
    let packages = versions.flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.join(name)));
    let given = std::env::var_os("PYTHONPATH").unwrap_or_default();
    let mut all = packages.chain(below(&prefix, "extras-")).chain(std::env::split_paths(&given));
    all.any(|folder| folder.is_absolute() && folder.join("saltext").is_dir())
}
