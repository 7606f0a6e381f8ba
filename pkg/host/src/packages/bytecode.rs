//! What Python compiles beside a package's modules, and what then outlives the package.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Result, Writer};

impl Writer<'_> {
    /// `removed` are the paths that packages had. The compiled forms of those that are gone go too, and then the
    /// directories among them that held nothing else.
    pub fn sweep_bytecode(&self, removed: &[PathBuf]) -> Result<()> {
        let is_gone = |path: &Path| matches!(self.lstat(path), Ok(None));
        let is_empty = |path: &Path| !path.is_symlink() && self.list(path).is_ok_and(|names| names.is_empty());
        let modules = removed.iter().filter(|path| path.extension().is_some_and(|it| it == "py") && is_gone(path));
        let modules: BTreeSet<_> = modules.collect();
        let folders: BTreeSet<_> = modules.iter().filter_map(|module| module.parent()).collect();
        let owned: BTreeSet<_> = removed.iter().map(PathBuf::as_path).collect();
        for folder in folders.into_iter().rev() {
            let cache = folder.join("__pycache__");
            for name in self.list(&cache).unwrap_or_default().iter().filter_map(|name| name.to_str()) {
                let source = name.split_once('.').map(|(stem, _)| folder.join(format!("{stem}.py")));
                if name.ends_with(".pyc") && source.is_some_and(|source| modules.contains(&source)) {
                    self.remove(cache.join(name))?;
                }
            }
            if is_empty(&cache) {
                self.remove(&cache)?;
            }
            let mut emptied = folder.ancestors().take_while(|above| owned.contains(above) && is_empty(above));
            emptied.try_for_each(|above| self.remove(above))?;
        }
        Ok(())
    }
}
