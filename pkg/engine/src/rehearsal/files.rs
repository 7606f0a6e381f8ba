//! `salt://` files for the job inside. The one outside fetches them, and the view mostly shows its copy.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use zester_fileserver::{FileSource, Listing};
use zester_host::Cache;
use zester_state::prelude::*;

use super::channel::{field, texts};
use super::inside::ask;

const CHUNK: u64 = 1 << 20;

/// Tells whether the view shows the very file that was fetched.
fn stamp(path: &Path) -> Value {
    path.metadata().ok().map(|found| format!("{} {:?}", found.len(), found.modified().ok())).into()
}

/// Outside. `None` for a request that is not about files.
pub fn answer(cx: &Context, what: &str, request: &Value) -> Result<Option<Value>> {
    let (path, saltenv) = (field(request, "path").to_string(), field(request, "saltenv").to_string());
    Ok(Some(match what {
        "environments" => cx.files().environments()?.into(),
        "listing" => {
            let Listing { files, dirs, empty_dirs, links } = &*cx.files().listing(&saltenv)?;
            let links: Dict = links.iter().collect();
            dict! { "files" => files.clone(), "dirs" => dirs.clone(), "empty_dirs" => empty_dirs.clone(), "links" => links }.into()
        }
        "folders" => cx.files().local_folders(&path, &saltenv).into(),
        "mode" => cx.files().mode(&path, &saltenv)?.into(),
        "fetch" => {
            cx.files().fetch(&path, &saltenv)?.map(|local| dict! { "stamp" => stamp(&local), "local" => local }).into()
        }
        "chunk" => {
            let Some(local) = cx.files().fetch(&path, &saltenv)? else { fail!("salt://{path} has gone") };
            let (mut file, mut chunk) = (zester_value::file::open(&local)?, Vec::new());
            file.seek(SeekFrom::Start(field(request, "offset").as_i64().unwrap_or(0).cast_unsigned()))?;
            file.take(CHUNK).read_to_end(&mut chunk)?;
            Value::Bytes(chunk.into())
        }
        _ => return Ok(None),
    }))
}

/// Inside.
#[derive(Default)]
pub struct RemoteFiles {
    /// For the files that the view does not show. It is set once there is a job.
    pub cache: std::cell::OnceCell<Cache>,
    listings: RefCell<HashMap<String, Arc<Listing>>>,
    copies: RefCell<HashMap<(String, String), PathBuf>>,
}

fn asked(what: &str, request: Dict) -> zester_fileserver::Result<Value> {
    ask(what, request).map_err(|error| zester_fileserver::Error::Master(error.message))
}

impl RemoteFiles {
    fn copy(&self, path: &str, saltenv: &str) -> Result<PathBuf> {
        let key = (path.to_owned(), saltenv.to_owned());
        if let Some(copy) = self.copies.borrow().get(&key) {
            return Ok(copy.clone());
        }
        let Some(cache) = self.cache.get() else { fail!("the rehearsal has no cache") };
        let (mut draft, mut offset) = (cache.draft()?, 0);
        loop {
            let chunk = ask("chunk", dict! { "path" => path, "saltenv" => saltenv, "offset" => offset })?;
            let Some(chunk) = chunk.as_bytes().filter(|chunk| !chunk.is_empty()) else { break };
            draft.write_all(chunk)?;
            offset += chunk.len();
        }
        let copy = cache.keep(draft, &self.copies.borrow().len().to_string())?;
        self.copies.borrow_mut().insert(key, copy.clone());
        Ok(copy)
    }
}

impl FileSource for RemoteFiles {
    fn environments(&self) -> zester_fileserver::Result<Vec<String>> {
        Ok(texts(&asked("environments", Dict::new())?))
    }

    fn listing(&self, saltenv: &str) -> zester_fileserver::Result<Arc<Listing>> {
        if let Some(known) = self.listings.borrow().get(saltenv) {
            return Ok(known.clone());
        }
        let listed = asked("listing", dict! { "saltenv" => saltenv })?;
        let [files, dirs, empty_dirs] = ["files", "dirs", "empty_dirs"].map(|name| texts(&field(&listed, name)));
        let links = field(&listed, "links").as_dict().cloned().unwrap_or_default();
        let links = links.iter().map(|(link, target)| (link.to_string(), target.to_string())).collect();
        let listing = Arc::new(Listing { files, dirs, empty_dirs, links });
        self.listings.borrow_mut().insert(saltenv.to_owned(), listing.clone());
        Ok(listing)
    }

    fn fetch(&self, path: &str, saltenv: &str) -> zester_fileserver::Result<Option<PathBuf>> {
        let fetched = asked("fetch", dict! { "path" => path, "saltenv" => saltenv })?;
        match fetched.get("local").map(|local| PathBuf::from(local.to_string())) {
            Some(local) if stamp(&local) != field(&fetched, "stamp") => {
                let unreadable = |error: Error| std::io::Error::other(error.message);
                self.copy(path, saltenv)
                    .map(Some)
                    .map_err(|error| zester_fileserver::Error::Read { path: local, source: unreadable(error) })
            }
            local => Ok(local),
        }
    }

    fn local_folders(&self, name: &str, saltenv: &str) -> Vec<PathBuf> {
        let folders = asked("folders", dict! { "path" => name, "saltenv" => saltenv });
        folders.iter().flat_map(texts).map(Into::into).collect()
    }

    fn mode(&self, path: &str, saltenv: &str) -> zester_fileserver::Result<Option<u32>> {
        Ok(asked("mode", dict! { "path" => path, "saltenv" => saltenv })?
            .as_i64()
            .and_then(|mode| mode.try_into().ok()))
    }
}
