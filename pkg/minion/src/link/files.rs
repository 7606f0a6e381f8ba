//! `salt://` files. Each costs one round trip a job while the cached copy is current.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::Arc;

use zester_fileserver::{Error, FileSource, Listing, Result};
use zester_value::{Dict, Value, dict};
use zester_wire::file_view;

use super::Link;
use super::cache::{Cache, Checksum};

/// How often a file that changes while it is read is asked for.
const DOWNLOAD_TRIES: usize = 3;

type Memo<K, V> = RefCell<HashMap<K, V>>;

pub(super) struct Known {
    cache: Cache,
    pub view: u32,
    environments: Memo<(), Vec<String>>,
    listings: Memo<String, Arc<Listing>>,
    /// By path and environment.
    files: Memo<(String, String), Option<Fetched>>,
}

#[derive(Clone)]
struct Fetched {
    local: PathBuf,
    mode: Option<u32>,
}

/// A file on the master.
struct Original {
    /// What names it in a request.
    fields: Dict,
    checksum: Checksum,
    mode: Option<u32>,
    size: u64,
}

impl Known {
    pub fn new(folder: PathBuf) -> Self {
        let (environments, listings, files) = Default::default();
        Self { cache: Cache(folder), view: fastrand::u32(..), environments, listings, files }
    }
}

fn remembered<K: Hash + Eq, V: Clone>(memo: &Memo<K, V>, key: K, find: impl FnOnce() -> Result<V>) -> Result<V> {
    if let Some(known) = memo.borrow().get(&key) {
        return Ok(known.clone());
    }
    find().inspect(|found| _ = memo.borrow_mut().insert(key, found.clone()))
}

impl Link {
    fn ask(&self, command: &str, fields: &Dict) -> Result<Value> {
        let fields = fields.shallow_copy();
        fields.insert(file_view::FIELD, self.files.view);
        let answer =
            self.send(command, &fields).map_err(|error| Error::Master(format!("{}: {error}", self.address)))?;
        answer.get(file_view::FAULT).map_or(Ok(answer), |fault| Err(Error::Master(fault.to_string())))
    }

    /// Any other answer is an error: taken for an empty list, it could make a state delete files.
    fn names(&self, command: &str, fields: &Dict) -> Result<Vec<String>> {
        let names = self.ask(command, fields)?.to_vec().ok_or_else(|| unexpected(command))?;
        Ok(names.iter().map(Value::to_string).collect())
    }

    fn list(&self, saltenv: &str) -> Result<Listing> {
        let fields = dict! { "saltenv" => saltenv, "prefix" => "" };
        let (mut files, mut dirs) = (self.names("_file_list", &fields)?, self.names("_dir_list", &fields)?);
        dirs.retain(|dir| dir != ".");
        files.sort();
        dirs.sort();
        let links = self.ask("_symlink_list", &fields)?.as_dict().cloned().unwrap_or_default();
        let parents: HashSet<_> = files.iter().chain(&dirs).filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
        let empty_dirs = dirs.iter().filter(|dir| !parents.contains(dir.as_str())).cloned().collect();
        let links = links.iter().map(|(link, target)| (link.to_string(), target.to_string())).collect();
        Ok(Listing { files, dirs, empty_dirs, links })
    }

    fn fetched(&self, path: &str, saltenv: &str) -> Result<Option<Fetched>> {
        let Some(local) = self.files.cache.place(path, saltenv) else { return Ok(None) };
        remembered(&self.files.files, (path.into(), saltenv.into()), || {
            for _ in 0..DOWNLOAD_TRIES {
                let Some(Original { fields, checksum, mode, size }) = self.find(path, saltenv)? else {
                    return Ok(None);
                };
                let chunk = |offset| self.chunk(&fields, offset);
                if checksum.is_of(&local) || self.files.cache.download(&local, &checksum, size, chunk)? {
                    return Ok(Some(Fetched { local, mode }));
                }
            }
            Err(Error::Master(format!("salt://{path} does not match the checksum that the master gives for it")))
        })
    }

    /// Salt's master takes a `?` for the start of a query, unless the path has a `|` in front.
    fn find(&self, path: &str, saltenv: &str) -> Result<Option<Original>> {
        let examine = |path: &str| self.examine(dict! { "path" => path, "saltenv" => saltenv });
        let escaped = if path.contains('?') { examine(&format!("|{path}"))? } else { None };
        escaped.map_or_else(|| examine(path), |found| Ok(Some(found)))
    }

    fn examine(&self, fields: Dict) -> Result<Option<Original>> {
        const COMMAND: &str = "_file_hash_and_stat";
        let answer = self.ask(COMMAND, &fields)?.to_vec().ok_or_else(|| unexpected(COMMAND))?;
        let [hash, status] = &answer[..] else { return Err(unexpected(COMMAND)) };
        if !hash.is_true() {
            return Ok(None);
        }
        let mode = status.traverse("0", ":").and_then(|mode| u32::try_from(mode.as_i64()? & 0o7777).ok());
        let size = status.traverse("6", ":").and_then(|size| size.as_i64()?.try_into().ok()).unwrap_or(0);
        let checksum = Checksum::from_value(hash).ok_or_else(|| unexpected(COMMAND))?;
        Ok(Some(Original { fields, checksum, mode, size }))
    }

    fn chunk(&self, fields: &Dict, offset: usize) -> Result<Vec<u8>> {
        let fields = fields.shallow_copy();
        fields.insert("loc", offset);
        let data = self.ask("_serve_file", &fields)?.get("data").unwrap_or_default();
        data.as_bytes().map(Vec::from).ok_or_else(|| unexpected("_serve_file"))
    }
}

fn unexpected(command: &str) -> Error {
    Error::Master(format!("its answer to {command} is not what the protocol says"))
}

impl FileSource for Link {
    fn environments(&self) -> Result<Vec<String>> {
        remembered(&self.files.environments, (), || self.names("_file_envs", &Dict::new()))
    }

    fn listing(&self, saltenv: &str) -> Result<Arc<Listing>> {
        remembered(&self.files.listings, saltenv.into(), || self.list(saltenv).map(Arc::new))
    }

    fn fetch(&self, path: &str, saltenv: &str) -> Result<Option<PathBuf>> {
        Ok(self.fetched(path, saltenv)?.map(|file| file.local))
    }

    fn mode(&self, path: &str, saltenv: &str) -> Result<Option<u32>> {
        Ok(self.fetched(path, saltenv)?.and_then(|file| file.mode))
    }
}
