//! A job's description and outcome, as they are kept on disk and sent to the master.

use zester_value::{Dict, Value, dict};
use zester_wire::Job;
use zester_wire::secrets::Secrets;

/// The job without its secrets. This is all that is ever written down or sent back of its arguments.
pub fn describe(job: &Job) -> Dict {
    Job { calls: Secrets::default().take_from(&job.calls), ..job.clone() }.to_fields()
}

/// The outcome as it may wait on disk: without the job's secret arguments, wherever the return repeats them.
pub fn without_secrets(job: &Job, outcome: &Dict) -> Dict {
    let (mut secrets, kept) = (Secrets::default(), outcome.shallow_copy());
    secrets.take_from(&job.calls);
    kept.insert("return", outcome.get("return").map(|value| secrets.scrub(&value)));
    kept
}

pub fn success(value: impl Into<Value>) -> Dict {
    dict! { "return" => value.into(), "retcode" => 0, "success" => true }
}

pub fn failure(text: &str) -> Dict {
    dict! { "return" => text, "retcode" => 1, "success" => false, "out" => "nested" }
}

const INTERRUPTED: &str = "The job did not finish";

pub fn is_interrupted(outcome: &Dict) -> bool {
    outcome.get("return").as_ref().and_then(Value::as_str).is_some_and(|text| text.starts_with(INTERRUPTED))
}

pub fn interrupted(cause: &str) -> Dict {
    failure(&format!(
        "{INTERRUPTED}: {cause}. It is not run again. If it applied states, state.runs shows what it changed."
    ))
}

/// The fields of the `_return` request.
pub fn return_fields(description: &Dict, outcome: &Dict) -> Dict {
    let copied = ["jid", "fun", "user", "metadata", "master_id", "schedule"];
    let fields: Dict = copied.into_iter().filter_map(|name| Some((name, description.get(name)?))).collect();
    fields.insert("fun_args", description.get("arg"));
    fields.extend(outcome.iter());
    fields
}
