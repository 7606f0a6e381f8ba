//! Names of files below the roots.

use zester_value::{Dict, dict};

pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `name` as seen from `folder`, or `None` if it leaves the roots.
pub(crate) fn resolve(folder: &str, name: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// The variables that tell an SLS where it is. `path` is its file below the roots.
pub fn sls_variables(sls: &str, path: &str) -> Dict {
    let file = if sls.is_empty() { path.rsplit('/').next().unwrap_or(path) } else { path };
    let folder = folder_of(file);
    dict! {
        "sls" => sls,
        "tplpath" => path,
        "tplfile" => file,
        "tpldir" => if folder.is_empty() { "." } else { folder },
        "tpldot" => folder.replace('/', "."),
        "slspath" => folder,
        "slsdotpath" => folder.replace('/', "."),
        "slscolonpath" => folder.replace('/', ":"),
        "sls_path" => folder.replace('/', "_"),
    }
}
