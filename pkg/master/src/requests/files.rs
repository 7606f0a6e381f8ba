//! Answers minions' questions about files. Only the backend turns their names into paths.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use openssl::hash::{Hasher, MessageDigest};
use zester_config::{MasterSettings, Roots};
use zester_fileserver::git::{self, Remotes};
use zester_fileserver::{FileSource, Files, Found, Listing};
use zester_value::{Dict, Value, dict, msgpack};
use zester_wire::server::Request;
use zester_wire::{Fields, crypto, file_view};

use super::views::Views;
use crate::event::Event;
use crate::roster::{Minion, Stamp};
use crate::{Error, Master, Result, lock};

const CHUNK: u64 = 1 << 20;
const MAX_KEPT: usize = 10_000;
/// A batch is answered until one of these is used up. The minion asks again for the rest.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_TIME: Duration = Duration::from_secs(1);
/// A listing is kept for this many times as long as it took to make: a small tree is always fresh, and a large one
/// does not take over the master.
const LISTING_LIFE: u32 = 20;
const MAX_LISTING_LIFE: Duration = Duration::from_secs(20);
/// How often a request that waits for a remote's first fetch looks again.
const FETCH_POLL: Duration = Duration::from_millis(200);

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

impl Master {
    pub(crate) fn keep_fetching(self: &Arc<Self>) -> Result<()> {
        let master = Arc::downgrade(self);
        let announce = move |has_changed: bool| {
            if let Some(master) = master.upgrade().filter(|master| master.settings.sources.fires_events) {
                let data = dict! { "backend" => "gitfs", "changed" => has_changed };
                master.bus.emit(|| Event::Fired { tag: git::UPDATE_TAG, data, cause: None });
            }
        };
        Ok(git::keep_fetching(&self.settings.sources, Arc::new(announce))?)
    }

    pub(super) async fn serve_files(
        self: &Arc<Self>,
        minion: &Minion,
        request: &Arc<Request>,
        answer: impl Fn(&FileServer, &Request) -> Result<Value> + Copy + Send + 'static,
    ) -> Result<Vec<u8>> {
        let reply = move |master: &Self, request: &Request| Ok(request.reply(&answer(&master.files, request)?)?);
        match self.once_fetched(minion, request, reply).await {
            // Salt's minion would take any answer for the files, so the master hangs up on it.
            Err(Error::FileServer(fault)) if request.fields.0.contains(file_view::FIELD) => {
                tracing::error!(minion = %minion.id, "{fault}");
                Ok(request.reply(&dict! { file_view::FAULT => fault.to_string() }.into())?)
            }
            reply => reply,
        }
    }

    /// As `on_thread`, but waits for a remote's first fetch, and holds no thread while it does.
    pub(super) async fn once_fetched<T: Send + 'static>(
        self: &Arc<Self>,
        minion: &Minion,
        request: &Arc<Request>,
        work: impl Fn(&Self, &Request) -> Result<T> + Copy + Send + 'static,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            match self.on_thread(minion, request, work).await {
                Err(Error::FileServer(zester_fileserver::Error::FirstFetch(_)))
                    if started.elapsed() < git::PATIENCE => {}
                outcome => return outcome,
            }
            tokio::time::sleep(FETCH_POLL).await;
        }
    }
}

struct KeptListing {
    listing: Arc<Listing>,
    of: Weak<Remotes>,
    until: Instant,
}

pub struct FileServer {
    roots: Roots,
    views: Views,
    hash_type: String,
    digest: MessageDigest,
    listings: Mutex<HashMap<String, KeptListing>>,
    hashes: Mutex<HashMap<PathBuf, (Stamp, String)>>,
}

impl FileServer {
    pub fn new(settings: &MasterSettings) -> Result<Self> {
        let (roots, hash_type) = (settings.file_roots.clone(), settings.hash_type.clone());
        let unknown = || zester_wire::Error::Name { what: "`hash_type`", text: hash_type.clone() };
        let digest = MessageDigest::from_name(&hash_type).ok_or_else(unknown)?;
        let views = Views::new(settings.sources.clone());
        Ok(Self { roots, views, hash_type, digest, listings: Mutex::default(), hashes: Mutex::default() })
    }

    /// Has the next job see the files as they are now.
    pub fn refresh(&self) {
        lock(&self.listings).clear();
    }

    /// Of these environments, or with none of all. Gives those that had one.
    pub fn forget_listings(&self, environments: &[String]) -> Vec<String> {
        let is_named = |name: &String, _: &mut _| environments.is_empty() || environments.contains(name);
        let mut forgotten: Vec<_> = lock(&self.listings).extract_if(is_named).map(|(name, _)| name).collect();
        forgotten.sort();
        forgotten
    }

    pub fn environments(&self) -> Result<Vec<String>> {
        Ok(Files::with_remotes(&self.roots, &self.views.newest()).environments()?)
    }

    pub fn has(&self, path: &str, saltenv: &str) -> Result<bool> {
        Ok(Files::with_remotes(&self.roots, &self.views.newest()).find(path, saltenv)?.is_some())
    }

    fn view(&self, request: &Request) -> Arc<Remotes> {
        match request.fields.number(file_view::FIELD) {
            Ok(view) => self.views.of_job(&request.id, view),
            Err(_) => self.views.newest(),
        }
    }

