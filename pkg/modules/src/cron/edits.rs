//! The functions that change one line of a crontab. Each says `new`, `updated` or `present`, or `removed` or `absent`.

use zester_kit::by_state;
use zester_state::prelude::*;

use super::table::{Job, Table};
use super::{job, variable};

#[derive(Params)]
struct Remarks {
    #[param(default)]
    commented: bool,
    comment: Option<String>,
    identifier: Option<String>,
}

fn set<S: State>(
    cx: &Scope,
    function: &'static str,
    arguments: &Dict,
    count: fn(&Table) -> usize,
) -> Result<&'static str> {
    let user = arguments.get("user").unwrap_or_default().to_string();
    let before = count(&Table::read(cx, &user)?);
    Ok(match by_state::run::<S>(cx, function, arguments)? {
        None => "present",
        Some(_) if count(&Table::read(cx, &user)?) > before => "new",
        Some(_) => "updated",
    })
}

fn keep_job(cx: &Scope, function: &'static str, arguments: Dict, remarks: Remarks) -> Result<&'static str> {
    let Remarks { commented, comment, identifier } = remarks;
    arguments.extend(dict! { "commented" => commented, "comment" => comment, "identifier" => identifier }.iter());
    set::<job::Present>(cx, function, &arguments, |table| table.jobs.len())
}

/// Adds a job to an account's crontab, or changes it.
#[function("cron.set_job")]
fn set_job(
    cx: &Scope,
    user: String,
    minute: String,
    hour: String,
    daymonth: String,
    month: String,
    dayweek: String,
    cmd: String,
    #[param(flatten)] remarks: Remarks,
) -> Result<&'static str> {
    let arguments = dict! {
        "user" => user, "name" => cmd,
        "minute" => minute, "hour" => hour, "daymonth" => daymonth, "month" => month, "dayweek" => dayweek,
    };
    keep_job(cx, "cron.set_job", arguments, remarks)
}

/// Adds a job with a schedule such as `@daily`, or changes it.
#[function("cron.set_special")]
fn set_special(
    cx: &Scope,
    user: String,
    special: String,
    cmd: String,
    #[param(flatten)] remarks: Remarks,
) -> Result<&'static str> {
    keep_job(cx, "cron.set_special", dict! { "user" => user, "name" => cmd, "special" => special }, remarks)
}

/// Removes the first such job whose schedule has these fields, where they are given.
fn remove(
    cx: &Scope,
    user: &str,
    cmd: &str,
    identifier: Option<String>,
    fields: &[Option<String>],
) -> Result<&'static str> {
    let (mut table, identifier) = (Table::read(cx, user)?, identifier.as_deref().unwrap_or(cmd));
    let is_meant = |job: &Job| {
        (job.is(cmd, Some(identifier)) || (identifier == cmd && job.command == cmd))
            && job.schedule.len() == fields.len()
            && job.schedule.iter().zip(fields).all(|(field, wanted)| wanted.as_ref().is_none_or(|it| it == field))
    };
    let Some(at) = table.jobs.iter().position(is_meant) else { return Ok("absent") };
    table.remove(at);
    table.install(cx.writer()?).map(|()| "removed")
}

/// Removes a job from an account's crontab.
#[function("cron.rm_job")]
fn rm_job(
    cx: &Scope,
    user: String,
    cmd: String,
    minute: Option<String>,
    hour: Option<String>,
    daymonth: Option<String>,
    month: Option<String>,
    dayweek: Option<String>,
    identifier: Option<String>,
) -> Result<&'static str> {
    remove(cx, &user, &cmd, identifier, &[minute, hour, daymonth, month, dayweek])
}

/// Removes a job with a schedule such as `@daily`.
#[function("cron.rm_special")]
fn rm_special(
    cx: &Scope,
    user: String,
    cmd: String,
    special: Option<String>,
    identifier: Option<String>,
) -> Result<&'static str> {
    remove(cx, &user, &cmd, identifier, &[special])
}

/// Sets a variable in an account's crontab.
#[function("cron.set_env")]
fn set_env(cx: &Scope, user: String, name: String, value: Option<String>) -> Result<&'static str> {
    let arguments = dict! { "user" => user, "name" => name, "value" => value };
    set::<variable::Present>(cx, "cron.set_env", &arguments, |table| table.variables.len())
}

/// Removes a variable from an account's crontab.
#[function("cron.rm_env")]
fn rm_env(cx: &Scope, user: String, name: String) -> Result<&'static str> {
    let report = by_state::run::<variable::Absent>(cx, "cron.rm_env", &dict! { "user" => user, "name" => name })?;
    Ok(report.map_or("absent", |_| "removed"))
}

/// The job with this identifier, or else with this command, as `cron.list_tab` gives it. `False` if there is none.
#[function("cron.get_entry")]
fn get_entry(cx: &Context, user: String, identifier: Option<String>, cmd: Option<String>) -> Result<Value> {
    let (key, wanted) = if identifier.is_some() { ("identifier", identifier) } else { ("cmd", cmd) };
    let (table, wanted) = (super::list_tab(cx, user)?, wanted.map(Value::from));
    let mut jobs = ["crons", "special"].into_iter().filter_map(|kind| table.get(kind)?.to_vec()).flatten();
    Ok(jobs.find(|job| job.get(key) == wanted).unwrap_or(false.into()))
}
