//! The server as a whole: its state, its replication and its plugins.

use zester_state::prelude::*;

use super::change::perform;
use super::connection::{Rows, column, identifier, literal, text};
use super::facts::{Object, plugin_query};
use super::server::{Server, or_nothing};

/// The columns that hold a number, by the ends of their names. The client gives all as text.
const NUMERIC: [&str; 11] =
    ["Id", "Time", "Position", "_Pos", "_Port", "_Errno", "_Retry", "_Counter", "_Space", "_Delay", "_Behind_Master"];

fn with_numbers(rows: Rows) -> Rows {
    let typed = |(key, value): (Value, Value)| {
        let number = i64::from_arg(&value).filter(|_| NUMERIC.iter().any(|end| key.to_string().ends_with(end)));
        (key, number.map_or(value, Into::into))
    };
    rows.iter().map(|row| row.iter().map(typed).collect()).collect()
}

fn one_row(cx: &Context, server: &Server, query: &str) -> Result<Value> {
    let first = with_numbers(or_nothing(cx, server.rows(cx, query))?).into_iter().next();
    Ok(first.map_or_else(|| List::new().into(), Into::into))
}

/// The server's version.
#[function("mysql.version")]
fn version(cx: &Context, #[param(flatten)] server: Server) -> Result<String> {
    or_nothing(cx, server.connection(cx).and_then(|connection| Ok(connection.version(&cx.host)?)))
}

/// What `SHOW STATUS` gives, by name.
#[function("mysql.status")]
fn status(cx: &Context, #[param(flatten)] server: Server) -> Result<Dict> {
    let rows = or_nothing(cx, server.rows(cx, "SHOW STATUS"))?;
    Ok(rows.iter().map(|row| (row.get("Variable_name"), row.get("Value"))).collect())
}

/// The rows of `SHOW VARIABLES`.
#[function("mysql.showvariables")]
fn showvariables(cx: &Context, #[param(flatten)] server: Server) -> Result<Rows> {
    // Our own sessions change `sql_mode`.
    let tables = server
        .connection(cx)
        .and_then(|connection| Ok(connection.read(&cx.host, "SET SESSION TRANSACTION READ WRITE; SHOW VARIABLES")?));
    or_nothing(cx, tables.map(super::connection::rows_of))
}

/// The rows of `SHOW GLOBAL VARIABLES`.
#[function("mysql.showglobal")]
fn showglobal(cx: &Context, #[param(flatten)] server: Server) -> Result<Rows> {
    or_nothing(cx, server.rows(cx, "SHOW GLOBAL VARIABLES"))
}

/// The rows of `SHOW FULL PROCESSLIST`.
#[function("mysql.processlist")]
fn processlist(cx: &Context, #[param(flatten)] server: Server) -> Result<Rows> {
    or_nothing(cx, server.rows(cx, "SHOW FULL PROCESSLIST").map(with_numbers))
}

/// What `SHOW MASTER STATUS` gives.
#[function("mysql.get_master_status")]
fn get_master_status(cx: &Context, #[param(flatten)] server: Server) -> Result<Value> {
    one_row(cx, &server, "SHOW MASTER STATUS")
}

/// What `SHOW SLAVE STATUS` gives.
#[function("mysql.get_slave_status")]
fn get_slave_status(cx: &Context, #[param(flatten)] server: Server) -> Result<Value> {
    one_row(cx, &server, "SHOW SLAVE STATUS")
}

/// The seconds that a replica is behind: -1 if it is none, -2 if it does not follow, and -3 if it gives no answer.
#[function("mysql.slave_lag")]
fn slave_lag(cx: &Context, #[param(flatten)] server: Server) -> Result<Value> {
    let rows = or_nothing(cx, server.rows(cx, "SHOW SLAVE STATUS").map(with_numbers).map(Some))?;
    Ok(match rows.as_deref() {
        None => (-3).into(),
        Some([]) => (-1).into(),
        Some([row, ..]) if text(row, "Slave_IO_Running") == "Yes" => row.get("Seconds_Behind_Master").into(),
        Some(_) => (-2).into(),
    })
}

/// The `name` and `status` of each plugin.
#[function("mysql.plugins_list")]
fn plugins_list(cx: &Context, #[param(flatten)] server: Server) -> Result<Rows> {
    or_nothing(
        cx,
        server.rows(cx, "SELECT PLUGIN_NAME AS name, PLUGIN_STATUS AS status FROM information_schema.PLUGINS"),
    )
}

/// A plugin's status, which is empty if it is not installed.
#[function("mysql.plugin_status")]
fn plugin_status(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<String> {
    Ok(column(&or_nothing(cx, server.rows(cx, &plugin_query(&name)))?).concat())
}

/// Installs a plugin.
#[function("mysql.plugin_add")]
fn plugin_add(
    cx: &Scope,
    name: String,
    /// Its library. By default, its name with `.so`.
    soname: Option<String>,
    #[param(flatten)] server: Server,
) -> Result<bool> {
    let (found, library) = (server.find(cx, Object::Plugin(name.clone()))?, soname.unwrap_or(format!("{name}.so")));
    let sql = format!("INSTALL PLUGIN {} SONAME {};", identifier(&name), literal(&library));
    Ok(found.facts.exists() || found.alter(cx.writer()?, &sql)?)
}

/// Uninstalls a plugin.
#[function("mysql.plugin_remove")]
fn plugin_remove(cx: &Scope, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    perform(cx, server.find(cx, Object::Plugin(name.clone()))?.removal(cx, &name, &name)).map(|_| true)
}
