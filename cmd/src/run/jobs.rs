//! The job cache, and the jobs that are running now.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use zester_output::Format;
use zester_pattern::glob;
use zester_value::{Dict, Value, dict};
use zester_wire::operator::JobRecord;
use zester_wire::{Call, Fields, Job, JobReturn, MinionId, Targeting};

use super::{Function, Runner};
use crate::common::{Failure, complain};

pub const FUNCTIONS: &[Function] = &[
    Function { name: "jobs.active", parameters: &[], about: "The jobs that minions are running now.", run: active },
    Function { name: "jobs.list_job", parameters: &["jid"], about: "One job, with its returns.", run: list_job },
    Function {
        name: "jobs.list_jobs",
        parameters: &["search_function", "search_target", "start_time", "end_time"],
        about: "The jobs in the cache. Searches are globs separated by commas; times are UTC, as 2024-01-31T10:00.",
        run: list_jobs,
    },
    Function {
        name: "jobs.lookup_jid",
        parameters: &["jid", "returned", "missing"],
        about: "What each minion returned for a job. missing=True adds those that have not.",
        run: lookup_jid,
    },
];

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

fn list_jobs(runner: &mut Runner) -> Result<(), Failure> {
    let time = |name| -> Result<Option<Timestamp>, Failure> {
        let parse = |text: &str| text.parse::<DateTime>().and_then(|time| Offset::UTC.to_timestamp(time));
        Ok(runner
            .text(name)
            .map(parse)
            .transpose()
            .map_err(|_| format!("`{name}` must be a time such as 2024-01-31T10:00"))?)
    };
    let period = time("start_time")?.unwrap_or(Timestamp::MIN)..=time("end_time")?.unwrap_or(Timestamp::MAX);
    let records = runner.master.jobs()?;
    let finds = |search, value: &Value| {
        let texts = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
        let is_found = |pattern: &str| texts.iter().any(|text| glob::matches(pattern.trim(), &text.to_string()));
        runner.text(search).is_none_or(|patterns| patterns.split(',').any(is_found))
    };
    let jobs = records.iter().map(|record| &record.job).filter(|job| {
        finds("search_function", &Call::to_wire(&job.calls).0)
            && finds("search_target", &job.target.expression)
            && job.jid.time().is_none_or(|time| period.contains(&time))
    });
    runner.print(jobs.map(|job| (&job.jid, summary(job))).collect::<Dict>())
}

fn look_up(runner: &mut Runner) -> Result<(JobRecord, Vec<JobReturn>), Failure> {
    let jid = runner.text("jid").ok_or("a job id is needed; jobs.list_jobs shows them")?.parse()?;
    let record = runner.master.job(&jid)?.ok_or_else(|| format!("the job cache has no job {jid}"))?;
    Ok((record, runner.master.returns(&jid)?))
}

fn list_job(runner: &mut Runner) -> Result<(), Failure> {
    let (JobRecord { job, minions }, returns) = look_up(runner)?;
    let result = |answer: &JobReturn| dict! { "return" => &answer.value, "retcode" => answer.retcode, "success" => answer.success };
    let results: Dict = returns.iter().map(|answer| (&answer.minion, result(answer))).collect();
    let data = dict! { "jid" => &job.jid, "Minions" => minions.iter().collect::<Value>(), "Result" => results };
    data.extend(summary(&job).iter());
    runner.print(data)
}

fn lookup_jid(runner: &mut Runner) -> Result<(), Failure> {
    let (record, returns) = look_up(runner)?;
    let data: Dict = returns.iter().map(|answer| (&answer.minion, &answer.value)).collect();
    let missing: Vec<_> = record.minions.iter().filter(|minion| !data.contains(minion.as_str())).collect();
    if !runner.flag("returned", true)? {
        data.clear();
    }
    if runner.flag("missing", false)? {
        data.extend(missing.into_iter().map(|minion| (minion.into(), "Minion did not return".into())));
    }
    let function = Call::to_wire(&record.job.calls).0.to_string();
    let format = returns.first().map_or(Format::Nested, |answer| Format::for_return(&function, &answer.value));
    Ok(runner.printer.print(&data.into(), format, false)?)
}

fn active(runner: &mut Runner) -> Result<(), Failure> {
    let (answers, silent) = runner.poll(Targeting::new("*", "glob"), "saltutil.running")?;
    if !silent.is_empty() {
        let names: Vec<_> = silent.iter().map(MinionId::as_str).collect();
        complain(&format!("These minions did not answer, so their jobs are missing: {}", names.join(", ")));
    }
    let jobs = Dict::new();
    for (minion, running) in answers.iter() {
        for fields in running.to_vec().unwrap_or_default().into_iter().filter_map(|job| Fields::of(job).ok()) {
            let Ok(job) = Job::from_fields(&fields) else { continue };
            if !jobs.contains(job.jid.as_str()) {
                jobs.insert(&job.jid, active_entry(runner, &job)?);
            }
            if let Some(Value::List(running)) = jobs.get(job.jid.as_str()).and_then(|entry| entry.get("Running")) {
                running.push(dict! { &minion => fields.value("pid") });
            }
        }
    }
    runner.print(jobs)
}

fn active_entry(runner: &mut Runner, reported: &Job) -> Result<Dict, Failure> {
    // The cache's account has no secrets in it.
    let entry = summary(runner.master.job(&reported.jid)?.as_ref().map_or(reported, |record| &record.job));
    entry.insert("Running", Vec::<Value>::new());
    entry.insert(
        "Returned",
        runner.master.returns(&reported.jid)?.iter().map(|answer| &answer.minion).collect::<Value>(),
    );
    Ok(entry)
}
