//! One folder of an environment, and the check that keeps a path beneath it.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use zester_config::HiddenFiles;
use zester_pattern::glob;

use crate::git::Checkout;
use crate::{Error, Listing, Result};

/// Links to folders can make a listing exponentially larger than what is on the disk.
const MAX_LISTED: usize = 1_000_000;

/// Whether a name that a minion chose can be one part of a path.
pub fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0'])
}

/// Whether a path, joined to a folder, names something below it.
pub fn stays_inside(path: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    Path::new(path).file_name().is_some() && Path::new(path).components().all(is_plain)
}

/// What a link may lead into.
enum Bounds {
    /// All the folders of an environment.
    Roots(Arc<[PathBuf]>),
    Commit(Arc<Checkout>),
}

/// A folder whose files appear below a mountpoint.
pub struct Layer {
    folder: PathBuf,
    /// Empty, or with a final `/`.
    mountpoint: String,
    bounds: Bounds,
    listing: OnceLock<Arc<Listing>>,
}

impl Layer {
    pub(crate) fn of_roots(folders: Vec<PathBuf>) -> Vec<Arc<Self>> {
        let all: Arc<[_]> = folders.into();
        all.iter().map(|folder| Self::new(folder.clone(), "", Bounds::Roots(all.clone()))).collect()
    }

    pub(crate) fn of_commit(checkout: Arc<Checkout>, root: &str, mountpoint: &str) -> Arc<Self> {
        Self::new(checkout.path().join(root), mountpoint, Bounds::Commit(checkout))
    }

    fn new(folder: PathBuf, mountpoint: &str, bounds: Bounds) -> Arc<Self> {
        let mountpoint = if mountpoint.is_empty() { String::new() } else { format!("{mountpoint}/") };
        Arc::new(Self { folder, mountpoint, bounds, listing: OnceLock::new() })
    }

    pub fn exists(&self) -> bool {
        self.folder.is_dir() && self.holds(&self.folder)
    }

    pub fn is_mounted(&self) -> bool {
        !self.mountpoint.is_empty()
    }

    pub(crate) fn is_of_git(&self) -> bool {
        matches!(self.bounds, Bounds::Commit(_))
    }

    /// Whether `path`, with its links followed, is within bounds.
    fn holds(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        match &self.bounds {
            Bounds::Commit(checkout) => real.starts_with(checkout.path()),
            Bounds::Roots(all) => all.iter().filter_map(|it| it.canonicalize().ok()).any(|it| real.starts_with(it)),
        }
    }

    /// A cache that someone has emptied must not pass for a commit without files.
    fn check_presence(&self) -> Result<()> {
        let Bounds::Commit(checkout) = &self.bounds else { return Ok(()) };
        checkout.path().metadata().map(drop).map_err(|source| Error::Read { path: checkout.path().into(), source })
    }

    fn is_hidden(&self, name: &str, path: &Path, hidden: &HiddenFiles) -> Result<bool> {
        if hidden.regexes.is_empty() && hidden.globs.is_empty() {
            return Ok(false);
        }
        // Salt tries the patterns on the name for a listing, and on the whole path for a file.
        let whole = if self.is_of_git() { format!("/{name}").into() } else { path.to_string_lossy() };
        for text in [name, &whole] {
            for regex in &hidden.regexes {
                if regex.search(text)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(hidden.globs.iter().any(|pattern| glob::matches(pattern, name) || glob::matches(pattern, &whole)))
    }

    /// `name` is [`normalised`].
    pub(crate) fn file(&self, name: &str, hidden: &HiddenFiles) -> Result<Option<PathBuf>> {
        let Some(below) = name.strip_prefix(&self.mountpoint) else { return Ok(None) };
        let path = self.folder.join(below);
        match fs::metadata(&path) {
            Ok(info) if info.is_file() && self.holds(&path) && !self.is_hidden(name, &path, hidden)? => Ok(Some(path)),
            Err(source) if source.kind() == ErrorKind::PermissionDenied => Err(Error::Read { path, source }),
            _ => self.check_presence().map(|()| None),
        }
    }

    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        let path = self.folder.join(format!("{name}/").strip_prefix(&self.mountpoint)?.trim_end_matches('/'));
        (path.is_dir() && (!self.is_of_git() || self.holds(&path))).then_some(path)
    }

    /// It is made once, so `hidden` must be the same each time.
    pub(crate) fn listing(&self, hidden: &HiddenFiles) -> Result<Arc<Listing>> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing.clone());
        }
        let mut walk = Walk { layer: self, hidden, open: Vec::new(), found: Listing::default() };
        if self.exists() {
            let above = self.mountpoint.match_indices('/').map(|(end, _)| self.mountpoint[..end].to_owned());
            walk.found.dirs.extend(above);
            walk.folder(&self.folder, &self.mountpoint)
                .map_err(|source| Error::Read { path: self.folder.clone(), source })?;
        }
        self.check_presence()?;
        Ok(self.listing.get_or_init(|| Arc::new(walk.found.sorted())).clone())
    }
}

