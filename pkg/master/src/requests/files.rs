//! Answers minions' questions about files. Only the backend turns their names into paths.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use openssl::hash::{Hasher, MessageDigest};
use zester_fileserver::{Backend, Listing};
use zester_value::{Dict, Value, dict};
use zester_wire::{Fields, crypto};

use crate::roster::Stamp;
use crate::{Error, Result, lock};

const CHUNK: u64 = 1 << 20;
const MAX_KEPT: usize = 10_000;
/// A listing is kept for this many times as long as it took to make: a small tree is always fresh, and a large one
/// does not take over the master.
const LISTING_LIFE: u32 = 20;
const MAX_LISTING_LIFE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub enum FileQuery {
    Environments,
    Files,
    Folders,
    EmptyFolders,
    Links,
    Find,
    Hash,
    HashAndStat,
    Content,
}

impl FileQuery {
    pub fn named(command: &str) -> Option<Self> {
        Some(match command {
            "_file_envs" => Self::Environments,
            "_file_list" => Self::Files,
            "_dir_list" => Self::Folders,
            "_file_list_emptydirs" => Self::EmptyFolders,
            "_symlink_list" => Self::Links,
            "_file_find" => Self::Find,
            "_file_hash" => Self::Hash,
            "_file_hash_and_stat" => Self::HashAndStat,
            "_serve_file" => Self::Content,
            _ => return None,
        })
    }
}

pub struct FileServer {
    backend: Box<dyn Backend>,
    hash_type: String,
    digest: MessageDigest,
    listings: Mutex<HashMap<String, (Arc<Listing>, Instant)>>,
    hashes: Mutex<HashMap<PathBuf, (Stamp, String)>>,
}

impl FileServer {
    pub fn new(backend: Box<dyn Backend>, hash_type: String) -> Result<Self> {
        let unknown = || zester_wire::Error::Name { what: "`hash_type`", text: hash_type.clone() };
        let digest = MessageDigest::from_name(&hash_type).ok_or_else(unknown)?;
        Ok(Self { backend, hash_type, digest, listings: Mutex::default(), hashes: Mutex::default() })
    }

    /// Has the next job see the files as they are now.
    pub fn refresh(&self) {
        lock(&self.listings).clear();
    }

    pub fn environments(&self) -> Result<Vec<String>> {
        Ok(self.backend.open().environments()?)
    }

    pub fn answer(&self, query: FileQuery, fields: &Fields) -> Result<Value> {
        let saltenv =
            fields.0.get("saltenv").filter(|name| !name.is_none()).map_or("base".into(), |name| name.to_string());
        let prefix = fields.optional_text("prefix").unwrap_or_default();
        let is_wanted = |path: &&String| path.starts_with(prefix.trim_matches('/'));
        let (mut name, source) = (fields.optional_text("path").unwrap_or_default(), self.backend.open());
        // Salt's way to say that a `?` in the path is part of the name.
        if name.starts_with('|') && source.fetch(&name, &saltenv)?.is_none() {
            name.remove(0);
        }
        let file = || source.fetch(&name, &saltenv);
        let stat = |path: &Path| stat(path, source.mode(&name, &saltenv)?);
        Ok(match query {
            FileQuery::Environments => source.environments()?.into(),
            FileQuery::Files => self.listing(&saltenv)?.files.iter().filter(is_wanted).collect(),
            FileQuery::Folders => self.listing(&saltenv)?.dirs.iter().filter(is_wanted).collect(),
            FileQuery::EmptyFolders => self.listing(&saltenv)?.empty_dirs.iter().filter(is_wanted).collect(),
            FileQuery::Links => {
                self.listing(&saltenv)?.links.iter().filter(|(path, _)| is_wanted(path)).collect::<Dict>().into()
            }
            FileQuery::Find => match file()? {
                Some(path) => {
                    dict! { "path" => &path, "rel" => &name, "stat" => stat(&path)?, "back" => self.backend.name() }
                        .into()
                }
                None => dict! { "path" => "", "rel" => "" }.into(),
            },
            FileQuery::Hash => file()?.map_or_else(|| Ok("".into()), |path| self.hash(&path))?,
            FileQuery::HashAndStat => match file()? {
                Some(path) => vec![self.hash(&path)?, stat(&path)?].into(),
                None => vec!["".into(), Value::None].into(),
            },
            FileQuery::Content => match file()? {
                Some(path) => {
                    let data = chunk(&path, fields.number("loc")?).map_err(Error::file(&path))?;
                    dict! { "data" => Value::bytes(data), "dest" => &name }.into()
                }
                None => dict! { "data" => "", "dest" => "" }.into(),
            },
        })
    }

    fn listing(&self, saltenv: &str) -> Result<Arc<Listing>> {
        let started = Instant::now();
        if let Some((listing, _)) = lock(&self.listings).get(saltenv).filter(|(_, until)| *until > started) {
            return Ok(listing.clone());
        }
        let listing = self.backend.open().listing(saltenv)?;
        let until = Instant::now() + (started.elapsed() * LISTING_LIFE).min(MAX_LISTING_LIFE);
        let mut listings = lock(&self.listings);
        listings.retain(|_, (_, until)| *until > started);
        listings.insert(saltenv.into(), (listing.clone(), until));
        Ok(listing)
    }

    fn hash(&self, path: &Path) -> Result<Value> {
        let stamp = Stamp::of(path).filter(Stamp::is_settled);
        let kept = lock(&self.hashes).get(path).filter(|(kept, _)| Some(*kept) == stamp).map(|(_, sum)| sum.clone());
        let sum = kept.map_or_else(|| checksum(path, self.digest), Ok).map_err(Error::file(path))?;
        if let Some(stamp) = stamp {
            let mut hashes = lock(&self.hashes);
            if hashes.len() >= MAX_KEPT {
                hashes.clear();
            }
            hashes.insert(path.into(), (stamp, sum.clone()));
        }
        Ok(dict! { "hsum" => sum, "hash_type" => &self.hash_type }.into())
    }
}

fn checksum(path: &Path, digest: MessageDigest) -> io::Result<String> {
    let mut hasher = Hasher::new(digest)?;
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(crypto::hex(&hasher.finish()?))
}

fn chunk(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut data) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset.min(file.metadata()?.len())))?;
    file.take(CHUNK).read_to_end(&mut data)?;
    Ok(data)
}

/// Python's `os.stat` as a list. `path` may be a copy, so the original's `permissions` stand for its own.
fn stat(path: &Path, permissions: Option<u32>) -> Result<Value> {
    let info = path.metadata().map_err(Error::file(path))?;
    let mode = permissions.map_or(info.mode(), |bits| info.mode() & !0o7777 | bits);
    let numbers =
        [mode.into(), info.ino(), info.dev(), info.nlink(), info.uid().into(), info.gid().into(), info.size()];
    Ok(numbers
        .map(Value::from)
        .into_iter()
        .chain([info.atime(), info.mtime(), info.ctime()].map(Value::from))
        .collect())
}
