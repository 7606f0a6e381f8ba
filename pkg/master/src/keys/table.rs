//! Keys in the shared database: a row for each id, with a column for each state.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use zester_wire::MinionId;
use zester_wire::crypto::PublicKey;

use super::KeyState::{self, Accepted, Denied, Pending, Rejected};
use super::Policy;
use crate::cluster::ring_for_chores;
use crate::database::{Connection, Database, Lock};
use crate::{Error, Result};

pub struct Table {
    database: Arc<Database>,
    rotates: bool,
}

/// One id's keys, in the order of [`KeyState::ALL`].
#[derive(Clone, Default, PartialEq)]
pub struct Filed(pub [Option<String>; 4]);

impl Index<KeyState> for Filed {
    type Output = Option<String>;

    fn index(&self, state: KeyState) -> &Self::Output {
        &self.0[state as usize]
    }
}

impl IndexMut<KeyState> for Filed {
    fn index_mut(&mut self, state: KeyState) -> &mut Self::Output {
        &mut self.0[state as usize]
    }
}

/// An id's accepted key as of some change to its row.
pub struct Revised {
    pub id: MinionId,
    pub pem: Option<String>,
    pub revision: i64,
    pub rotates: bool,
}

/// Of these ids, or of all.
pub fn read(connection: &Connection, ids: Option<Vec<&str>>) -> Result<BTreeMap<MinionId, Filed>> {
    let query =
        "SELECT minion, accepted, denied, pending, rejected FROM keys WHERE $1::text[] IS NULL OR minion = ANY($1)";
    let rows = connection.rows(query, &[&ids])?.into_iter().map(|row| {
        let filed = Filed([row.try_get(1)?, row.try_get(2)?, row.try_get(3)?, row.try_get(4)?]);
        Ok((row.try_get::<_, &str>(0)?.parse()?, filed))
    });
    rows.collect()
}

/// The caller holds [`Lock::Keys`]. What is known of a minion goes with its accepted key.
pub fn write(connection: &Connection, rows: &[(&MinionId, &Filed)], rotates: bool) -> Result<()> {
    let ids: Vec<_> = rows.iter().map(|(id, _)| id.as_str()).collect();
    let [accepted, denied, pending, rejected] =
        KeyState::ALL.map(|state| rows.iter().map(|(_, filed)| filed[state].as_deref()).collect::<Vec<_>>());
    connection.execute(
        "WITH given AS (
            SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])
                AS given (minion, accepted, denied, pending, rejected)
        ), forgotten AS (
            DELETE FROM minion_data WHERE minion IN (
                SELECT minion FROM given LEFT JOIN keys USING (minion) WHERE keys.accepted IS DISTINCT FROM given.accepted)
        )
        INSERT INTO keys (minion, accepted, denied, pending, rejected, rotates) SELECT *, $6::boolean FROM given
        ON CONFLICT (minion) DO UPDATE SET (accepted, denied, pending, rejected, revision, rotates, changed) = (
            excluded.accepted, excluded.denied, excluded.pending, excluded.rejected, excluded.revision, $6, now())",
        &[&ids, &accepted, &denied, &pending, &rejected, &rotates],
    )?;
    ring_for_chores(connection)
}

pub fn prune(connection: &Connection) -> Result<()> {
    let empty = "DELETE FROM keys WHERE num_nonnulls(accepted, denied, pending, rejected) = 0 AND changed < now() - interval '1 day'";
    connection.execute(empty, &[]).map(drop)
}

fn list(connection: &Connection, state: KeyState) -> Result<Vec<String>> {
    let query = "SELECT minion FROM keys WHERE (ARRAY[accepted, denied, pending, rejected])[$1::int + 1] IS NOT NULL ORDER BY 1";
    connection.column(query, &[&(state as i32)])
}

impl Table {
    pub fn new(database: Arc<Database>, rotates: bool) -> Self {
        Self { database, rotates }
    }

