//! `pillar_cache`: compiled pillars, kept until their time is up or someone asks for fresh ones.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use zester_config::MasterSettings;
use zester_value::{Dict, Value, dict, msgpack, secret};
use zester_wire::MinionId;

use crate::keys::create_private_folder;
use crate::roster::Minion;
use crate::{Error, Result, lock};

const FORMAT: i64 = 1;
/// A minion names its own environments.
const ENTRIES_OF_A_MINION: usize = 8;

/// What a pillar was asked for with.
#[derive(Clone, PartialEq)]
pub struct Environments {
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
}

struct Entry {
    environments: Environments,
    /// The minion's public key: its successor under the same id is another host.
    key: String,
    /// In milliseconds since 1970.
    compiled: i64,
    /// Packed, which takes a fraction of the memory.
    pillar: Vec<u8>,
}

#[derive(Default)]
struct Memory {
    /// The newest first.
    entries: HashMap<MinionId, Vec<Entry>>,
    /// How often each minion's have been cleared.
    clearings: HashMap<MinionId, u64>,
}

/// Every method blocks.
pub struct PillarCache {
    ttl: Duration,
    /// A file for each minion. A pillar with something decrypted stays in memory all the same.
    folder: Option<PathBuf>,
    memory: Mutex<Memory>,
}

impl PillarCache {
    pub fn open(settings: &MasterSettings) -> Result<Option<Self>> {
        let (cache, folder) = (settings.sources.pillar_cache, settings.cache_dir.join("pillars"));
        let is_on_disk = cache.is_some_and(|cache| cache.on_disk);
        match is_on_disk {
            true => create_private_folder(&folder)?,
            // Nothing clears them meanwhile, so they must not come back with the setting.
            false => if_present(fs::remove_dir_all(&folder)).map_err(Error::file(&folder))?,
        }
        Ok(cache.map(|cache| Self { ttl: cache.ttl, folder: is_on_disk.then_some(folder), memory: Mutex::default() }))
    }

    /// The newest of the minion's pillars that `is_wanted`.
    pub fn get(&self, minion: &Minion, is_wanted: impl Fn(&Environments) -> bool) -> Result<Option<Dict>> {
        let (key, on_disk, memory) = (minion.key.to_pem()?, self.read(&minion.id), lock(&self.memory));
        let all = memory.entries.get(&minion.id).into_iter().flatten().chain(&on_disk);
        let usable = all.filter(|entry| entry.key == key && self.is_fresh(entry) && is_wanted(&entry.environments));
        let newest = usable.max_by_key(|entry| entry.compiled);
        Ok(newest.and_then(|entry| msgpack::unpack(&entry.pillar).ok()?.as_dict().cloned()))
    }

    /// For [`Self::put`], from before the pillar is compiled.
    pub fn clearings(&self, id: &MinionId) -> u64 {
        lock(&self.memory).clearings.get(id).copied().unwrap_or(0)
    }

    /// It keeps nothing that was compiled before the latest clearing.
    pub fn put(&self, minion: &Minion, environments: Environments, pillar: &Dict, clearings: u64) -> Result<()> {
        let (key, compiled) = (minion.key.to_pem()?, Timestamp::now().as_millisecond());
        let entry = Entry { environments, key, compiled, pillar: msgpack::pack(&pillar.clone().into()) };
        let add = |entries: &mut Vec<Entry>| {
            entries.retain(|other| other.environments != entry.environments && self.is_fresh(other));
            entries.insert(0, entry);
            entries.truncate(ENTRIES_OF_A_MINION);
        };
        let mut memory = lock(&self.memory);
        if memory.clearings.get(&minion.id).copied().unwrap_or(0) != clearings {
            return Ok(());
        }
        if self.folder.is_none() || pillar.contains(secret::PILLAR_KEY) {
            add(memory.entries.entry(minion.id.clone()).or_default());
            return Ok(());
        }
        self.edit(&minion.id, add)
    }

