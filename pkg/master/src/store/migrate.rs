//! `store.migrate`: copying the key folders and the embedded store into the shared database.
//!
//! The database remembers a digest of each record that it was given. So a second run copies what has changed here since,
//! and leaves alone what has been changed or deleted there.

use std::collections::{BTreeMap, BTreeSet};

use openssl::sha::sha256;
use zester_config::MasterSettings;
use zester_value::{Dict, dict};
use zester_wire::MinionId;
use zester_wire::operator::{Operator, Rollout};

use super::embedded::{Export, ExportedJob};
use super::embedded_file;
use super::shared::named;
use super::shared::statements::{self, DataRows, JobRow, ReturnRows};
use crate::database::{Connection, Database, Lock};
use crate::keys::table::{self, Filed};
use crate::keys::{Folders, KeyState};
use crate::rollouts::ROLLOUTS;
use crate::{Error, Result};

const BYTES_AT_ONCE: usize = 8 << 20;

/// By a record's name.
type Digests = BTreeMap<String, Vec<u8>>;

struct Migration<'a> {
    connection: &'a Connection,
    /// Tells this master's records from another's.
    source: String,
}

/// The names of the records that have changed here since the last run.
#[derive(Default)]
struct Plan {
    copied: BTreeSet<String>,
    /// The database has something else for them, which stays.
    conflicts: Vec<String>,
}

/// Gives how many of each kind were copied. It changes nothing here.
pub fn migrate(settings: &MasterSettings) -> Result<Dict> {
    let unset = || Error::Refused("set `database: postgresql://...` in the master's configuration first".into());
    let (database, path) = (Database::open(settings.database.as_ref().ok_or_else(unset)?)?, embedded_file(settings));
    let exists = path.try_exists().map_err(Error::file(&path))?;
    let mut export = if exists { Export::open(&path)? } else { None };
    let is_in_use = exists && export.is_none();
    if is_in_use {
        let copied = Operator::connect(&settings.sock_dir).and_then(|mut master| master.copy_store());
        copied.map_err(|error| Error::file(&path)(format!("it is in use, and the master gives no copy: {error}")))?;
        export = Some(Export::open_copy(&path)?.ok_or_else(|| Error::file(&path)("another migration is under way"))?);
    }
    database.with(|connection| {
        let migration = Migration { connection, source: format!("{} {}", settings.id, settings.pki_dir.display()) };
        let keys = migration.keys(&Folders::new(&settings.pki_dir))?;
        let report = dict! { "keys" => keys.copied.len() };
        if let Some(export) = &export {
            let (jobs, returns) = migration.jobs(export)?;
            let (data, (tokens, rollouts)) = (migration.data(export)?, migration.shelves(export, is_in_use)?);
            let more = dict! { "jobs" => jobs, "returns" => returns, "minion_data" => data, "tokens" => tokens, "rollouts" => rollouts };
            report.extend(more.iter());
        }
        if !keys.conflicts.is_empty() {
            report.insert("conflicting_keys", keys.conflicts);
        }
        if is_in_use {
            report.insert("comment", "The master still uses its embedded store. Restart it, and run this again for the rest.");
        }
        Ok(report)
    })
}

fn key_digests<'a>(keys: impl Iterator<Item = (&'a MinionId, &'a Filed)>) -> Digests {
    let digest = |filed: &Filed| {
        sha256(filed.0.each_ref().map(|pem| pem.as_deref().unwrap_or_default().trim()).join("|").as_bytes())
    };
    keys.filter(|(_, filed)| **filed != Filed::default())
        .map(|(id, filed)| (id.to_string(), digest(filed).into()))
        .collect()
}

/// Neither a minion's id nor a shelf's name has a slash.
fn name((first, second): (&str, &str)) -> String {
    format!("{first}/{second}")
}