    pub(super) fn answer(&self, query: FileQuery, request: &Request) -> Result<Value> {
        let remotes = self.view(request);
        self.look_up(query, &request.fields, &Files::with_remotes(&self.roots, &remotes), &remotes)
    }

    /// A file that cannot be served fails only its own request, since the job may never come to need it.
    pub(super) fn answer_batch(&self, batch: &Request) -> Result<Value> {
        let requests = batch.fields.value("requests").to_vec().ok_or(zester_wire::Error::Field("requests"))?;
        let (remotes, started) = (self.view(batch), Instant::now());
        let (source, mut answers, mut bytes) = (Files::with_remotes(&self.roots, &remotes), Vec::new(), 0);
        for request in requests.into_iter().take(file_view::LARGEST_BATCH) {
            let fields = Fields::of(request)?;
            let query = FileQuery::named(&fields.text("cmd")?).ok_or(zester_wire::Error::Field("cmd"))?;
            let answer = match self.look_up(query, &fields, &source, &remotes) {
                Err(wait @ Error::FileServer(zester_fileserver::Error::FirstFetch(_))) => return Err(wait),
                Err(Error::Wire(malformed)) => return Err(malformed.into()),
                Err(fault) => {
                    tracing::error!(minion = %batch.id, "{fault}");
                    dict! { file_view::FAULT => fault.to_string() }.into()
                }
                Ok(answer) => answer,
            };
            bytes += msgpack::pack(&answer).len();
            answers.push(answer);
            if bytes >= BATCH_BYTES || started.elapsed() >= BATCH_TIME {
                break;
            }
        }
        Ok(answers.into())
    }

    fn look_up(&self, query: FileQuery, fields: &Fields, source: &Files, remotes: &Arc<Remotes>) -> Result<Value> {
        let saltenv =
            fields.0.get("saltenv").filter(|name| !name.is_none()).map_or("base".into(), |name| name.to_string());
        let prefix = fields.optional_text("prefix").unwrap_or_default();
        let is_wanted = |path: &&String| path.starts_with(prefix.trim_matches('/'));
        let mut name = fields.optional_text("path").unwrap_or_default();
        // Salt's way to say that a `?` in the path is part of the name.
        if name.starts_with('|') && source.fetch(&name, &saltenv)?.is_none() {
            name.remove(0);
        }
        let (file, listing) = (|| source.find(&name, &saltenv), || self.listing(source, remotes, &saltenv));
        Ok(match query {
            FileQuery::Environments => source.environments()?.into(),
            FileQuery::Files => listing()?.files.iter().filter(is_wanted).collect(),
            FileQuery::Folders => listing()?.dirs.iter().filter(is_wanted).collect(),
            FileQuery::EmptyFolders => listing()?.empty_dirs.iter().filter(is_wanted).collect(),
            FileQuery::Links => listing()?.links.iter().filter(|(path, _)| is_wanted(path)).collect::<Dict>().into(),
            FileQuery::Find => match file()? {
                Some(file) => {
                    let back = if file.is_of_git { "gitfs" } else { "roots" };
                    dict! { "path" => &file.path, "rel" => &name, "stat" => stat(&file)?, "back" => back }.into()
                }
                None => dict! { "path" => "", "rel" => "" }.into(),
            },
            FileQuery::Hash => file()?.map_or_else(|| Ok("".into()), |file| self.hash(&file.path))?,
            FileQuery::HashAndStat => match file()? {
                Some(file) => vec![self.hash(&file.path)?, stat(&file)?].into(),
                None => vec!["".into(), Value::None].into(),
            },
            FileQuery::Content => match file()? {
                Some(Found { path, .. }) => {
                    let data = chunk(&path, fields.number("loc")?).map_err(Error::file(&path))?;
                    dict! { "data" => Value::bytes(data), "dest" => &name }.into()
                }
                None => dict! { "data" => "", "dest" => "" }.into(),
            },
        })
    }

    fn listing(&self, source: &Files, remotes: &Arc<Remotes>, saltenv: &str) -> Result<Arc<Listing>> {
        let (started, of) = (Instant::now(), Arc::downgrade(remotes));
        if let Some(kept) = lock(&self.listings).get(saltenv).filter(|kept| kept.until > started && kept.of.ptr_eq(&of))
        {
            return Ok(kept.listing.clone());
        }
        let listing = source.listing(saltenv)?;
        let until = Instant::now() + (started.elapsed() * LISTING_LIFE).min(MAX_LISTING_LIFE);
        let mut listings = lock(&self.listings);
        listings.retain(|_, kept| kept.until > started);
        listings.insert(saltenv.into(), KeptListing { listing: listing.clone(), of, until });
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

/// Python's `os.stat` as a list. The file may be a copy, so the original's permissions stand for its own.
fn stat(file: &Found) -> Result<Value> {
    let info = file.path.metadata().map_err(Error::file(&file.path))?;
    let mode = info.mode() & !0o7777 | file.mode()?;
    let numbers =
        [mode.into(), info.ino(), info.dev(), info.nlink(), info.uid().into(), info.gid().into(), info.size()];
    Ok(numbers
        .map(Value::from)
        .into_iter()
        .chain([info.atime(), info.mtime(), info.ctime()].map(Value::from))
        .collect())
}
