//! A recipe's files. An absolute path is on this host, and any other is below the file roots.

use std::io::Read;
use std::path::{Path, PathBuf};

use zester_fileserver::{FileSource, SaltUrl};
use zester_plan::Origin;

use crate::{Result, invalid};

const MAX_SIZE: u64 = 32 << 20;

pub struct Files<'a> {
    roots: &'a dyn FileSource,
    saltenv: &'a str,
}

/// `relative`, as the file at `path` means it.
pub fn beside(path: &str, relative: &str) -> String {
    Path::new(path).parent().unwrap_or(Path::new("")).join(relative).to_string_lossy().into_owned()
}

impl<'a> Files<'a> {
    pub fn starting_at(location: &str, roots: &'a dyn FileSource, saltenv: &'a str) -> (Self, String) {
        let local =
            || std::path::absolute(location).map_or(location.to_owned(), |path| path.to_string_lossy().into_owned());
        (Self { roots, saltenv }, SaltUrl::parse(location).map_or_else(local, |url| url.path.to_owned()))
    }

    /// A regular file on this host with the content.
    pub fn locate(&self, path: &str, named_at: &Origin) -> Result<PathBuf> {
        let found = match path.starts_with('/') {
            true => Some(PathBuf::from(path)).filter(|path| path.is_file()),
            false => self.roots.fetch(path, self.saltenv).map_err(|error| invalid(named_at, error.to_string()))?,
        };
        found.ok_or_else(|| invalid(named_at, "the file that is named here does not exist"))
    }

    /// The same for every spelling of one file.
    pub fn canonical(&self, path: &str) -> String {
        let real = self
            .locate(path, &Origin { file: path.into(), line: None })
            .ok()
            .and_then(|local| local.canonicalize().ok());
        real.map_or(path.to_owned(), |real| real.to_string_lossy().into_owned())
    }

    pub fn read(&self, path: &str, named_at: &Origin) -> Result<Vec<u8>> {
        let (local, mut bytes) = (self.locate(path, named_at)?, Vec::new());
        match std::fs::File::open(local).and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 <= MAX_SIZE => Ok(bytes),
            Ok(_) => Err(invalid(named_at, "the file that is named here is larger than 32 MiB")),
            Err(error) => Err(invalid(named_at, format!("the file that is named here cannot be read: {error}"))),
        }
    }
}
