//! The functions that list and change the schedule.

use zester_config::Table;
use zester_kit::table::{Edit, Intent, Listing, answer, said};
use zester_schedule::SHARED_KEYS;
use zester_state::prelude::*;
use zester_value::argument;

use super::changes::{Jobs, Keeping};
use super::definition::Definition;

#[derive(Params)]
struct Manner {
    /// Only say what would change.
    #[param(default)]
    test: bool,
    #[param(flatten)]
    keeping: Keeping,
}

choices!(
    enum Source {
        Opts = "opts",
        Pillar = "pillar",
    }
);

/// The jobs of the schedule, from the settings and the pillar.
#[function("schedule.list", no_effect = "offline")]
fn list(
    cx: &Context,
    /// It adds nothing: the minion's own housekeeping is not listed.
    #[param(name = "show_all", default)]
    _show_all: bool,
    #[param(default = true)] show_disabled: bool,
    /// Only the jobs from there.
    r#where: Option<Source>,
    #[param(default = true)] return_yaml: bool,
) -> Result<Value> {
    let (jobs, saved) = (Jobs::read(cx)?, Table::Schedule.read(&cx.settings)?.configured);
    let listed = jobs.0.merged(r#where != Some(Source::Pillar), r#where != Some(Source::Opts));
    for (name, job) in listed.keys().filter_map(|name| jobs.get(&name.to_text()).map(|job| (name, job))) {
        job.extend(return_yaml.then(|| ("saved".into(), saved.lookup(&name).is_some().into())));
        match show_disabled || job.get("enabled") != Some(false.into()) {
            true => listed.insert(name, job),
            false => listed.take(&name),
        };
    }
    if return_yaml { Listing::as_yaml(Table::Schedule, listed) } else { Ok(listed.into()) }
}

/// Whether the schedule is enabled or, given a name, that job's entry.
#[function("schedule.is_enabled")]
fn is_enabled(cx: &Context, name: Option<String>) -> Result<Value> {
    let jobs = Jobs::read(cx)?;
    Ok(name.map_or_else(
        || jobs.0.get("enabled").unwrap_or(true.into()),
        |name| jobs.get(&name).unwrap_or_default().into(),
    ))
}

/// The entry that `schedule.add` would store.
#[function("schedule.build_schedule_item")]
fn build_schedule_item(cx: &Context, name: String, #[param(flatten)] job: Definition) -> Result<Dict> {
    answer(|| job.entry(cx, &name, None))
}

fn define(cx: &Scope, name: &str, job: &Definition, manner: &Manner, is_new: bool) -> Result<Dict> {
    let jobs = Jobs::read(cx)?;
    match (jobs.get(name), is_new) {
        (Some(_), true) => fail!("Job {name} already exists in schedule."),
        (None, false) => fail!("Job {name} does not exist in schedule."),
        _ => match jobs.define(cx, name, job, &manner.keeping)? {
            Some(intent) => intent.carry_out(cx, manner.test),
            None => Ok(said(true, format!("Job {name} in correct state"))),
        },
    }
}

/// Adds a job.
#[function("schedule.add")]
fn add(cx: &Scope, name: String, #[param(flatten)] job: Definition, #[param(flatten)] manner: Manner) -> Result<Dict> {
    answer(|| define(cx, &name, &job, &manner, true))
}

/// Replaces a job. Of what is not given, only the function stays.
#[function("schedule.modify")]
fn modify(
    cx: &Scope,
    name: String,
    #[param(flatten)] job: Definition,
    #[param(flatten)] manner: Manner,
) -> Result<Dict> {
    answer(|| define(cx, &name, &job, &manner, false))
}

/// Deletes a job.
#[function("schedule.delete", no_effect = "where")]
fn delete(cx: &Scope, name: String, #[param(flatten)] manner: Manner) -> Result<Dict> {
    answer(|| Jobs::read(cx)?.delete(&name, &manner.keeping)?.carry_out(cx, manner.test))
}

/// Deletes every job but the pillar's.
#[function("schedule.purge")]
fn purge(cx: &Scope, #[param(flatten)] manner: Manner) -> Result<Dict> {
    let jobs = Jobs::read(cx)?;
    let names = || jobs.0.own.keys().filter(|name| !SHARED_KEYS.iter().any(|key| name == key));
    if !manner.test && names().next().is_some() {
        jobs.0.delete(names(), manner.keeping.persist).make(cx, cx.writer()?)?;
    }
    let line = |name| match manner.test {
        true => format!("Job: {name} would be deleted from schedule."),
        false => format!("Deleted job: {name} from schedule."),
    };
    let changes: Dict = names().filter(|_| !manner.test).map(|name| (name, "removed")).collect();
    Ok(dict! { "result" => true, "comment" => names().map(line).collect::<Value>(), "changes" => changes })
}

fn switch_job(cx: &Scope, name: &str, enables: bool, manner: &Manner) -> Result<Dict> {
    answer(|| match Jobs::read(cx)?.switch(name, enables, &manner.keeping)? {
        Some(intent) => intent.carry_out(cx, manner.test),
        None => Ok(said(true, format!("Job {name} in correct state"))),
    })
}

/// Lets a job run again.
#[function("schedule.enable_job")]
fn enable_job(cx: &Scope, name: String, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch_job(cx, &name, true, &manner)
}

/// Keeps a job from running.
#[function("schedule.disable_job")]
fn disable_job(cx: &Scope, name: String, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch_job(cx, &name, false, &manner)
}

fn switch(cx: &Scope, enables: bool, manner: &Manner) -> Result<Dict> {
    let word = if enables { "Enabled" } else { "Disabled" };
    let intent = Intent {
        edit: Jobs::read(cx)?.0.edit("enabled", Some(enables.into()), manner.keeping.persist)?,
        preview: format!("Schedule would be {}.", word.to_lowercase()),
        done: format!("{word} schedule on minion."),
        changes: dict! { "schedule" => word.to_lowercase() },
    };
    intent.carry_out(cx, manner.test)
}

/// Takes back `schedule.disable`.
#[function("schedule.enable")]
fn enable(cx: &Scope, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch(cx, true, &manner)
}

/// Keeps every job from running.
#[function("schedule.disable")]
fn disable(cx: &Scope, #[param(flatten)] manner: Manner) -> Result<Dict> {
    switch(cx, false, &manner)
}

/// Saves the changes that were made with `persist=False`.
#[function("schedule.save")]
fn save(cx: &Scope, #[param(default)] test: bool) -> Result<Dict> {
    let (preview, done) = ("Schedule would be saved.".into(), "Schedule (non-pillar items) saved.".into());
    Intent { edit: Edit::saving_all(cx, Table::Schedule)?, preview, done, changes: Dict::new() }.carry_out(cx, test)
}

/// Has the running minion read its schedule again, from its settings and its pillar.
#[function("schedule.reload")]
fn reload(cx: &Context) -> Result<Dict> {
    let is_done = cx.query("saltutil.refresh_pillar", Vec::new(), &Dict::new())?.is_true();
    let line =
        if is_done { "Reloaded schedule on minion." } else { "Failed to reload schedule from pillar on minion." };
    Ok(said(is_done, vec![line]))
}

/// The minions that have added the job.
fn hand_over(cx: &Scope, name: &str, target: &str) -> Result<Vec<Value>> {
    let job = Jobs::read(cx)?.existing(name)?;
    job.insert("name", name);
    job.extend(
        ["args", "kwargs"]
            .into_iter()
            .filter_map(|key| Some((format!("job_{key}").into(), job.remove(key)?)))
            .collect::<Vec<_>>(),
    );
    let call = vec![target.into(), "schedule.add".into(), argument::join(Vec::new(), &job).into()];
    let answers = cx.query("publish.publish", call, &Dict::new())?.as_dict().cloned().unwrap_or_default();
    let refusing = answers.iter().filter(|(_, answer)| answer.get("result") != Some(true.into()));
    match refusing.map(|(minion, _)| minion.to_string()).collect::<Vec<_>>().join(", ") {
        _ if answers.is_empty() => fail!("no servers answered the published schedule.add command"),
        names if names.is_empty() => Ok(answers.keys().collect()),
        names => fail!("the following minions return False: {names}"),
    }
}

/// Adds a job to the schedules of other minions. The master's `peer` has to allow `schedule.add`.
#[function("schedule.copy")]
fn copy(cx: &Scope, name: String, target: String, #[param(default)] test: bool) -> Result<Dict> {
    if test {
        return Ok(said(true, format!("Job: {name} would be copied from schedule.")));
    }
    cx.writer()?;
    let done = format!("Copied Job {name} from schedule to minion(s).");
    answer(|| Ok(dict! { "result" => true, "comment" => done, "minions" => hand_over(cx, &name, &target)? }))
}

/// As `schedule.copy`, and then deletes the job here.
#[function("schedule.move")]
fn move_job(cx: &Scope, name: String, target: String, #[param(default)] test: bool) -> Result<Dict> {
    answer(|| {
        let deletion = Jobs::read(cx)?.delete(&name, &Keeping { persist: true })?;
        if test {
            return Ok(said(true, format!("Job: {name} would be moved from schedule.")));
        }
        let (host, minions) = (cx.writer()?, hand_over(cx, &name, &target)?);
        deletion.apply(cx, host)?;
        Ok(dict! { "result" => true, "comment" => format!("Moved Job {name} from schedule."), "minions" => minions })
    })
}
