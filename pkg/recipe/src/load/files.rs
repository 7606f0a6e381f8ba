//! A recipe's files. An absolute path is on this host, and any other is below the file roots.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use zester_fileserver::{FileSource, SaltUrl};
use zester_plan::Origin;

use crate::{Invalid, Result, invalid};

const MAX_SIZE: u64 = 32 << 20;
const AGE_HEADERS: [&str; 2] = ["age-encryption.org/v1\n", "-----BEGIN AGE ENCRYPTED FILE-----"];

pub struct Files<'a> {
    roots: &'a dyn FileSource,
    saltenv: &'a str,
    /// The secrets that have been checked, by path.
    pub sealed: RefCell<BTreeMap<String, Vec<u8>>>,
}

/// `relative`, as the file at `path` means it.
pub fn beside(path: &str, relative: &str) -> String {
    let joined = Path::new(path).parent().unwrap_or(Path::new("")).join(relative);
    // On this host, the folder before a `..` may be a link. Below the roots, paths are only names.
    let tidy = joined.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if joined.is_relative() && tidy.file_name().is_some() => drop(tidy.pop()),
            _ => tidy.push(part),
        }
        tidy
    });
    tidy.to_string_lossy().into_owned()
}

fn unreadable(named_at: &Origin, path: &str, cause: impl std::fmt::Display) -> Invalid {
    invalid(named_at, format!("cannot read {path}: {cause}"))
        .or_discreetly("the file that is named here cannot be read")
}

impl<'a> Files<'a> {
    pub fn starting_at(location: &str, roots: &'a dyn FileSource, saltenv: &'a str) -> (Self, String) {
        let local =
            || std::path::absolute(location).map_or(location.to_owned(), |path| path.to_string_lossy().into_owned());
        (
            Self { roots, saltenv, sealed: RefCell::default() },
            SaltUrl::parse(location).map_or_else(local, |url| url.path.to_owned()),
        )
    }

    /// A regular file on this host with the content.
    pub fn locate(&self, path: &str, named_at: &Origin) -> Result<PathBuf> {
        let found = match path.starts_with('/') {
            true => Some(PathBuf::from(path)).filter(|path| path.is_file()),
            false => self.roots.fetch(path, self.saltenv).map_err(|error| unreadable(named_at, path, error))?,
        };
        found.ok_or_else(|| unreadable(named_at, path, "there is no such regular file"))
    }

    /// The same for every spelling of one file.
    pub fn canonical(&self, path: &str) -> String {
        let real = self
            .locate(path, &Origin { file: path.into(), line: None })
            .ok()
            .and_then(|local| local.canonicalize().ok());
        real.map_or(path.to_owned(), |real| real.to_string_lossy().into_owned())
    }

    /// Checks the secret that the recipe at `named_at` calls `relative`, without decrypting it.
    pub fn check_secret(&self, relative: &str, named_at: &Origin) -> Result<()> {
        let path = beside(&named_at.file, relative);
        let listing = (!path.starts_with('/')).then(|| self.roots.listing(self.saltenv)).transpose();
        let listing = listing.map_err(|error| unreadable(named_at, &path, error))?;
        let is_link = |part: &Path| match &listing {
            Some(listing) => listing.links.contains_key(&*part.to_string_lossy()),
            None => part.is_symlink(),
        };
        if Path::new(&path).ancestors().take(relative.split('/').count()).any(is_link) {
            return Err(invalid(named_at, "the secret is a symbolic link, or is reached through one"));
        }
        let sealed = self.read(&path, named_at)?;
        if !AGE_HEADERS.iter().any(|header| sealed.starts_with(header.as_bytes())) {
            return Err(invalid(named_at, "the secret is not an age file"));
        }
        self.sealed.borrow_mut().insert(path, sealed);
        Ok(())
    }

    pub fn read(&self, path: &str, named_at: &Origin) -> Result<Vec<u8>> {
        let (local, mut bytes) = (self.locate(path, named_at)?, Vec::new());
        match std::fs::File::open(local).and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes)) {
            Ok(size) if size as u64 <= MAX_SIZE => Ok(bytes),
            Ok(_) => Err(unreadable(named_at, path, "it is larger than 32 MiB")),
            Err(error) => Err(unreadable(named_at, path, error)),
        }
    }
}
