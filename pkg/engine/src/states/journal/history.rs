//! The functions that tell what changed on a host, and who did it.

use jiff::Timestamp;
use zester_host::undo::{History, Run, Standing, StepAccount, Topic, Touched};
use zester_state::prelude::*;
use zester_state::run::REDACTED;
use zester_value::secret::Audience;

use super::past::{self, Absence};

/// How many ids `state.latest_run` gives besides the latest.
const MOST_EARLIER: usize = 20;

/// Lists the journalled runs, newest first.
#[function("state.runs", no_effect = "test")]
fn runs(cx: &Context) -> Result<Value> {
    let listed: Vec<_> = past::runs(cx)?.iter().map(|run| read(run, summary)).collect();
    if let (Some(newest), Some(hold)) = (listed.first(), cx.hold()?) {
        newest.insert("hold", hold);
    }
    Ok(listed.into())
}

/// Shows each change of a run, with diffs. What the run hid stays hidden.
#[function("state.show_run", no_effect = "test")]
fn show_run(
    cx: &Context,
    /// The run's id. The default is the latest run.
    #[param(alias = "jid", alias = "id")]
    run: Option<String>,
) -> Result<Value> {
    let Some(found) = past::runs(cx)?.into_iter().find(|it| run.as_ref().is_none_or(|id| it.id == *id)) else {
        return run.map_or_else(|| Absence::of(cx, "run in its journal"), |id| Absence::of_run(cx, &id)).into_value();
    };
    Ok(Audience::Record.mask_value(&with_steps(cx, &History::read(&found)?, None).into()))
}

/// Lists the runs that changed a path or anything below it, an account, a package or a service, newest first.
#[function("state.history", no_effect = "test")]
fn history(
    cx: &Context,
    /// An absolute path, or a name.
    #[param(alias = "path")]
    name: String,
) -> Result<Value> {
    let is_relative_path = name.contains('/') && !name.starts_with('/') && !name.contains(' ');
    if name.is_empty() || is_relative_path {
        fail!("state.history needs an absolute path, or the name of an account, a package or a service");
    }
    let topic = cx.host.topic(&name);
    let candidates = past::runs(cx)?.into_iter().filter(|run| topic.may_be_in(run));
    let listed = candidates.map(|run| read(&run, |history| with_steps(cx, history, Some(&topic))));
    Ok(listed.filter(|run| run.get("steps").is_none_or(|steps| steps.is_true())).collect())
}

/// The run that a bare `state.revert` would take, the ids before it, and any hold. `zester` chooses a fleet's run by it.
#[function("state.latest_run", no_effect = "test")]
fn latest_run(cx: &Context) -> Result<Dict> {
    let (mut runs, missing) = (past::runs(cx)?.into_iter(), cx.host.journal().and_then(|it| it.latest_missing_since()));
    let latest = match missing.and_then(|since| Timestamp::try_from(since).ok()) {
        Some(since) => Some(dict! { "time" => since.to_string(), "status" => "missing" }),
        None => runs.next().map(|run| read(&run, summary)),
    };
    let earlier: Vec<_> = runs.take(MOST_EARLIER).map(|run| run.id).collect();
    Ok(dict! { "run" => latest, "earlier" => earlier, "hold" => cx.hold()?, "now" => Timestamp::now().to_string() })
}

fn read(run: &Run, describe: impl FnOnce(&History) -> Dict) -> Dict {
    match History::read(run) {
        Ok(history) => describe(&history),
        Err(error) => dict! { "id" => run.id.as_str(), "status" => "damaged", "error" => error.to_string() },
    }
}

fn summary(history: &History) -> Dict {
    dict! {
        "id" => &history.run.id,
        "time" => &history.time,
        "request" => &*Audience::Record.mask(&history.request),
        "changed" => history.tally().changed,
        "failed" => history.tally().failed,
        "status" => history.status().to_string(),
        "by" => &history.by,
        "published" => history.published,
        "not_revertible" => history.not_revertible(),
        "reverted_by" => history.reverter.as_ref().map(|it| &it.name),
        "reverted_at" => history.reverter.as_ref().map(|it| &it.time),
    }
}

fn with_steps(cx: &Context, history: &History, topic: Option<&Topic>) -> Dict {
    let run = summary(history);
    run.insert("steps", history.account(&cx.host, topic).into_iter().map(step).collect::<Vec<_>>());
    run
}

fn step(StepAccount { label, standing, touched, diff }: StepAccount) -> Dict {
    let change = |Touched { sort, name, what, .. }| dict! { "kind" => sort.word(), "name" => name, "change" => what };
    let changes: Vec<_> = match label.sensitive {
        true => vec![dict! { "kind" => "other", "name" => REDACTED, "change" => "changed" }],
        false => touched.into_iter().map(change).collect(),
    };
    let status = match standing {
        Standing::InPlace => "in place",
        Standing::Reverted => "reverted",
        Standing::NotRevertible => "not revertible",
    };
    let step = dict! {
        "id" => &label.id, "function" => &label.function, "name" => &label.name, "sls" => label.sls.clone(),
        "status" => status, "changes" => changes,
    };
    step.extend((!diff.is_empty()).then(|| ("diff".into(), diff.into())));
    step
}
