//! PostgreSQL, through `psql`.
//!
//! A state's `check` compares an object's [facts](facts) with what is declared, and gives a [`change::Change`] of SQL.
//! The undo of every such change is in [`change`].

mod change;
mod cluster;
mod connection;
mod databases;
mod extensions;
mod facts;
mod password;
mod privileges;
mod role_states;
mod roles;
mod schemas;
mod server;
mod tablespaces;

use zester_host::undo::kind;
use zester_state::prelude::*;

use server::Server;

pub const FAMILY: Family = Family {
    states: &[
        state::<cluster::Absent>("postgres_cluster.absent"),
        state::<cluster::Present>("postgres_cluster.present"),
        state::<databases::Absent>("postgres_database.absent"),
        state::<databases::Present>("postgres_database.present"),
        state::<extensions::Absent>("postgres_extension.absent"),
        state::<extensions::Present>("postgres_extension.present"),
        state::<role_states::GroupAbsent>("postgres_group.absent"),
        state::<role_states::GroupPresent>("postgres_group.present"),
        state::<cluster::Initialized>("postgres_initdb.present"),
        state::<extensions::LanguageAbsent>("postgres_language.absent"),
        state::<extensions::LanguagePresent>("postgres_language.present"),
        state::<privileges::Absent>("postgres_privileges.absent"),
        state::<privileges::Present>("postgres_privileges.present"),
        state::<schemas::Absent>("postgres_schema.absent"),
        state::<schemas::Present>("postgres_schema.present"),
        state::<tablespaces::Absent>("postgres_tablespace.absent"),
        state::<tablespaces::Present>("postgres_tablespace.present"),
        state::<role_states::UserAbsent>("postgres_user.absent"),
        state::<role_states::UserPresent>("postgres_user.present"),
    ],
    functions: &[
        cluster::CLUSTER_EXISTS,
        cluster::CLUSTER_LIST,
        cluster::DATADIR_EXISTS,
        databases::DB_ALTER,
        databases::DB_CREATE,
        databases::DB_EXISTS,
        databases::DB_LIST,
        databases::DB_REMOVE,
        extensions::AVAILABLE_EXTENSIONS,
        extensions::CREATE_EXTENSION,
        extensions::DROP_EXTENSION,
        extensions::INSTALLED_EXTENSIONS,
        extensions::IS_AVAILABLE_EXTENSION,
        extensions::IS_INSTALLED_EXTENSION,
        privileges::HAS_PRIVILEGES,
        privileges::PRIVILEGES_GRANT,
        privileges::PRIVILEGES_REVOKE,
        PSQL_QUERY,
        roles::GROUP_CREATE,
        roles::GROUP_REMOVE,
        roles::GROUP_UPDATE,
        roles::ROLE_GET,
        roles::USER_CREATE,
        roles::USER_EXISTS,
        roles::USER_LIST,
        roles::USER_REMOVE,
        roles::USER_UPDATE,
        schemas::SCHEMA_CREATE,
        schemas::SCHEMA_EXISTS,
        schemas::SCHEMA_LIST,
        schemas::SCHEMA_REMOVE,
        tablespaces::TABLESPACE_EXISTS,
        tablespaces::TABLESPACE_LIST,
        VERSION,
    ],
    undo: &[kind::<change::Altered>()],
    needs: &[Need { module: "postgres", is_met: |cx| server::program(cx, "psql").is_some() }],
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
    if !write {
        return Ok(server.rows_or_nothing(cx, &query));
    }
    let (connection, host) = (server.connection(cx)?, cx.writer()?);
    host.not_revertible("what a PostgreSQL query changed")?;
    Ok(connection.rows_changed(host, &query)?)
}

/// The server's version.
#[function("postgres.version")]
fn version(cx: &Context, #[param(flatten)] server: Server) -> Result<Value> {
    let rows = server.rows_or_nothing(cx, "SELECT current_setting('server_version') AS version");
    Ok(rows.first().and_then(|row| row.get("version")).unwrap_or_else(|| "".into()))
}
