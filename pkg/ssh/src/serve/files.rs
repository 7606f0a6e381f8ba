//! Files for one host, with few round trips: it gets at once what it used last time, and with each answer what it expects.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use zester_engine::Call;
use zester_fileserver::{Error, FileSource, Files, Result};
use zester_value::{Value, file};

use crate::cache::Cache;
use crate::protocol::{Answer, Data, Found, Lookup, Name};
use crate::reach::Connection;

/// A file up to this size comes with the answer that it exists.
const SMALL: u64 = 256 << 10;
const PIECE: u64 = 1 << 20;
/// The most content that one message brings unasked.
const MOST_FORESEEN: usize = 8 << 20;
const MOST_REMEMBERED: usize = 20_000;
const KIND: &str = "lookups";

pub(crate) struct Supply<'a> {
    files: &'a Files,
    cache: &'a Cache,
    /// The host and the call.
    key: String,
    last_time: Vec<Lookup>,
    sent: BTreeSet<Lookup>,
}

impl<'a> Supply<'a> {
    pub fn new(files: &'a Files, cache: &'a Cache, id: &str, call: &Call) -> Self {
        let key = format!("{id}\n{}\n{}", call.function, call.args.first().cloned().unwrap_or_default());
        let last_time = cache.recall(KIND, &key).unwrap_or_default();
        Self { files, cache, key, last_time, sent: BTreeSet::new() }
    }

    pub fn foreseen(&mut self) -> Vec<(Lookup, Found)> {
        self.unasked(self.last_time.clone())
    }

    pub fn remember(&self, looked_up: &[Lookup]) {
        let kept = &looked_up[..looked_up.len().min(MOST_REMEMBERED)];
        if kept != self.last_time {
            self.cache.remember(KIND, &self.key, &kept);
        }
    }

    pub fn answer(&mut self, lookup: Lookup, ahead: Vec<Name>) -> Answer {
        let found = match self.find(&lookup) {
            Ok(found) => found,
            Err(error) => return Answer::Fault(error.to_string()),
        };
        self.sent.insert(lookup.clone());
        let ahead = self.unasked(ahead.into_iter().map(Lookup::File).collect());
        Answer::Found([(lookup, found)].into_iter().chain(ahead).collect())
    }

    /// One that fails is left out, and fails when it is asked for.
    fn unasked(&mut self, lookups: Vec<Lookup>) -> Vec<(Lookup, Found)> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        for lookup in lookups {
            if bytes > MOST_FORESEEN || all.len() >= MOST_REMEMBERED {
                break;
            }
            let Some(Ok(found)) = (!self.sent.contains(&lookup)).then(|| self.find(&lookup)) else { continue };
            if let Found::File { content: Some(content), .. } = &found {
                bytes += content.bytes().len();
            }
            self.sent.insert(lookup.clone());
            all.push((lookup, found));
        }
        all
    }

    fn find(&self, lookup: &Lookup) -> Result<Found> {
        Ok(match lookup {
            Lookup::Environments => Found::Environments(self.files.environments()?),
            Lookup::Listing(saltenv) => {
                let all = self.files.listing(saltenv)?;
                let (files, dirs) = (all.files.clone(), all.dirs.clone());
                Found::Listing { files, dirs, empty_dirs: all.empty_dirs.clone(), links: all.links.clone() }
            }
            Lookup::File(Name { saltenv, path }) => {
                let Some(found) = self.files.find(path, saltenv)? else { return Ok(Found::NoFile) };
                let unreadable = |source| Error::Read { path: found.path.clone(), source };
                let is_small = found.path.metadata().map_err(unreadable)?.len() <= SMALL;
                let content = is_small.then(|| file::read(&found.path, PIECE)).transpose().map_err(unreadable)?;
                Found::File { mode: found.mode()?, content: content.map(|bytes| Data(Value::bytes(bytes))) }
            }
        })
    }

    /// Sends all but the last, empty piece. The outer error is the connection's, and the inner one the file's.
    pub fn stream(&self, name: &Name, connection: &Connection) -> io::Result<std::result::Result<(), String>> {
        let stamp = |file: &std::fs::File| file.metadata().ok().map(|it| (it.len(), it.mtime(), it.mtime_nsec()));
        let fault = |cause: &dyn std::fmt::Display| Ok(Err(format!("cannot send salt://{}: {cause}", name.path)));
        let source = match self.files.find(&name.path, &name.saltenv).map(|found| found.map(|it| file::open(&it.path)))
        {
            Ok(Some(Ok(source))) => source,
            Ok(Some(Err(cause))) => return fault(&cause),
            Ok(None) => return fault(&"it has gone"),
            Err(cause) => return fault(&cause),
        };
        let before = stamp(&source);
        loop {
            let mut piece = Vec::new();
            match (&source).take(PIECE).read_to_end(&mut piece) {
                Ok(0) if stamp(&source) == before => return Ok(Ok(())),
                Ok(0) => return fault(&"it changed while it was read"),
                Ok(_) => connection.send(&Answer::Data(Data(Value::bytes(piece))))?,
                Err(cause) => return fault(&cause),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(path: &str) -> Name {
        Name { saltenv: "base".into(), path: path.into() }
    }

    fn named(path: &str) -> Lookup {
        Lookup::File(name(path))
    }

    fn brought(answer: Answer) -> Vec<(Lookup, Found)> {
        if let Answer::Found(found) = answer { found } else { panic!("a fault") }
    }

    #[test]
    fn expected_files_cost_one_round_trip_and_a_second_call_none() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(top.path().join("roots/many")).unwrap();
        let paths: Vec<_> = (0..50).map(|number| format!("many/{number}")).collect();
        for path in paths.iter().map(String::as_str).chain(["other", "../outside"]) {
            std::fs::write(top.path().join("roots").join(path), path).unwrap();
        }
        let files = Files::of_roots(vec![("base".into(), vec![top.path().join("roots")])]);
        let (cache, call) = (Cache(top.path().join("cache")), Call::default());
        let mut first = Supply::new(&files, &cache, "web1", &call);
        assert_eq!(brought(first.answer(named(&paths[0]), paths.iter().map(|it| name(it)).collect())).len(), 50);
        for outside in ["../outside", "many/../../outside", &top.path().join("outside").display().to_string()] {
            assert!(matches!(brought(first.answer(named(outside), Vec::new()))[..], [(_, Found::NoFile)]));
        }
        first.remember(&[named("other")]);

        std::fs::write(top.path().join("roots/other"), "newer").unwrap();
        let foreseen = Supply::new(&files, &cache, "web1", &call).foreseen();
        assert!(
            matches!(&foreseen[..], [(_, Found::File { content: Some(content), .. })] if content.bytes() == b"newer")
        );
        assert!(Supply::new(&files, &cache, "web2", &call).foreseen().is_empty());
    }
}
