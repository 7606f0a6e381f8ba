//! SQL that a user has written.

use std::time::Instant;

use zester_host::files::{Attributes, Content};
use zester_kit::source::{Fetching, Source};
use zester_state::Mode;
use zester_state::prelude::*;

use super::change::Subject;
use super::connection::{Connection, Table};
use super::facts::Object;
use super::privileges::tokens;
use super::server::Server;

const READ_ONLY_ERROR: &str = "MySQL Error 1792:";

fn timing(started: Instant) -> Dict {
    let seconds = started.elapsed().as_secs_f64();
    let human = if seconds < 0.2 { format!("{:.1}ms", seconds * 1000.0) } else { format!("{seconds:.2}s") };
    dict! { "human" => human, "raw" => format!("{seconds:.5}") }
}

fn columns(table: &Table) -> Value {
    table.first().into_iter().flatten().map(|(name, _)| name).collect()
}

/// Each row is a list, or with `by_name` a mapping.
fn results(table: &Table, by_name: bool) -> Value {
    let row = |row: &Vec<(String, Value)>| match by_name {
        true => row.iter().cloned().collect::<Dict>().into(),
        false => row.iter().map(|(_, value)| value).collect::<Value>(),
    };
    table.iter().map(row).collect()
}

fn connection(cx: &Context, server: &Server, database: &str) -> Result<Connection> {
    let connection = server.connection(cx)?;
    Ok(if database.is_empty() { connection } else { connection.with(format!("--database={database}")) })
}

fn write(cx: &Scope, connection: &Connection, sql: &str) -> Result<Vec<Table>> {
    let host = cx.writer()?;
    host.not_revertible("what a MySQL query changed")?;
    connection.write(host, sql).map_err(|error| Error { possibly_changed: true, ..error.into() })
}

/// Whether it is one statement that the server can keep from writing.
fn only_asks(sql: &str) -> bool {
    let words = tokens(&sql.trim_end_matches([';', ' ', '\n', '\r', '\t']).to_uppercase());
    words.first().is_some_and(|first| ["SELECT", "SHOW", "DESC", "DESCRIBE", "EXPLAIN"].contains(&first.as_str()))
        && !words.iter().any(|word| word == ";" || word == "INTO")
}

fn run_query(cx: &Scope, server: &Server, database: &str, sql: &str, by_name: bool) -> Result<Dict> {
    let (connection, started) = (connection(cx, server, database)?, Instant::now());
    let (tables, count) = match only_asks(sql).then(|| connection.read(&cx.host, sql)) {
        // A function that it calls may write after all.
        Some(tables) if !tables.as_ref().is_err_and(|it| it.to_string().starts_with(READ_ONLY_ERROR)) => {
            (tables?, None)
        }
        _ => {
            let mut tables = write(cx, &connection, &format!("{sql}\n;\nSELECT ROW_COUNT();"))?;
            let count = tables.pop().into_iter().flatten().flatten().find_map(|(_, count)| i64::from_arg(&count));
            (tables, count)
        }
    };
    let answer = dict! { "query time" => timing(started) };
    answer.extend(match tables.first() {
        Some(table) => {
            dict! { "rows returned" => table.len(), "columns" => columns(table), "results" => results(table, by_name) }
                .iter()
        }
        None => dict! { "rows affected" => count.unwrap_or(0).max(0) }.iter(),
    });
    Ok(answer)
}

