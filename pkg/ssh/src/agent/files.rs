//! `salt://` files. They stay in memory, and only one that a state wants by its path reaches the scratch folder.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use zester_fileserver::{Error, FileSource, Listing, MAX_READ_BYTES, Result, stays_inside};

use super::link::Link;
use crate::protocol::{Answer, Data, Found, Lookup, Name, Request};

/// How many expected files one request names.
const MOST_AHEAD: usize = 1000;

#[derive(Default)]
pub struct Known {
    folder: PathBuf,
    found: RefCell<BTreeMap<Lookup, Found>>,
    looked_up: RefCell<BTreeSet<Lookup>>,
    /// The soonest first.
    expected: RefCell<VecDeque<Name>>,
    listings: RefCell<HashMap<String, Arc<Listing>>>,
    written: RefCell<BTreeSet<Name>>,
}

impl Known {
    pub fn new(folder: PathBuf, foreseen: Vec<(Lookup, Found)>) -> Self {
        Self { folder, found: BTreeMap::from_iter(foreseen).into(), ..Self::default() }
    }

    fn ahead(&self) -> Vec<Name> {
        let (mut expected, found) = (self.expected.borrow_mut(), self.found.borrow());
        expected.retain(|name| !found.contains_key(&Lookup::File(name.clone())));
        expected.iter().take(MOST_AHEAD).cloned().collect()
    }

    pub fn looked_up(&self) -> Vec<Lookup> {
        self.looked_up.take().into_iter().collect()
    }
}

fn unexpected() -> Error {
    Error::Master("zester-ssh answered another question".into())
}

impl Link {
    fn look(&self, lookup: Lookup) -> Result<Found> {
        let known = || self.files.found.borrow().get(&lookup).cloned();
        if known().is_none() {
            let request = Request::Look(lookup.clone(), self.files.ahead());
            let Answer::Found(found) = self.ask(&request).map_err(Error::Master)? else { return Err(unexpected()) };
            self.files.found.borrow_mut().extend(found);
        }
        self.files.looked_up.borrow_mut().insert(lookup.clone());
        known().ok_or_else(unexpected)
    }

    /// The file's name and mode, and a small one's content.
    fn file(&self, path: &str, saltenv: &str) -> Result<Option<(Name, u32, Option<Data>)>> {
        if !stays_inside(path) || !stays_inside(saltenv) {
            return Ok(None);
        }
        let name = Name { saltenv: saltenv.into(), path: path.into() };
        match self.look(Lookup::File(name.clone()))? {
            Found::File { mode, content } => Ok(Some((name, mode, content))),
            Found::NoFile => Ok(None),
            _ => Err(unexpected()),
        }
    }

    /// All the pieces are read even after `take` has failed, so that the next answer is the next request's.
    fn download(&self, name: &Name, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut answer, mut outcome) = (self.ask(&Request::Content(name.clone())), Ok(()));
        loop {
            match answer.map_err(Error::Master)? {
                Answer::Data(piece) if piece.bytes().is_empty() => return outcome,
                Answer::Data(piece) => outcome = outcome.and_then(|()| take(piece.bytes())),
                _ => return Err(unexpected()),
            }
            answer = self.listen();
        }
    }
}

impl FileSource for Link {
    fn environments(&self) -> Result<Vec<String>> {
        if let Found::Environments(names) = self.look(Lookup::Environments)? { Ok(names) } else { Err(unexpected()) }
    }

    fn listing(&self, saltenv: &str) -> Result<Arc<Listing>> {
        if let Some(known) = self.files.listings.borrow().get(saltenv) {
            return Ok(known.clone());
        }
        let Found::Listing { files, dirs, empty_dirs, links } = self.look(Lookup::Listing(saltenv.into()))? else {
            return Err(unexpected());
        };
        let listing = Arc::new(Listing { files, dirs, empty_dirs, links });
        self.files.listings.borrow_mut().insert(saltenv.into(), listing.clone());
        Ok(listing)
    }

    fn fetch(&self, path: &str, saltenv: &str) -> Result<Option<PathBuf>> {
        let Some((name, _, content)) = self.file(path, saltenv)? else { return Ok(None) };
        let local = self.files.folder.join(saltenv).join(path);
        if self.files.written.borrow().contains(&name) {
            return Ok(Some(local));
        }
        let unwritable = |error: io::Error| Error::Master(format!("cannot write {}: {error}", local.display()));
        let made = local.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&local));
        let mut copy = made.map_err(unwritable)?;
        let mut write = |bytes: &[u8]| copy.write_all(bytes).map_err(unwritable);
        let outcome = match content {
            Some(content) => write(content.bytes()),
            None => self.download(&name, write),
        };
        // Half a file would keep a full disk full for the states that follow.
        outcome.inspect_err(|_| _ = fs::remove_file(&local))?;
        self.files.written.borrow_mut().insert(name);
        Ok(Some(local))
    }

    fn mode(&self, path: &str, saltenv: &str) -> Result<Option<u32>> {
        Ok(self.file(path, saltenv)?.map(|(_, mode, _)| mode))
    }

    fn expect(&self, files: &mut dyn Iterator<Item = (String, Arc<str>)>) {
        let names: Vec<_> = files.map(|(path, saltenv)| Name { saltenv: saltenv.to_string(), path }).collect();
        names.into_iter().rev().for_each(|name| self.files.expected.borrow_mut().push_front(name));
    }

    fn read(&self, path: &str, saltenv: &str) -> Result<Option<Arc<[u8]>>> {
        let (name, mut whole) = match self.file(path, saltenv)? {
            None => return Ok(None),
            Some((_, _, Some(content))) => return Ok(Some(content.bytes().into())),
            Some((name, _, None)) => (name, Vec::new()),
        };
        self.download(&name, |piece| {
            whole.extend(piece);
            if whole.len() as u64 > MAX_READ_BYTES { Err(Error::TooLarge(path.into())) } else { Ok(()) }
        })?;
        Ok(Some(whole.into()))
    }
}
