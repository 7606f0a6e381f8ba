//! The job cache, and the jobs that are running now.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use zester_pattern::glob;
use zester_state::Function;
use zester_state::prelude::*;
use zester_wire::operator::{JobRecord, Operator};
use zester_wire::{Call, Fields, Job, JobReturn, MinionId, Targeting};

use crate::ShownAs;
use crate::manage::poll;
use crate::seat::master;

pub const RUNNERS: &[Function] =
    &[ACTIVE, EXIT_SUCCESS, LAST_RUN, LIST_JOB, LIST_JOBS, LIST_JOBS_FILTER, LOOKUP_JID, PRINT_JOB];

/// A time in UTC.
struct Moment(Timestamp);

impl FromArg for Moment {
    fn expected() -> String {
        "a time such as 2024-01-31T10:00".into()
    }

    fn from_arg(value: &Value) -> Option<Self> {
        let text = value.to_string();
        let as_listed =
            || ["%Y, %b %d %H:%M:%S%.f", "%Y, %b %d %H:%M"].iter().find_map(|it| DateTime::strptime(it, &text).ok());
        Offset::UTC.to_timestamp(text.parse().ok().or_else(as_listed)?).ok().map(Self)
    }
}

#[derive(Default, Params)]
#[params(unsupported = "ext_source", no_effect = "display_progress outputter")]
struct Search {
    /// Globs, separated by commas.
    #[param(alias = "function")]
    search_function: Option<Vec<String>>,
    #[param(alias = "target")]
    search_target: Option<Vec<String>>,
    start_time: Option<Moment>,
    end_time: Option<Moment>,
    /// Any one of these has to be in the job's metadata.
    #[param(alias = "metadata")]
    search_metadata: Option<Dict>,
}

impl Search {
    fn finds(&self, job: &Job) -> bool {
        let finds = |globs: &Option<Vec<String>>, value: &Value| {
            let texts = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
            let is_found = |glob: &str| texts.iter().any(|text| glob::matches(glob.trim(), &text.to_string()));
            globs.as_ref().is_none_or(|globs| globs.iter().flat_map(|it| it.split(',')).any(is_found))
        };
        let bound = |given: &Option<Moment>, default| given.as_ref().map_or(default, |it| it.0);
        let period = bound(&self.start_time, Timestamp::MIN)..=bound(&self.end_time, Timestamp::MAX);
        let metadata = job.extra.get("metadata").and_then(|it| it.as_dict().cloned()).unwrap_or_default();
        finds(&self.search_function, &Call::to_wire(&job.calls).0)
            && finds(&self.search_target, &job.target.expression)
            && job.jid.time().is_none_or(|time| period.contains(&time))
            && self
                .search_metadata
                .as_ref()
                .is_none_or(|all| all.iter().any(|(key, it)| metadata.lookup(&key) == Some(it)))
    }

    /// Oldest first, and without the runner that asks.
    fn jobs(&self, cx: &Context) -> Result<Vec<Job>> {
        let jobs = master(cx)?.jobs()?.into_iter().map(|record| record.job);
        Ok(jobs.filter(|job| self.finds(job) && job.jid.as_str() != cx.ticket().id).collect())
    }
}

fn summary(job: &Job) -> Dict {
    let (function, arguments) = Call::to_wire(&job.calls);
    let started = job.jid.time().map(|time| time.strftime("%Y, %b %d %H:%M:%S.%6f").to_string());
    let summary = dict! {
        "Function" => function, "Arguments" => arguments, "Target" => &job.target.expression,
        "Target-type" => &job.target.kind, "User" => &job.user, "StartTime" => started,
    };
    summary.extend(job.extra.get("metadata").map(|metadata| ("Metadata".into(), metadata)));
    summary
}

/// The jobs in the cache. Searches are globs separated by commas; times are UTC, as 2024-01-31T10:00.
#[function("jobs.list_jobs")]
fn list_jobs(cx: &Context, #[param(flatten)] search: Search) -> Result<Dict> {
    Ok(search.jobs(cx)?.iter().map(|job| (&job.jid, summary(job))).collect())
}

/// The latest `count` jobs, oldest first.
#[function("jobs.list_jobs_filter", unsupported = "ext_source", no_effect = "display_progress outputter")]
fn list_jobs_filter(cx: &Context, count: usize, #[param(default = true)] filter_find_job: bool) -> Result<Vec<Dict>> {
    let mut jobs = Search::default().jobs(cx)?;
    jobs.retain(|job| !filter_find_job || job.calls.iter().all(|call| call.function != "saltutil.find_job"));
    let entry = |job: &Job| summary(job).iter().chain([("JID".into(), (&job.jid).into())]).collect();
    Ok(jobs.iter().skip(jobs.len().saturating_sub(count)).map(entry).collect())
}