    /// Those of one `pillarenv`, or all.
    pub fn clear(&self, id: &MinionId, pillarenv: Option<&str>) -> Result<()> {
        let stays = |entry: &Entry| pillarenv.is_some() && entry.environments.pillarenv.as_deref() != pillarenv;
        let mut memory = lock(&self.memory);
        *memory.clearings.entry(id.clone()).or_default() += 1;
        memory.entries.get_mut(id).into_iter().for_each(|entries| entries.retain(stays));
        self.edit(id, |entries| entries.retain(stays))
    }

    /// Drops what is too old to be served.
    pub fn prune(&self) -> Result<()> {
        let mut memory = lock(&self.memory);
        memory.entries.retain(|_, entries| {
            entries.retain(|entry| self.is_fresh(entry));
            !entries.is_empty()
        });
        let Some(folder) = &self.folder else { return Ok(()) };
        let is_old = |path: &PathBuf| {
            let changed = path.metadata().and_then(|info| info.modified());
            changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > self.ttl))
        };
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(is_old).try_for_each(fs::remove_file).map_err(Error::file(folder))
    }

    fn is_fresh(&self, entry: &Entry) -> bool {
        let age = u64::try_from(Timestamp::now().as_millisecond().saturating_sub(entry.compiled));
        age.is_ok_and(|age| Duration::from_millis(age) < self.ttl)
    }

    /// A file that is damaged, or of another format, holds nothing.
    fn read(&self, id: &MinionId) -> Vec<Entry> {
        let file = self.folder.as_ref().and_then(|folder| fs::read(folder.join(id.as_str())).ok());
        file.and_then(|file| unpack(&file)).unwrap_or_default()
    }

    /// The caller holds the lock.
    fn edit(&self, id: &MinionId, change: impl FnOnce(&mut Vec<Entry>)) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let (path, mut entries) = (folder.join(id.as_str()), self.read(id));
        change(&mut entries);
        if entries.is_empty() {
            return if_present(fs::remove_file(&path)).map_err(Error::file(&path));
        }
        create_private_folder(folder)?;
        replace(folder, &path, &pack(entries)).map_err(Error::file(&path))
    }
}

fn replace(folder: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

fn if_present(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The file is not synced, so a checksum follows it.
fn pack(entries: Vec<Entry>) -> Vec<u8> {
    let fields = |Entry { environments: Environments { saltenv, pillarenv }, key, compiled, pillar }| {
        let pillar = Value::bytes(pillar);
        dict! { "saltenv" => saltenv, "pillarenv" => pillarenv, "key" => key, "compiled" => compiled, "pillar" => pillar }
    };
    let entries: Value = entries.into_iter().map(fields).collect();
    let packed = msgpack::pack(&dict! { "format" => FORMAT, "entries" => entries }.into());
    [&packed[..], &openssl::sha::sha256(&packed)].concat()
}

fn unpack(file: &[u8]) -> Option<Vec<Entry>> {
    let (packed, _) = file.split_last_chunk().filter(|(packed, sum)| openssl::sha::sha256(packed) == **sum)?;
    let file = msgpack::unpack(packed).ok().filter(|file| file.get("format") == Some(FORMAT.into()))?;
    let entry = |fields: &Value| {
        let text = |name| Some(fields.get(name)?.as_str()?.to_owned());
        Some(Entry {
            environments: Environments { saltenv: text("saltenv"), pillarenv: text("pillarenv") },
            key: text("key")?,
            compiled: fields.get("compiled")?.as_i64()?,
            pillar: fields.get("pillar")?.as_bytes()?.to_vec(),
        })
    };
    file.get("entries")?.to_vec()?.iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens_and_a_damaged_file_holds_nothing() {
        let packed = b"\x82\xa6format\x01\xa7entries\x91\x85\xa7saltenv\xc0\xa9pillarenv\xa3dev\xa3key\xa1k\
            \xa8compiled\x07\xa6pillar\xc4\x04\x81\xa1a\x01";
        let mut file = [&packed[..], &openssl::sha::sha256(packed)].concat();
        let entries = unpack(&file).unwrap();
        assert_eq!(
            (entries[0].environments.pillarenv.as_deref(), &*entries[0].pillar),
            (Some("dev"), &b"\x81\xa1a\x01"[..])
        );
        file[packed.len() - 1] = 0;
        assert!(unpack(&file).is_none() && unpack(b"").is_none());
    }
}