impl Migration<'_> {
    fn digests(&self, query: &'static str) -> Result<Digests> {
        Ok(named(&self.connection.rows(query, &[])?)?.into_iter().collect())
    }

    fn imported(&self, kind: &str) -> Result<Digests> {
        let query = "SELECT name, digest FROM imported WHERE source = $1 AND kind = $2";
        Ok(named(&self.connection.rows(query, &[&self.source, &kind])?)?.into_iter().collect())
    }

    /// Notes them as imported too, so the caller copies them in the same transaction.
    fn plan(&self, kind: &str, here: &Digests, there: &Digests) -> Result<Plan> {
        let (imported, mut plan, mut settled) = (self.imported(kind)?, Plan::default(), Vec::new());
        for name in here.keys().chain(imported.keys().filter(|name| !here.contains_key(*name))) {
            match [here, &imported, there].map(|digests| digests.get(name)) {
                [here, imported, _] if here == imported => {}
                [here, imported, there] if there != here && there != imported => plan.conflicts.push(name.clone()),
                [here, _, there] => {
                    plan.copied.extend((here != there).then(|| name.clone()));
                    settled.push((name, here));
                }
            }
        }
        let (names, digests): (Vec<_>, Vec<_>) = settled.into_iter().unzip();
        let forget = "DELETE FROM imported WHERE source = $1 AND kind = $2 AND name = ANY($3)";
        let note = "INSERT INTO imported SELECT $1::text, $2::text, * FROM unnest($3::text[], $4::bytea[]) AS given (name, digest)
            WHERE digest IS NOT NULL";
        self.connection.execute(forget, &[&self.source, &kind, &names])?;
        self.connection.execute(note, &[&self.source, &kind, &names, &digests]).map(|_| plan)
    }

    fn keys(&self, folders: &Folders) -> Result<Plan> {
        let mut here = BTreeMap::<MinionId, Filed>::new();
        for state in KeyState::ALL {
            for (id, pem) in folders.read_all(state, folders.list(state)?)? {
                let filed = here.entry(id).or_default();
                if state == KeyState::Rejected {
                    // As at a sign-in, that overrules.
                    (filed[KeyState::Accepted], filed[KeyState::Pending]) = (None, None);
                }
                filed[state] = Some(pem);
            }
        }
        self.connection.exclusively(Lock::Keys, || {
            let (there, imported) = (table::read(self.connection, None)?, self.imported("key")?);
            // A minion may have offered its key to the database before this ran.
            let counts = |(id, filed): &(&MinionId, &Filed)| {
                filed[KeyState::Accepted].is_some()
                    || filed[KeyState::Rejected].is_some()
                    || imported.contains_key(id.as_str())
            };
            let plan = self.plan("key", &key_digests(here.iter()), &key_digests(there.iter().filter(counts)))?;
            let (ids, none) =
                (plan.copied.iter().map(|id| id.parse()).collect::<Result<Vec<MinionId>, _>>()?, Filed::default());
            let rows: Vec<_> = ids.iter().map(|id| (id, here.get(id).unwrap_or(&none))).collect();
            table::write(self.connection, &rows, true)?;
            // Their data has gone with their old keys, and is to be copied again.
            let forget =
                "DELETE FROM imported WHERE source = $1 AND kind = 'data' AND split_part(name, '/', 1) = ANY($2)";
            self.connection.execute(forget, &[&self.source, &Vec::from_iter(&plan.copied)]).map(|_| plan)
        })
    }

    /// Gives how many jobs and returns were new.
    fn jobs(&self, export: &Export) -> Result<(usize, usize)> {
        let (mut jobs, mut returns) = (0, 0);
        export.each_job(|job| {
            jobs += 1 - statements::known_jobs(self.connection, vec![&job.jid])?.len();
            let minions = job.minions.iter().map(String::as_str).collect();
            let changing = job.changed.as_ref().map(|ids| ids.iter().map(String::as_str).collect());
            statements::add_job(self.connection, &JobRow { jid: &job.jid, packed: &job.packed, minions, changing })?;
            let (mut batch, mut bytes) = (Vec::new(), 0);
            export.each_return(&job.jid, &mut |(_, minion), packed| {
                batch.push((minion.to_owned(), packed.to_owned()));
                bytes += packed.len();
                if bytes > BYTES_AT_ONCE {
                    returns += self.returns(&job, &std::mem::take(&mut batch))?;
                    bytes = 0;
                }
                Ok(())
            })?;
            self.returns(&job, &batch).map(|count| returns += count)
        })?;
        Ok((jobs, returns))
    }

    fn returns(&self, job: &ExportedJob, batch: &[(String, Vec<u8>)]) -> Result<usize> {
        let has_changed = |minion: &str| job.changed.as_ref().is_some_and(|changed| changed.contains(minion));
        let rows: ReturnRows = batch
            .iter()
            .map(|(minion, packed)| ((&*job.jid, &**minion), (Some(&**packed), has_changed(minion))))
            .collect();
        Ok(statements::add_returns(self.connection, &rows)?.len())
    }

    fn data(&self, export: &Export) -> Result<usize> {
        let mut here = Digests::new();
        export.each_datum(&mut |key, packed| {
            here.insert(name(key), sha256(packed).into());
            Ok(())
        })?;
        let put = |batch: &[(String, Option<Vec<u8>>)]| {
            let rows: DataRows =
                batch.iter().filter_map(|(name, value)| Some((name.split_once('/')?, value.clone()))).collect();
            statements::put_data(self.connection, &rows)
        };
        self.connection.transaction(|| {
            let plan = self.plan(
                "data",
                &here,
                &self.digests("SELECT minion || '/' || kind, sha256(value) FROM minion_data")?,
            )?;
            let removed = plan.copied.iter().filter(|name| !here.contains_key(*name));
            let (mut batch, mut bytes): (Vec<_>, _) = (removed.map(|name| (name.clone(), None)).collect(), 0);
            export.each_datum(&mut |key, packed| {
                batch.extend(plan.copied.get(&name(key)).map(|name| (name.clone(), Some(packed.to_owned()))));
                bytes += packed.len();
                if bytes > BYTES_AT_ONCE {
                    put(&std::mem::take(&mut batch))?;
                    bytes = 0;
                }
                Ok(())
            })?;
            put(&batch).map(|()| plan.copied.len())
        })
    }

    /// Gives how many tokens and roll-outs were copied. One that a running master still drives is left to it.
    fn shelves(&self, export: &Export, is_in_use: bool) -> Result<(usize, usize)> {
        let (mut records, mut rollouts) = (BTreeMap::new(), BTreeMap::new());
        export.each_shelved(&mut |key, packed| {
            if key.0 != ROLLOUTS.0 {
                records.insert(name(key), packed.to_owned());
                return Ok(());
            }
            let is_over = rmp_serde::from_slice::<Rollout>(packed)?.stage.is_over();
            rollouts.extend((is_over || !is_in_use).then(|| (key.1.to_owned(), (packed.to_owned(), is_over))));
            Ok(())
        })?;
        self.connection.transaction(|| {
            let here = records.iter().map(|(name, packed)| (name.clone(), sha256(packed).into())).collect();
            let plan = self.plan("shelf", &here, &self.digests("SELECT shelf || '/' || key, sha256(record) FROM shelves")?)?;
            for name in &plan.copied {
                let (shelf, key) = name.split_once('/').unwrap_or_default();
                statements::shelve(self.connection, shelf, key, records.get(name).map(Vec::as_slice))?;
            }
            // No master has the id 0, so the leader takes it over.
            let add = "INSERT INTO rollouts (id, record, driver, step, is_over) VALUES ($1, $2, 0, 1, $3) ON CONFLICT DO NOTHING";
            let here = rollouts.keys().map(|id| (id.clone(), Vec::new())).collect();
            let new = self.plan("rollout", &here, &self.digests("SELECT id, ''::bytea FROM rollouts")?)?.copied;
            let added = rollouts.iter().filter(|(id, _)| new.contains(*id));
            let added = added.map(|(id, (packed, is_over))| self.connection.execute(add, &[id, packed, is_over]));
            Ok((plan.copied.len(), added.collect::<Result<Vec<_>>>()?.len()))
        })
    }
}
