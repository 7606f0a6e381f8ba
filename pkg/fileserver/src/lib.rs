//! The files behind `salt://` URLs: local folders and git on a master or with `--local`, the master's on a minion.

mod files;
pub mod git;
mod layer;
mod roots;
mod url;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use files::{Files, Found};
pub use layer::{Layer, is_plain_name, stays_inside};
pub use url::SaltUrl;

/// The most that [`FileSource::read`] takes into memory.
pub const MAX_READ_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("salt://{0} is larger than {limit} MiB, the limit for a file that is read whole", limit = MAX_READ_BYTES >> 20)]
    TooLarge(String),
    #[error("cannot get files from the master: {0}")]
    Master(String),
    #[error("the fileserver_backend '{0}' is not supported, so files would be missing")]
    Unsupported(String),
    #[error(transparent)]
    Pattern(#[from] zester_pattern::Error),
    #[error("the git remote '{remote}' {problem}")]
    Git { remote: String, problem: String },
    /// Asking again later may help.
    #[error("the git remote '{0}' is still being fetched for the first time")]
    FirstFetch(String),
}

pub type Result<T> = std::result::Result<T, Error>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// All that one environment holds. Paths are relative and sorted.
#[derive(Debug, Default)]
pub struct Listing {
    /// Links to files are here too.
    pub files: Vec<String>,
    pub dirs: Vec<String>,
    pub empty_dirs: Vec<String>,
    /// Each link with its target as written.
    pub links: BTreeMap<String, String>,
}

/// An unknown environment is an empty one, and a path that would leave the roots does not exist.
pub trait FileSource {
    fn environments(&self) -> Result<Vec<String>>;

    fn listing(&self, saltenv: &str) -> Result<Arc<Listing>>;

    /// A local file with the content of `path`, to stream from. Its mode is the original's only on local roots.
    fn fetch(&self, path: &str, saltenv: &str) -> Result<Option<PathBuf>>;

    /// The original's permission bits.
    fn mode(&self, path: &str, saltenv: &str) -> Result<Option<u32>>;

    /// The local folders called `name` at the top of an environment, the strongest first. It fetches nothing and
    /// waits for no remote, so one that has never been fetched has none.
    fn local_folders(&self, _name: &str, _saltenv: &str) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Names files, each by its path and environment, that are about to be asked for in this order. A source that is far
    /// away asks for them together.
    fn expect(&self, _files: &mut dyn Iterator<Item = (String, Arc<str>)>) {}

    /// Says that the job may have changed the files themselves, so that what was asked for ahead and is still unused is
    /// asked for again. With a `name`, only the files and folders that are called so can have changed.
    fn doubt(&self, _name: Option<&str>) {}

    /// The whole of a small file: an SLS file or a template.
    fn read(&self, path: &str, saltenv: &str) -> Result<Option<Arc<[u8]>>> {
        let Some(local) = self.fetch(path, saltenv)? else { return Ok(None) };
        let mut bytes = Vec::new();
        match File::open(&local).and_then(|file| file.take(MAX_READ_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 > MAX_READ_BYTES => Err(Error::TooLarge(path.to_owned())),
            Ok(_) => Ok(Some(bytes.into())),
            Err(source) => Err(Error::Read { path: local, source }),
        }
    }
}
