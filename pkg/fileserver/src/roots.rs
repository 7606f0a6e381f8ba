use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use crate::{Backend, Error, FileSource, Listing, Result};

/// Links to folders can make a listing exponentially larger than what is on the disk.
const MAX_LISTED: usize = 1_000_000;

/// Environments made of local folders. The first folder that has a path wins.
///
/// Listings are kept, so make a new `Roots` to see files added since.
#[derive(Debug)]
pub struct Roots {
    environments: Vec<(String, Vec<PathBuf>)>,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
}

impl Roots {
    pub fn new(environments: Vec<(String, Vec<PathBuf>)>) -> Self {
        Self { environments, listings: Mutex::default() }
    }

    /// `saltenv` is only ever looked up, never joined to a path. `__env__` serves any name that is not listed.
    fn folders(&self, saltenv: &str) -> &[PathBuf] {
        let named = |name: &str| self.environments.iter().find(|(environment, _)| environment == name);
        named(saltenv).or_else(|| named("__env__")).map_or(&[], |(_, folders)| folders)
    }

    /// Whether `path`, with its links followed, is beneath one of the environment's folders.
    fn holds(&self, path: &Path, saltenv: &str) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        self.folders(saltenv)
            .iter()
            .filter_map(|folder| folder.canonicalize().ok())
            .any(|folder| real.starts_with(folder))
    }

    fn walk(
        &self,
        saltenv: &str,
        folder: &Path,
        prefix: &str,
        open: &mut Vec<(u64, u64)>,
        into: &mut Listing,
    ) -> io::Result<()> {
        let info = fs::metadata(folder)?;
        if open.contains(&(info.dev(), info.ino())) {
            return Ok(());
        }
        open.push((info.dev(), info.ino()));
        let mut is_empty = true;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            is_empty = false;
            if into.files.len() + into.dirs.len() >= MAX_LISTED {
                return Err(io::Error::other(format!("it holds more than {MAX_LISTED} files and folders")));
            }
            let relative = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let mut kind = entry.file_type()?;
            if kind.is_symlink() {
                let target = fs::read_link(entry.path())?.to_string_lossy().into_owned();
                into.links.entry(relative.clone()).or_insert(target);
                if !self.holds(&entry.path(), saltenv) {
                    continue;
                }
                kind = fs::metadata(entry.path())?.file_type();
            }
            if kind.is_dir() {
                self.walk(saltenv, &entry.path(), &format!("{relative}/"), open, into)?;
                into.dirs.push(relative);
            } else if kind.is_file() {
                into.files.push(relative);
            }
        }
        if is_empty && !prefix.is_empty() {
            into.empty_dirs.push(prefix.trim_end_matches('/').to_owned());
        }
        open.pop();
        Ok(())
    }
}

/// `path` without its `.` and `..` parts, or `None` if it is absolute or climbs out.
fn normalised(path: &str) -> Option<PathBuf> {
    if path.starts_with('/') || path.contains('\0') {
        return None;
    }
    let mut parts = PathBuf::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => parts.pop().then_some(())?,
            _ => parts.push(part),
        }
    }
    Some(parts)
}

impl Backend for Roots {
    fn name(&self) -> &'static str {
        "roots"
    }

    fn open(&self) -> Box<dyn FileSource> {
        Box::new(Self::new(self.environments.clone()))
    }
}

impl FileSource for Roots {
    fn environments(&self) -> Result<Vec<String>> {
        Ok(self.environments.iter().map(|(name, _)| name.clone()).collect())
    }

    fn listing(&self, saltenv: &str) -> Result<Arc<Listing>> {
        if self.folders(saltenv).is_empty() {
            return Ok(Arc::default());
        }
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(listing) = listings.get(saltenv) {
            return Ok(listing.clone());
        }
        let mut listing = Listing::default();
        for folder in self.folders(saltenv).iter().filter(|folder| folder.is_dir()) {
            self.walk(saltenv, folder, "", &mut Vec::new(), &mut listing)
                .map_err(|source| Error::Read { path: folder.clone(), source })?;
        }
        for paths in [&mut listing.files, &mut listing.dirs, &mut listing.empty_dirs] {
            paths.sort_unstable();
            paths.dedup();
        }
        Ok(listings.entry(saltenv.to_owned()).or_insert(Arc::new(listing)).clone())
    }

    fn fetch(&self, path: &str, saltenv: &str) -> Result<Option<PathBuf>> {
        let Some(relative) = normalised(path) else { return Ok(None) };
        for folder in self.folders(saltenv) {
            let path = folder.join(&relative);
            match fs::metadata(&path) {
                Ok(info) if info.is_file() && self.holds(&path, saltenv) => return Ok(Some(path)),
                Err(source) if source.kind() == ErrorKind::PermissionDenied => {
                    return Err(Error::Read { path, source });
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn mode(&self, path: &str, saltenv: &str) -> Result<Option<u32>> {
        let Some(path) = self.fetch(path, saltenv)? else { return Ok(None) };
        let info = fs::metadata(&path).map_err(|source| Error::Read { path, source })?;
        Ok(Some(info.permissions().mode() & 0o7777))
    }
}

#[cfg(test)]
#[allow(clippy::disallowed_methods)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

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
        let roots = Roots::new(vec![("base".into(), vec![root])]);

        for path in ["../secret", "web/../../secret", "out", "web", top.path().join("secret").to_str().unwrap()] {
            assert_eq!(roots.fetch(path, "base").unwrap(), None, "{path}");
        }
        assert_eq!(roots.fetch("secret", "..").unwrap(), None);
        assert_eq!(&*roots.read("web/.././in", "base").unwrap().unwrap(), b"y");
        let listing = roots.listing("base").unwrap();
        assert_eq!(listing.files, ["in", "web/init.sls"]);
        assert_eq!(listing.empty_dirs, ["web/empty"]);
    }
}
