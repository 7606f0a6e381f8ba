//! The functions about a job's single turns, which only the running minion knows of.

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use zester_jobs::control::Request;
use zester_kit::table::{answer, said};
use zester_schedule::TIME_FORMAT;
use zester_state::prelude::*;

use super::changes::Jobs;
use super::definition::check;

fn ask(cx: &Context, request: Request) -> Result<Value> {
    request
        .send(&cx.settings.state_dir)?
        .ok_or_else(|| Error::new("zester-minion is not running, so neither is its schedule."))
}

/// Starts a job now, and does not wait for it.
#[function("schedule.run_job")]
fn run_job(
    cx: &Scope,
    name: String,
    /// Also if it is disabled.
    #[param(default)]
    force: bool,
) -> Result<Dict> {
    answer(|| {
        if !force && Jobs::read(cx)?.existing(&name)?.get("enabled") == Some(false.into()) {
            return Ok(said(true, format!("Job {name} is disabled.")));
        }
        cx.writer()?;
        ask(cx, Request::Run(&name)).map(|_| said(true, format!("Scheduling Job {name} on minion.")))
    })
}

/// When a job's next turn is, in local time.
#[function("schedule.show_next_fire_time")]
fn show_next_fire_time(cx: &Context, name: String) -> Result<Dict> {
    answer(|| {
        Ok(dict! { "result" => true, "next_fire_time" => ask(cx, Request::Status(&name))?.get("_next_fire_time") })
    })
}

/// A job's entry, with `_last_run`, `_next_fire_time`, and `_skip_reason` or `_error` if it has one.
#[function("schedule.job_status")]
fn job_status(cx: &Context, name: String, #[param(default = TIME_FORMAT.to_owned())] time_fmt: String) -> Result<Dict> {
    let status = Jobs::read(cx)?.get(&name).unwrap_or_default();
    for (key, value) in ask(cx, Request::Status(&name))?.as_dict().into_iter().flat_map(Dict::iter) {
        match value.as_str().and_then(|text| text.parse::<DateTime>().ok()) {
            Some(time) => status.insert(key, strtime::format(&time_fmt, time)?),
            None => status.insert(key, value),
        };
    }
    Ok(status)
}

#[derive(Params)]
struct Manner {
    /// The `strptime` format of the times.
    #[param(default = TIME_FORMAT.to_owned())]
    time_fmt: String,
    /// Only say what would change.
    #[param(default)]
    test: bool,
}

/// Adds each time to the entry's list of that key, until the minion restarts.
fn note(cx: &Scope, name: &str, times: &[(&str, &str)], manner: &Manner) -> Result<()> {
    let jobs = Jobs::read(cx)?;
    jobs.existing(name)?;
    let entry = jobs.0.get(name).and_then(|entry| entry.as_dict().cloned()).unwrap_or_default();
    for (key, time) in times {
        let mut all = entry.get(key).and_then(|all| all.to_vec()).unwrap_or_default();
        all.push(dict! { "time" => *time, "time_fmt" => &manner.time_fmt }.into());
        entry.insert(*key, all);
    }
    check(cx, name, &entry)?;
    let edit = jobs.0.edit(name, Some(entry.into()), false)?;
    ask(cx, Request::Reload)?;
    if manner.test { Ok(()) } else { edit.make(cx, cx.writer()?) }
}

/// Skips the turn that is due at a time.
#[function("schedule.skip_job")]
fn skip_job(cx: &Scope, name: String, current_time: String, #[param(flatten)] manner: Manner) -> Result<Dict> {
    let comment = match manner.test {
        true => format!("Job: {name} would be skipped in schedule."),
        false => format!("Added Skip Job {name} in schedule."),
    };
    answer(|| note(cx, &name, &[("skip_explicit", &current_time)], &manner).map(|()| said(true, comment)))
}

/// Moves the turn that is due at one time to another.
#[function("schedule.postpone_job")]
fn postpone_job(
    cx: &Scope,
    name: String,
    current_time: String,
    new_time: String,
    #[param(flatten)] manner: Manner,
) -> Result<Dict> {
    let comment = match manner.test {
        true => format!("Job: {name} would be postponed in schedule."),
        false => format!("Postponed Job {name} in schedule."),
    };
    let times = [("skip_explicit", &*current_time), ("run_explicit", &*new_time)];
    answer(|| note(cx, &name, &times, &manner).map(|()| said(true, comment)))
}