/// As `jobs.print_job` for the latest job that the search finds, or else False.
#[function("jobs.last_run")]
fn last_run(cx: &Context, #[param(flatten)] search: Search) -> Result<Value> {
    search.jobs(cx)?.last().map_or(Ok(false.into()), |job| print_job(cx, job.jid.to_string()).map(Value::from))
}

fn look_up(cx: &Context, jid: &str) -> Result<(JobRecord, Vec<JobReturn>)> {
    let (jid, mut master) = (jid.parse()?, master(cx)?);
    let Some(record) = master.job(&jid)? else { fail!("the job cache has no job {jid}") };
    Ok((record, master.returns(&jid)?))
}

/// One job, with its returns.
#[function("jobs.list_job", unsupported = "ext_source", no_effect = "display_progress")]
fn list_job(cx: &Context, jid: String) -> Result<Dict> {
    let (JobRecord { job, minions }, returns) = look_up(cx, &jid)?;
    let result = |answer: &JobReturn| dict! { "return" => &answer.value, "retcode" => answer.retcode, "success" => answer.success };
    let results: Dict = returns.iter().map(|answer| (&answer.minion, result(answer))).collect();
    let data = dict! { "jid" => &job.jid, "Minions" => minions.iter().collect::<Value>(), "Result" => results };
    data.extend(summary(&job).iter());
    Ok(data)
}

/// The same, under the job's id.
#[function("jobs.print_job", unsupported = "ext_source")]
fn print_job(cx: &Context, jid: String) -> Result<Dict> {
    let job = list_job(cx, jid)?;
    Ok(dict! { job.remove("jid") => job })
}

/// For each minion of a job, whether it succeeded with a true value.
#[function("jobs.exit_success", unsupported = "ext_source")]
fn exit_success(cx: &Context, jid: String) -> Result<Dict> {
    let (record, returns) = look_up(cx, &jid)?;
    let returned = returns.iter().map(|answer| (&answer.minion, answer.retcode == 0 && answer.value.is_true()));
    Ok(record.minions.iter().map(|minion| (minion, false)).chain(returned).collect())
}

/// What each minion returned for a job. `missing=True` adds those that have not.
#[function("jobs.lookup_jid", unsupported = "ext_source", no_effect = "display_progress")]
fn lookup_jid(
    cx: &Context,
    jid: String,
    #[param(default = true)] returned: bool,
    #[param(default)] missing: bool,
) -> Result<Dict> {
    let (record, returns) = look_up(cx, &jid)?;
    let data: Dict = returns.iter().map(|answer| (&answer.minion, &answer.value)).collect();
    let silent: Vec<_> = record.minions.iter().filter(|minion| missing && !data.contains(minion.as_str())).collect();
    if !returned {
        data.clear();
    }
    data.extend(silent.into_iter().map(|minion| (minion.into(), "Minion did not return".into())));
    if cx.is_called_directly() && !returns.is_empty() {
        cx.job_memory::<ShownAs>().0.replace(Some(Call::to_wire(&record.job.calls).0.to_string()));
    }
    Ok(data)
}

/// The jobs that minions are running now.
#[function("jobs.active", no_effect = "display_progress")]
fn active(cx: &Context) -> Result<Dict> {
    let (answers, silent) = poll(cx, Targeting::new("*", "glob"), "saltutil.running", None)?;
    if !silent.is_empty() {
        let names: Vec<_> = silent.iter().map(MinionId::as_str).collect();
        cx.warn(format!("These minions did not answer, so their jobs are missing: {}", names.join(", ")));
    }
    let (jobs, mut master) = (Dict::new(), master(cx)?);
    for (minion, running) in answers.iter() {
        for fields in running.to_vec().unwrap_or_default().into_iter().filter_map(|job| Fields::of(job).ok()) {
            let Ok(job) = Job::from_fields(&fields) else { continue };
            if !jobs.contains(job.jid.as_str()) {
                jobs.insert(&job.jid, active_entry(&mut master, &job)?);
            }
            if let Some(Value::List(running)) = jobs.get(job.jid.as_str()).and_then(|entry| entry.get("Running")) {
                running.push(dict! { &minion => fields.value("pid") });
            }
        }
    }
    Ok(jobs)
}

fn active_entry(master: &mut Operator, reported: &Job) -> Result<Dict> {
    // The cache's account has no secrets in it.
    let entry = summary(master.job(&reported.jid)?.as_ref().map_or(reported, |record| &record.job));
    entry.insert("Running", Vec::<Value>::new());
    entry.insert("Returned", master.returns(&reported.jid)?.iter().map(|answer| &answer.minion).collect::<Value>());
    Ok(entry)
}
