//! Environments made of local folders.

use std::sync::Arc;

use zester_config::Roots;

use crate::{Layer, is_plain_name};

const ANY: &str = "__env__";

/// `__env__` serves any name that is not listed. In its folders it stands for that name, if that is a plain one.
pub(crate) fn layers(roots: &Roots, saltenv: &str) -> Vec<Arc<Layer>> {
    let named = |name: &str| roots.iter().find(|(environment, _)| environment == name).map(|(_, folders)| folders);
    Layer::of_roots(named(saltenv).cloned().unwrap_or_else(|| {
        let folders = named(ANY).into_iter().flatten();
        let filled = folders.filter_map(|folder| match folder.to_str().filter(|path| path.contains(ANY)) {
            Some(path) => is_plain_name(saltenv).then(|| path.replace(ANY, saltenv).into()),
            None => Some(folder.clone()),
        });
        filled.collect()
    }))
}

#[cfg(test)]
#[allow(clippy::disallowed_methods)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use crate::{FileSource, Files};

    #[test]
    fn nothing_outside_the_roots_is_served_or_listed() {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("root");
        fs::create_dir_all(root.join("web/empty")).unwrap();
        fs::write(top.path().join("secret"), "x").unwrap();
        fs::write(root.join("web/init.sls"), "y").unwrap();
        symlink("../secret", root.join("out")).unwrap();
        symlink("web/init.sls", root.join("in")).unwrap();
        symlink("..", root.join("web/loop")).unwrap();
        let any = vec![root.join("__env__")];
        let roots = Files::of_roots(vec![("base".into(), vec![root]), ("__env__".into(), any)]);

        for path in ["../secret", "web/../../secret", "out", "web", top.path().join("secret").to_str().unwrap()] {
            assert_eq!(roots.fetch(path, "base").unwrap(), None, "{path}");
        }
        for saltenv in ["..", "web/../..", "web/loop/.."] {
            assert_eq!(roots.fetch("secret", saltenv).unwrap(), None);
        }
        assert_eq!(&*roots.read("init.sls", "web").unwrap().unwrap(), b"y");
        assert_eq!(&*roots.read("web/.././in", "base").unwrap().unwrap(), b"y");
        let listing = roots.listing("base").unwrap();
        assert_eq!(listing.files, ["in", "web/init.sls"]);
        assert_eq!(listing.empty_dirs, ["web/empty"]);
    }
}