fn read_script(cx: &Context, source: &Source) -> Result<String> {
    let text = String::from_utf8(source.read(cx, &Fetching::UNVERIFIED, None)?.to_vec());
    let text = text.map_err(|error| Error::from(error).context(format_args!("{source} is not UTF-8")))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn run_script(cx: &Scope, server: &Server, database: &str, sql: &str, by_name: bool) -> Result<Dict> {
    let started = Instant::now();
    let tables = write(cx, &connection(cx, server, database)?, sql)?;
    let results = tables.iter().map(|table| results(table, by_name));
    let answer = dict! {
        "query time" => timing(started),
        "rows returned" => tables.iter().map(Vec::len).sum::<usize>(),
        "columns" => tables.iter().map(columns).collect::<Value>(),
        "results" => if by_name { results.filter_map(|rows| rows.to_vec()).flatten().collect::<Value>() } else { results.collect() },
    };
    Ok(answer.iter().filter(|(_, value)| value.is_true()).collect())
}

/// Runs SQL, and gives its `results` as text or its `rows affected`. Only a `SELECT` or its kin runs in a preview.
#[function("mysql.query")]
fn query(cx: &Scope, database: Option<String>, query: String, #[param(flatten)] server: Server) -> Result<Dict> {
    run_query(cx, &server, &database.unwrap_or_default(), &query, false)
}

/// Runs a file of SQL in one session, up to its first error.
#[function("mysql.file_query")]
fn file_query(
    cx: &Scope,
    database: Option<String>,
    file_name: Source,
    #[param(flatten)] server: Server,
) -> Result<Dict> {
    run_script(cx, &server, &database.unwrap_or_default(), &read_script(cx, &file_name)?, false)
}

/// Where a query runs, and where its result goes.
#[derive(Params)]
struct Running {
    /// The database to run it in.
    database: String,
    /// `grain`, or a file that gets a `column:value` line for each value.
    output: Option<String>,
    /// The grain that gets the result.
    grain: Option<String>,
    /// A key within that grain.
    key: Option<String>,
    /// If false, it does not run once its output exists.
    #[param(default = true)]
    overwrite: bool,
    /// Look for the database first.
    #[param(default = true)]
    check_db_exists: bool,
    #[param(flatten)]
    server: Server,
}

enum Output<'a> {
    Nowhere,
    File(&'a str),
    Grain(&'a str),
}

impl Running {
    fn output(&self) -> Result<Output<'_>> {
        Ok(match (self.output.as_deref(), &self.grain) {
            (None, _) => Output::Nowhere,
            (Some("grain"), Some(grain)) => Output::Grain(grain),
            (Some("grain"), None) => fail!("Error: output type 'grain' needs the grain parameter"),
            (Some(file), _) => Output::File(file),
        })
    }

    fn grain_path(&self, grain: &str) -> String {
        self.key.as_ref().map_or_else(|| grain.to_owned(), |key| format!("{grain}:{key}"))
    }

    /// `sql` is read only if it is to run.
    fn check(&self, cx: &Context, sql: impl FnOnce() -> Result<String>) -> Result<Check<String>> {
        let (database, output) = (&self.database, self.output()?);
        if self.check_db_exists
            && !Subject::expect(cx, self.server.connection(cx), Object::Database(database.clone()))?.facts.exists()
            && cx.mode() == Mode::Apply
        {
            fail!("Database {database} is not present");
        }
        let (kind, place, is_set) = match output {
            Output::Nowhere => ("", String::new(), false),
            Output::File(file) => ("File", file.to_owned(), cx.host.stat(file)?.is_some()),
            Output::Grain(grain) => {
                let is_set = cx.grains().get(grain).is_some_and(|it| self.key.iter().all(|key| it.get(key).is_some()));
                ("Grain", self.grain_path(grain), is_set)
            }
        };
        let preview = match kind {
            _ if is_set && !self.overwrite => {
                return Ok(Check::holds(format!("No execution needed. {kind} {place} already set")));
            }
            "" => "Query would execute, not storing result".to_owned(),
            _ => format!("Query would execute, storing result in {}: {place}", kind.to_lowercase()),
        };
        Ok(Check::differs(sql()?, preview, dict! { "query" => "Would execute" }))
    }

    fn store(&self, cx: &Scope, answer: Dict) -> Result<Report> {
        let failed = |error: Error| Error { possibly_changed: true, ..error.context("The query has run") };
        let done = match self.output()? {
            Output::Nowhere => "Executed".to_owned(),
            Output::File(file) => {
                let rows = answer.get("results").and_then(|rows| Vec::<Dict>::from_arg(&rows));
                let pairs = rows.unwrap_or_else(|| vec![answer.clone()]).into_iter().flat_map(|row| row.iter());
                let text: String = pairs.map(|(name, value)| format!("{name}:{value}\n")).collect();
                let written = cx.writer()?.write(file, Content::Bytes(text.as_bytes()), Attributes::default());
                written.map_err(|error| failed(error.into()))?;
                format!("Executed. Output into {file}")
            }
            Output::Grain(grain) => {
                let others =
                    cx.grains().get(grain).and_then(|it| it.as_dict().map(Dict::shallow_copy)).unwrap_or_default();
                self.key.iter().for_each(|key| _ = others.insert(key, answer.clone()));
                let value = if self.key.is_some() { others } else { answer.clone() };
                cx.call("grains.setval", vec![grain.into(), value.into()], &Dict::new()).map_err(failed)?;
                format!("Executed. Output into grain: {}", self.grain_path(grain))
            }
        };
        Ok(Report::new(Value::from(answer).to_string(), dict! { "query" => done }))
    }
}

/// Runs SQL on every run, unless a requisite or `overwrite` says otherwise. What it writes is not revertible.
#[derive(Params)]
#[params(lenient)]
pub struct Run {
    /// Only a label.
    #[param(name = "name")]
    _name: String,
    /// The SQL.
    query: String,
    #[param(flatten)]
    running: Running,
}

impl State for Run {
    type Change = String;

    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<String>> {
        self.running.check(cx, || Ok(self.query.clone()))
    }

    fn apply(&self, sql: String, cx: &Context, host: Writer) -> Result<Report> {
        let (cx, running) = (cx.acting(host), &self.running);
        running.store(&cx, run_query(&cx, &running.server, &running.database, &sql, true)?)
    }
}

/// As `mysql_query.run`, with the SQL of a file.
#[derive(Params)]
#[params(lenient)]
pub struct RunFile {
    /// Only a label.
    #[param(name = "name")]
    _name: String,
    /// A path, or a `salt://`, `http://` or `https://` URL.
    query_file: Source,
    #[param(flatten)]
    running: Running,
}

impl State for RunFile {
    type Change = String;

    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<String>> {
        let url = &self.query_file.url;
        let is_to_come = url.starts_with('/') && cx.forecast().may_create(url.as_ref());
        self.running.check(cx, || if is_to_come { Ok(String::new()) } else { read_script(cx, &self.query_file) })
    }

    fn apply(&self, sql: String, cx: &Context, host: Writer) -> Result<Report> {
        let (cx, running) = (cx.acting(host), &self.running);
        running.store(&cx, run_script(&cx, &running.server, &running.database, &sql, true)?)
    }
}
