//! The `postgres` execution functions, through `psql`.

mod databases;
mod password;
mod roles;
mod server;

use zester_state::prelude::*;

use server::Server;

pub const FAMILY: Family = Family {
    functions: &[
        databases::DB_CREATE,
        databases::DB_EXISTS,
        databases::DB_LIST,
        PSQL_QUERY,
        roles::ROLE_GET,
        roles::USER_CREATE,
        roles::USER_EXISTS,
        roles::USER_LIST,
        roles::USER_REMOVE,
        roles::USER_UPDATE,
        VERSION,
    ],
    needs: &[Need { module: "postgres", is_met: |cx| server::psql(cx).is_some() }],
    ..Family::EMPTY
};

/// The rows that a query gives, with every value as text.
#[function("postgres.psql_query")]
fn psql_query(
    cx: &Scope,
    query: String,
    #[param(flatten)] server: Server,
    /// The query changes data, as `INSERT ... RETURNING` does.
    #[param(default)]
    write: bool,
) -> Result<Vec<Dict>> {
    if write { server.rows_changed(cx, &query) } else { Ok(server::or_nothing(cx, server.rows(cx, &query))) }
}

/// The server's version.
#[function("postgres.version")]
fn version(cx: &Context, #[param(flatten)] server: Server) -> Result<Value> {
    let rows = server::or_nothing(cx, server.rows(cx, "SELECT current_setting('server_version') AS version"));
    Ok(rows.first().and_then(|row| row.get("version")).unwrap_or_else(|| "".into()))
}
