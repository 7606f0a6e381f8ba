//! Running a Python state, and telling the journal what it cannot undo.

use zester_state::prelude::*;
use zester_state::run::{FOR_GUARDS, Outcome};
use zester_state::{Mode, StateCall, did_you_mean};

use crate::Fault;
use crate::session::Session;
use crate::values::Sets;

fn details(call: &StateCall) -> Dict {
    dict! { "function" => &call.function, "arguments" => call.arguments.clone(), "spare" => call.globals.clone() }
}

pub fn check(cx: &Scope, call: &StateCall) -> Result<()> {
    let answer = Session::of(cx).ask(cx, "check_state", details(call), Sets::AsLists)?;
    let names = |key| answer.get(key).as_ref().and_then(Vec::<String>::from_arg).unwrap_or_default();
    let has_guard = call.globals.contains("onlyif") || call.globals.contains("unless");
    let is_read = |name: &String| name == "name" || (has_guard && FOR_GUARDS.contains(&name.as_str()));
    if let Some(unknown) = names("unknown").iter().find(|name| !is_read(name)) {
        let hint = did_you_mean(unknown, names("names").iter().map(String::as_str));
        fail!("'{unknown}' is an invalid keyword argument for '{}'.{hint}", call.function);
    }
    match names("missing").first() {
        Some(missing) => Err(Error::public(format_args!("Missing parameter {missing} for {}", call.function))),
        None => Ok(()),
    }
}

pub fn run(cx: &Scope, call: &StateCall, react: bool) -> Result<Option<Outcome>> {
    let session = Session::of(cx);
    let writer = (cx.mode() == Mode::Apply).then(|| cx.writer()).transpose()?;
    let (recorded, acts) = (cx.host.changes_recorded(), session.direct_acts.get());
    let details = details(call);
    details.extend(dict! { "low" => low(cx, call), "umask" => zester_host::current_umask(), "react" => react }.iter());
    let answer = session.ask(cx, "state", details, Sets::AsLists);
    cx.host.forget_cached();
    let returned = match answer.map(|answer| answer.as_list().and_then(|only| only.get(0))) {
        Ok(None) => return Ok(None),
        Ok(Some(returned)) => outcome_of(&call.function, &returned),
        Err(Fault::Withheld(function)) => {
            let comment = format!("{} would call {function}, so the preview stopped it there.", call.function);
            Ok(Outcome::new(None, Report::new(comment, dict! { "would call" => function })))
        }
        Err(fault) => Err(Error { is_public: matches!(fault, Fault::NoWorker(_)), ..Error::new(fault) }),
    };
    let (has_recorded, has_acted) = (cx.host.changes_recorded() > recorded, session.direct_acts.get() > acts);
    let mut outcome =
        returned.unwrap_or_else(|error| Error { possibly_changed: has_acted && writer.is_some(), ..error }.into());
    let is_beyond_journal = match outcome.changed() {
        true => has_acted || !has_recorded,
        false => has_acted && (has_recorded || outcome.possibly_changed),
    };
    if let Some(writer) = writer.filter(|_| is_beyond_journal) {
        writer.not_revertible(format!("what {} did directly from Python", call.function))?;
    }
    if outcome.result.is_none() {
        outcome.report.effects.extend(Effect::UNKNOWN);
    }
    Ok(Some(outcome))
}

/// Salt's `__low__`.
fn low(cx: &Context, call: &StateCall) -> Dict {
    let (low, (module, function)) = (call.globals.shallow_copy(), call.function.split_once('.').unwrap_or_default());
    low.extend(call.arguments.iter());
    low.extend(dict! { "state" => module, "fun" => function, "__env__" => cx.saltenv() }.iter());
    if let Some(frame) = cx.frame() {
        low.extend(dict! { "__id__" => &frame.step.id, "__sls__" => frame.step.sls.clone() }.iter());
    }
    low
}

fn outcome_of(function: &str, returned: &Value) -> Result<Outcome> {
    let malformed = |how: String| Error::public(format_args!("{function} returned {how}"));
    let Value::Dict(returned) = returned else {
        return Err(malformed(format!("{}, and not a mapping", returned.kind())));
    };
    let field = |key| returned.get(key).ok_or_else(|| malformed(format!("no '{key}'")));
    let wrong = |key, value: &Value, wanted| malformed(format!("{} as its '{key}', and not {wanted}", value.kind()));
    field("name")?;
    let result = match field("result")? {
        Value::None => None,
        Value::Bool(result) => Some(result),
        other => return Err(wrong("result", &other, "True, False or None")),
    };
    let changes = field("changes")?;
    let changes = changes.as_dict().ok_or_else(|| wrong("changes", &changes, "a mapping"))?;
    let lines = |value: Value| value.to_vec().unwrap_or_else(|| vec![value]).iter().map(Value::to_string).collect();
    let comment: Vec<_> = lines(field("comment")?);
    let warnings = returned.get("warnings").filter(Value::is_true).map(lines).unwrap_or_default();
    Ok(Outcome { warnings, ..Outcome::new(result, Report::new(comment.join("\n"), changes.clone())) })
}
