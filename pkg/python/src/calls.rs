//! Calling a Python function.

use zester_state::prelude::*;
use zester_state::{Caller, Mode};

use crate::lookup::may_have;
use crate::session::Session;
use crate::values::{Sets, argument, copy_back};
use crate::{Fault, Kind};

/// A file that does not import.
pub struct ImportError {
    pub path: String,
    pub fault: Fault,
}

/// An execution function.
pub fn call(cx: &Scope, caller: Caller, name: &str, args: Vec<Value>, kwargs: &Dict) -> Result<Value> {
    cx.refuse_as_stand_in(name)?;
    let session = Session::of(cx);
    let (recorded, acts) = (cx.host.changes_recorded(), session.direct_acts.get());
    let sets = if caller == Caller::Template { Sets::Kept } else { Sets::AsLists };
    let returned = call_in(cx, Kind::Modules, name, args, kwargs, sets);
    // One that journals nothing is like a command in a template: mostly a question, and no reason for a run.
    if cx.mode() == Mode::Apply && cx.host.changes_recorded() > recorded && session.direct_acts.get() > acts {
        cx.writer().iter().try_for_each(|host| host.not_revertible(format!("what {name} did directly from Python")))?;
    }
    returned
        .map(|(value, retcode)| {
            cx.set_retcode(retcode);
            value
        })
        .map_err(|fault| match fault {
            Fault::Withheld(_) => Error { is_withheld: true, ..Error::public(format_args!("{name} stopped: {fault}")) },
            _ => Error::new(fault),
        })
}

/// A function of `_pillar`, `_tops` or `_runners`.
pub fn call_plugin(cx: &Scope, kind: Kind, name: &str, args: Vec<Value>, kwargs: &Dict) -> Outcome {
    call_in(cx, kind, name, args, kwargs, Sets::AsLists)
}

/// The value, and what the function left in `__context__["retcode"]`.
type Outcome = std::result::Result<(Value, i32), Fault>;

fn call_in(cx: &Scope, kind: Kind, name: &str, args: Vec<Value>, kwargs: &Dict, sets: Sets) -> Outcome {
    // These describe the job. Salt leaves them out for a function that does not take any keyword.
    let kwargs: Dict = kwargs.iter().filter(|(key, _)| !key.to_text().starts_with("__pub_")).collect();
    let details = dict! { "kind" => kind.name(), "name" => name, "args" => args.clone(), "kwargs" => kwargs.clone() };
    details.insert("for_template", sets == Sets::Kept);
    let answer = Session::of(cx).ask(cx, "call", details, sets)?;
    for change in answer.get("changed").and_then(|changes| changes.to_vec()).unwrap_or_default() {
        if let Some([key, changed]) = change.to_vec().as_deref() {
            argument(&args, &kwargs, key).inspect(|original| copy_back(original, changed));
        }
    }
    let retcode = answer.get("retcode").and_then(|code| code.as_i64()?.try_into().ok());
    Ok((answer.get("value").unwrap_or_default(), retcode.unwrap_or(0)))
}

/// Imports every file of a kind.
pub fn import_errors(cx: &Scope, kind: Kind) -> std::result::Result<Vec<ImportError>, Fault> {
    let session = Session::of(cx);
    if session.files(cx, kind).modules.is_empty() {
        return Ok(Vec::new());
    }
    let errors = session.ask(cx, "import_errors", dict! { "kind" => kind.name() }, Sets::AsLists)?;
    let error = |error: &Value| ImportError {
        path: error.get("path").unwrap_or_default().to_string(),
        fault: Fault::described(error),
    };
    Ok(errors.to_vec().unwrap_or_default().iter().map(error).collect())
}

pub fn catalogue(cx: &Scope, kind: Kind) -> Dict {
    let session = Session::of(cx);
    if !may_have(cx, &session, kind) {
        return Dict::new();
    }
    let answer = session.ask(cx, "documentation", dict! { "kind" => kind.name() }, Sets::AsLists);
    answer.map_err(|fault| cx.warn(fault.to_string())).ok().and_then(|all| all.as_dict().cloned()).unwrap_or_default()
}
