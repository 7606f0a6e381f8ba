//! The schema's version, and the steps from each version to the next.

use super::{Connection, Lock};
use crate::Result;

/// A released step never changes. With each new one, keep a dump of the version before it for the tests.
const STEPS: [&str; 1] = [include_str!("schema/1.sql")];
/// The first with `idle_session_timeout`.
const OLDEST_SERVER: i32 = 14;

pub fn prepare(connection: &Connection) -> Result<()> {
    check_server(connection)?;
    if version(connection)? == STEPS.len() {
        return Ok(());
    }
    connection.exclusively(Lock::Schema, || {
        // `IF NOT EXISTS` would need the right to make one even if it is there.
        if connection.rows("SELECT FROM pg_namespace WHERE nspname = 'zester'", &[])?.is_empty() {
            connection.script("CREATE SCHEMA zester")?;
        }
        STEPS.iter().skip(version(connection)?).try_for_each(|step| connection.script(step))?;
        connection.execute("UPDATE zester.schema_version SET version = $1", &[&(STEPS.len() as i32)]).map(drop)
    })
}

fn check_server(connection: &Connection) -> Result<()> {
    let release = connection.value("SELECT current_setting('server_version_num')::int / 10000", &[])?.unwrap_or(0);
    if release < OLDEST_SERVER {
        return Err(
            connection.failure(format_args!("it is PostgreSQL {release}, and {OLDEST_SERVER} or later is needed"))
        );
    }
    match connection.value::<String>("SELECT current_setting('server_encoding')", &[])?.unwrap_or_default().as_str() {
        "UTF8" | "SQL_ASCII" => Ok(()),
        other => Err(connection.failure(format_args!("its encoding is {other}, and UTF8 is needed"))),
    }
}

/// 0 for a database that no master has used.
fn version(connection: &Connection) -> Result<usize> {
    let table = "SELECT FROM pg_tables WHERE schemaname = 'zester' AND tablename = 'schema_version'";
    if connection.rows(table, &[])?.is_empty() {
        return Ok(0);
    }
    let found: i32 = connection.value("SELECT version FROM zester.schema_version", &[])?.unwrap_or(0);
    usize::try_from(found).ok().filter(|found| (1..=STEPS.len()).contains(found)).ok_or_else(|| {
        let known = STEPS.len();
        connection.failure(format_args!(
            "its schema has version {found}, and this release knows up to {known}: upgrade zester"
        ))
    })
}
