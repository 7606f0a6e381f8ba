use zester_state::prelude::*;

use super::server::{Server, identifier, literal, or_nothing};

const DATABASES: &str = r#"
    SELECT datname AS name, pg_get_userbyid(datdba) AS "Owner", pg_encoding_to_char(encoding) AS "Encoding",
        datcollate AS "Collate", datctype AS "Ctype", datacl AS "Access privileges", spcname AS "Tablespace"
    FROM pg_database JOIN pg_tablespace ON pg_tablespace.oid = dattablespace"#;

/// The databases, by name.
#[function("postgres.db_list")]
fn db_list(cx: &Context, #[param(flatten)] server: Server) -> Result<Dict> {
    let rows = or_nothing(cx, server.rows(cx, DATABASES));
    Ok(rows.into_iter().map(|row| (row.remove("name"), row)).collect())
}

/// Whether a database exists.
#[function("postgres.db_exists")]
fn db_exists(cx: &Context, name: String, #[param(flatten)] server: Server) -> Result<bool> {
    Ok(db_list(cx, server)?.contains(&name))
}

/// What a new database is made with. Each has the server's default.
#[derive(Params)]
struct Making {
    /// Where its files go.
    tablespace: Option<String>,
    /// Its character set.
    encoding: Option<String>,
    /// The locale that sorts its text.
    lc_collate: Option<String>,
    /// The locale that classes its characters.
    lc_ctype: Option<String>,
    /// The role that owns it.
    owner: Option<String>,
    /// The database to copy.
    template: Option<String>,
}

/// Creates a database.
#[function("postgres.db_create")]
fn db_create(
    cx: &Scope,
    name: String,
    #[param(flatten)] server: Server,
    #[param(flatten)] making: Making,
) -> Result<bool> {
    let options = [
        ("TABLESPACE", making.tablespace.as_deref().map(identifier)),
        ("OWNER", making.owner.as_deref().map(identifier)),
        ("TEMPLATE", making.template.as_deref().map(identifier)),
        ("ENCODING", making.encoding.as_deref().map(literal)),
        ("LC_COLLATE", making.lc_collate.as_deref().map(literal)),
        ("LC_CTYPE", making.lc_ctype.as_deref().map(literal)),
    ];
    let options: String = options.into_iter().filter_map(|(key, value)| Some(format!(" {key} = {}", value?))).collect();
    let sql = format!("CREATE DATABASE {}{options};", identifier(&name));
    server.change(cx, &format!("the new PostgreSQL database {name}"), &sql).map(|_| true)
}
