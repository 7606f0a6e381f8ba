use zester_jobs::Jobs;
use zester_pattern::glob;
use zester_state::prelude::*;

const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

fn field(job: &Dict, name: &str) -> String {
    job.get(name).unwrap_or_default().to_string()
}

/// The other jobs that are queued or running on this minion.
#[function("saltutil.running")]
fn running(cx: &Context) -> Result<Vec<Dict>> {
    Ok(Jobs::new(&cx.settings.state_dir)
        .running()
        .into_iter()
        .filter(|job| field(job, "jid") != cx.ticket().id)
        .collect())
}

/// The running jobs whose function matches a glob.
#[function("saltutil.is_running")]
fn is_running(cx: &Context, fun: String) -> Result<Vec<Dict>> {
    Ok(running(cx)?.into_iter().filter(|job| glob::matches(&fun, &field(job, "fun"))).collect())
}

/// Describes a job that has not returned yet, or gives an empty mapping.
#[function("saltutil.find_job")]
fn find_job(cx: &Context, jid: String) -> Result<Dict> {
    Ok(Jobs::new(&cx.settings.state_dir).find(&jid).unwrap_or_default())
}

/// Sends a signal, by number, to a job and the commands that it runs.
#[function("saltutil.signal_job")]
fn signal_job(cx: &Context, jid: String, sig: i32) -> Result<String> {
    Ok(match Jobs::new(&cx.settings.state_dir).signal(&jid, sig)? {
        None => String::new(),
        Some(0) => format!("Job {jid} was cancelled before it started"),
        Some(pid) => format!("Signal {sig} sent to job {jid} at pid {pid}"),
    })
}

/// Kills a job and the commands that it runs.
#[function("saltutil.kill_job")]
fn kill_job(cx: &Context, jid: String) -> Result<String> {
    signal_job(cx, jid, SIGKILL)
}

/// Sends SIGTERM to a job and the commands that it runs.
#[function("saltutil.term_job")]
fn term_job(cx: &Context, jid: String) -> Result<String> {
    signal_job(cx, jid, SIGTERM)
}

/// Newest first, so that a queued job is cancelled before a place opens for it.
fn signal_all(cx: &Context, signal: i32) -> Result<Vec<String>> {
    running(cx)?.iter().rev().map(|job| signal_job(cx, field(job, "jid"), signal)).collect()
}

/// Kills every other job.
#[function("saltutil.kill_all_jobs")]
fn kill_all_jobs(cx: &Context) -> Result<Vec<String>> {
    signal_all(cx, SIGKILL)
}

/// Sends SIGTERM to every other job.
#[function("saltutil.term_all_jobs")]
fn term_all_jobs(cx: &Context) -> Result<Vec<String>> {
    signal_all(cx, SIGTERM)
}
