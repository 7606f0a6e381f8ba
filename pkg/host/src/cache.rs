//! zester's own cache. Nothing in it is part of the host's state, so a check may write there too.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use crate::files::Staged;
use crate::{Error, Host, IoContext, Result};

/// One private folder of the cache.
pub struct Cache(PathBuf);

impl Host {
    pub fn cache(&self, folder: &'static str) -> Result<Cache> {
        below(&self.cache_dir, folder).map(Cache)
    }
}

fn below(folder: &Path, name: &str) -> Result<PathBuf> {
    match Path::new(name).components().collect::<Vec<_>>()[..] {
        [Component::Normal(name)] => Ok(folder.join(name)),
        _ => Err(Error::Refused(format!("'{name}' is not a name in the cache"))),
    }
}

impl Cache {
    /// Where the entry is, or would be.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        below(&self.0, name)
    }

    pub fn create(&self) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).on("create", &self.0)
    }

    /// An empty file, which goes again unless it is [kept](Self::keep).
    pub fn draft(&self) -> Result<Staged> {
        self.create()?;
        Staged::empty(&self.0, "")
    }

    pub fn keep(&self, draft: Staged, name: &str) -> Result<PathBuf> {
        let path = self.path(name)?;
        draft.persist(&path).map(|()| path)
    }

    pub fn store(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let mut draft = self.draft()?;
        draft.write_all(content).on("write", draft.path())?;
        self.keep(draft, name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_cache() {
        let top = tempfile::tempdir().unwrap();
        let cache = Cache(top.path().join("downloads"));
        assert_eq!(cache.store("a", b"1").unwrap(), top.path().join("downloads/a"));
        for name in ["../a", "/a", "a/b", "..", ""] {
            assert!(cache.store(name, b"1").is_err(), "{name}");
        }
    }
}