struct Walk<'a> {
    layer: &'a Layer,
    hidden: &'a HiddenFiles,
    /// The folders that it is in, by device and inode.
    open: Vec<(u64, u64)>,
    found: Listing,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, prefix: &str) -> io::Result<()> {
        let info = fs::metadata(folder)?;
        if self.open.contains(&(info.dev(), info.ino())) {
            return Ok(());
        }
        self.open.push((info.dev(), info.ino()));
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if self.found.files.len() + self.found.dirs.len() >= MAX_LISTED {
                return Err(io::Error::other(format!("it holds more than {MAX_LISTED} files and folders")));
            }
            self.entry(&entry, format!("{prefix}{}", entry.file_name().to_string_lossy()))?;
        }
        self.open.pop();
        Ok(())
    }

    fn entry(&mut self, entry: &fs::DirEntry, name: String) -> io::Result<()> {
        let (path, mut kind) = (entry.path(), entry.file_type()?);
        let is_shown = !self.layer.is_hidden(&name, &path, self.hidden).map_err(io::Error::other)?;
        let is_link = kind.is_symlink();
        if is_link {
            if self.hidden.links || !is_shown {
                return Ok(());
            }
            self.found.links.insert(name.clone(), fs::read_link(&path)?.to_string_lossy().into_owned());
            if !self.layer.holds(&path) {
                return Ok(());
            }
            kind = fs::metadata(&path)?.file_type();
        }
        if kind.is_file() && is_shown {
            self.found.files.push(name);
        } else if kind.is_dir() {
            let count = |found: &Listing| found.files.len() + found.dirs.len();
            let before = count(&self.found);
            if !(is_link && self.hidden.behind_links) {
                self.folder(&path, &format!("{name}/"))?;
            }
            let is_empty = count(&self.found) == before && fs::read_dir(&path)?.next().is_none();
            // Git has no empty folders: this one stands for a submodule, whose files are not served.
            if is_shown && !(is_empty && self.layer.is_of_git()) {
                self.found.empty_dirs.extend(is_empty.then(|| name.clone()));
                self.found.dirs.push(name);
            }
        }
        Ok(())
    }
}

impl Listing {
    fn sorted(mut self) -> Self {
        for paths in [&mut self.files, &mut self.dirs, &mut self.empty_dirs] {
            paths.sort();
            paths.dedup();
        }
        self
    }

    /// Of two links with one path, the earlier listing's counts.
    pub(crate) fn merged(parts: &[Arc<Self>]) -> Arc<Self> {
        if let [only] = parts {
            return only.clone();
        }
        let mut all = Self::default();
        for part in parts.iter().rev() {
            all.files.extend_from_slice(&part.files);
            all.dirs.extend_from_slice(&part.dirs);
            all.empty_dirs.extend_from_slice(&part.empty_dirs);
            all.links.extend(part.links.clone());
        }
        Arc::new(all.sorted())
    }
}

/// `path` without its `.` and `..` parts, or `None` if it is absolute or climbs out.
pub(crate) fn normalised(path: &str) -> Option<String> {
    if path.starts_with('/') || path.contains('\0') {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
