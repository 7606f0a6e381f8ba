//! MySQL and MariaDB, through their client program.
//!
//! A state's `check` compares an object's [facts](facts) with what is declared, and gives a [`change::Change`] of SQL.
//! The undo of every such change is in [`change`].

mod change;
mod connection;
mod databases;
mod facts;
mod grants;
mod privileges;
mod queries;
mod server;
mod status;
mod users;

use zester_host::undo::kind;
use zester_state::prelude::*;

pub const FAMILY: Family = Family {
    states: &[
        state::<databases::Absent>("mysql_database.absent"),
        state::<databases::Present>("mysql_database.present"),
        state::<grants::Absent>("mysql_grants.absent"),
        state::<grants::Present>("mysql_grants.present"),
        state::<queries::Run>("mysql_query.run"),
        state::<queries::RunFile>("mysql_query.run_file"),
        state::<users::Absent>("mysql_user.absent"),
        state::<users::Present>("mysql_user.present"),
    ],
    functions: &[
        databases::ALTER_DB,
        databases::DB_CHECK,
        databases::DB_CREATE,
        databases::DB_EXISTS,
        databases::DB_GET,
        databases::DB_LIST,
        databases::DB_OPTIMIZE,
        databases::DB_REMOVE,
        databases::DB_REPAIR,
        databases::DB_TABLES,
        grants::GRANT_ADD,
        grants::GRANT_EXISTS,
        grants::GRANT_REVOKE,
        grants::USER_GRANTS,
        privileges::QUOTE_IDENTIFIER,
        privileges::TOKENIZE_GRANT,
        queries::FILE_QUERY,
        queries::QUERY,
        status::GET_MASTER_STATUS,
        status::GET_SLAVE_STATUS,
        status::PLUGIN_ADD,
        status::PLUGIN_REMOVE,
        status::PLUGIN_STATUS,
        status::PLUGINS_LIST,
        status::PROCESSLIST,
        status::SHOWGLOBAL,
        status::SHOWVARIABLES,
        status::SLAVE_LAG,
        status::STATUS,
        status::VERSION,
        users::USER_CHPASS,
        users::USER_CREATE,
        users::USER_EXISTS,
        users::USER_INFO,
        users::USER_LIST,
        users::USER_REMOVE,
        users::VERIFY_LOGIN,
    ],
    undo: &[kind::<change::Altered>()],
    needs: &[Need { module: "mysql", is_met: |_| server::client().is_some() }],
    ..Family::EMPTY
};