    pub fn list(&self, state: KeyState) -> Result<Vec<MinionId>> {
        self.database.with(|connection| list(connection, state)?.iter().map(|id| Ok(id.parse()?)).collect())
    }

    pub fn read_all(&self, state: KeyState, ids: Vec<MinionId>) -> Result<Vec<(MinionId, String)>> {
        let rows =
            self.database.with(|connection| read(connection, Some(ids.iter().map(MinionId::as_str).collect())))?;
        Ok(rows.into_iter().filter_map(|(id, mut filed)| Some((id, filed[state].take()?))).collect())
    }

    pub fn revised_after(&self, revision: i64) -> Result<Vec<Revised>> {
        let query = "SELECT minion, accepted, revision, rotates FROM keys WHERE revision > $1";
        // Its one caller at a time holds a lock that the reader of the mail waits for.
        let rows = self.database.without_queueing(|connection| connection.rows(query, &[&revision]))?;
        let revised = rows.iter().map(|row| {
            let id = row.try_get::<_, &str>(0)?.parse()?;
            Ok(Revised { id, pem: row.try_get(1)?, revision: row.try_get(2)?, rotates: row.try_get(3)? })
        });
        revised.collect()
    }

    fn edit<T>(&self, id: &MinionId, edit: impl FnOnce(&mut Filed, &Connection) -> Result<T>) -> Result<T> {
        self.database.with(|connection| {
            connection.exclusively(Lock::Keys, || {
                let before = read(connection, Some(vec![id.as_str()]))?.remove(id).unwrap_or_default();
                let mut filed = before.clone();
                let outcome = edit(&mut filed, connection)?;
                if filed != before {
                    write(connection, &[(id, &filed)], self.rotates)?;
                }
                Ok(outcome)
            })
        })
    }

    pub fn change(&self, id: &MinionId, shown: &str, from: KeyState, to: KeyState) -> Result<()> {
        self.edit(id, |filed, _| {
            if filed[from].take().as_deref() != Some(shown) {
                return Err(Error::Refused(format!("the key of {id} has changed since it was listed")));
            }
            if to == Accepted {
                PublicKey::from_pem(shown)
                    .map_err(|error| Error::Refused(format!("cannot use the key of {id}: {error}")))?;
            }
            if to != Denied {
                // It replaces the id's first key, wherever that is.
                KeyState::JUDGED.into_iter().for_each(|state| filed[state] = None);
            }
            filed[to] = Some(shown.into());
            Ok(())
        })
    }

    pub fn install(&self, id: &MinionId, pem: &str) -> Result<()> {
        self.edit(id, |filed, _| {
            (filed[Accepted], filed[Pending], filed[Rejected]) = (Some(pem.into()), None, None);
            Ok(())
        })
    }

    pub fn remove(&self, state: KeyState, id: &MinionId) -> Result<()> {
        self.edit(id, |filed, _| {
            filed[state] = None;
            Ok(())
        })
    }

    pub fn offer(&self, id: &MinionId, key: &PublicKey, policy: Policy) -> Result<Option<KeyState>> {
        let pem = key.to_pem()?;
        self.edit(id, |filed, connection| {
            let earlier = KeyState::JUDGED.into_iter().find_map(|state| Some((state, filed[state].as_ref()?)));
            let (state, pem) = match earlier {
                Some((Rejected, _)) => return Ok(Some(Rejected)),
                Some((_, known)) if PublicKey::from_pem(known).ok().as_ref() != Some(key) => (Denied, Some(pem)),
                Some((Pending, _)) => ((policy.judge)(), filed[Pending].take()),
                Some(_) => return Ok(Some(Accepted)),
                None => match (policy.judge)() {
                    state if state == Accepted || list(connection, state)?.len() < policy.max_pending => {
                        (state, Some(pem))
                    }
                    state => return Ok(Some(state).filter(|state| *state == Rejected)),
                },
            };
            filed[state] = pem;
            Ok(Some(state))
        })
    }
}
