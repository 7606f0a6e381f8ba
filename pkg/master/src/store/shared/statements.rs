//! The changes to the shared tables. Each is one statement, so a master that is cut off is left holding no row, and each
//! can be made again if its answer was lost.

use std::collections::{BTreeMap, HashSet};

use crate::Result;
use crate::database::Connection;

pub struct JobRow<'a> {
    pub jid: &'a str,
    pub packed: &'a [u8],
    pub minions: Vec<&'a str>,
    /// `None` unless it is a state run.
    pub changing: Option<Vec<&'a str>>,
}

/// By jid and minion: the value, and whether the minion was changed. Masters take rows in this order, and so do not deadlock.
pub type ReturnRows<'a> = BTreeMap<(&'a str, &'a str), (Option<&'a [u8]>, bool)>;
/// By minion and kind. `None` removes the row.
pub type DataRows<'a> = BTreeMap<(&'a str, &'a str), Option<Vec<u8>>>;

/// A job in batches comes several times, each with further minions.
pub fn add_job(connection: &Connection, job: &JobRow) -> Result<()> {
    let statement = "WITH job AS (
            INSERT INTO jobs VALUES ($1, $2, $3, $4::text[] IS NOT NULL)
            ON CONFLICT (jid) DO UPDATE SET job = excluded.job,
                minions = ARRAY(SELECT DISTINCT unnest(jobs.minions || excluded.minions)),
                applies_states = jobs.applies_states OR excluded.applies_states,
                is_continued = jobs.is_continued OR NOT excluded.minions @> jobs.minions
        )
        INSERT INTO changes SELECT $1, minion FROM unnest($4) AS changing (minion)
        WHERE NOT EXISTS (SELECT FROM returns WHERE jid = $1 AND returns.minion = changing.minion)
        ON CONFLICT DO NOTHING";
    connection.execute(statement, &[&job.jid, &job.packed, &job.minions, &job.changing]).map(drop)
}

pub fn known_jobs(connection: &Connection, jids: Vec<&str>) -> Result<HashSet<String>> {
    Ok(connection.column("SELECT jid FROM jobs WHERE jid = ANY($1)", &[&jids])?.into_iter().collect())
}

/// By jid: the job as a minion tells it, and that minion.
pub fn add_unknown_jobs(connection: &Connection, jobs: &BTreeMap<&str, (Vec<u8>, &str)>) -> Result<()> {
    let jids: Vec<_> = jobs.keys().collect();
    let (packed, minions): (Vec<&[u8]>, Vec<&str>) = jobs.values().map(|(packed, minion)| (&**packed, *minion)).unzip();
    let statement = "INSERT INTO jobs SELECT jid, job, ARRAY[minion]
        FROM unnest($1::text[], $2::bytea[], $3::text[]) AS given (jid, job, minion) ON CONFLICT DO NOTHING";
    connection.execute(statement, &[&jids, &packed, &minions]).map(drop)
}

/// Gives those that are new.
pub fn add_returns(connection: &Connection, returns: &ReturnRows) -> Result<HashSet<(String, String)>> {
    let (jids, minions): (Vec<&str>, Vec<&str>) = returns.keys().copied().unzip();
    let (values, changed): (Vec<Option<&[u8]>>, Vec<bool>) = returns.values().copied().unzip();
    let statement = "WITH added AS (
            INSERT INTO returns SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[]) ON CONFLICT DO NOTHING
            RETURNING jid, minion
        ), judged AS (
            SELECT * FROM added JOIN unnest($1, $2, $4::boolean[]) AS given (jid, minion, changed) USING (jid, minion)
            WHERE jid IN (SELECT jid FROM jobs WHERE jid = ANY($1) AND applies_states)
        ), marked AS (
            INSERT INTO changes SELECT jid, minion FROM judged WHERE changed ON CONFLICT DO NOTHING
        ), cleared AS (
            DELETE FROM changes WHERE jid = ANY($1) AND (jid, minion) IN (SELECT jid, minion FROM judged WHERE NOT changed)
        )
        SELECT * FROM added";
    let added = connection.rows(statement, &[&jids, &minions, &values, &changed])?;
    added.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
}

/// Nothing is kept of a minion whose key has gone meanwhile.
pub fn put_data(connection: &Connection, data: &DataRows) -> Result<()> {
    let (minions, kinds): (Vec<&str>, Vec<&str>) = data.keys().copied().unzip();
    let statement = "WITH given AS (
            SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[]) AS given (minion, kind, value)
        ), removed AS (
            DELETE FROM minion_data WHERE (minion, kind) IN (SELECT minion, kind FROM given WHERE value IS NULL)
        )
        INSERT INTO minion_data SELECT given.* FROM given JOIN keys USING (minion)
        WHERE value IS NOT NULL AND accepted IS NOT NULL ORDER BY 1, 2
        ON CONFLICT (minion, kind) DO UPDATE SET value = excluded.value WHERE minion_data.value <> excluded.value";
    connection.execute(statement, &[&minions, &kinds, &data.values().collect::<Vec<_>>()]).map(drop)
}

/// `None` removes the record. Tells whether there was one to remove.
pub fn shelve(connection: &Connection, shelf: &str, key: &str, record: Option<&[u8]>) -> Result<bool> {
    let put = "INSERT INTO shelves VALUES ($1, $2, $3) ON CONFLICT (shelf, key) DO UPDATE SET record = excluded.record";
    let rows = match record {
        Some(record) => connection.execute(put, &[&shelf, &key, &record])?,
        None => connection.execute("DELETE FROM shelves WHERE shelf = $1 AND key = $2", &[&shelf, &key])?,
    };
    Ok(rows > 0)
}
