//! `onlyif`, `unless`, `creates` and `check_cmd`.

use std::path::Path;

use zester_value::{Dict, Value, dict};

use super::globals::FOR_GUARDS;
use super::{Frame, Outcome, slots};
use crate::{Report, Result, Returned, Scope, fail};

/// The outcome of a step that a guard keeps from running.
pub(super) fn held(cx: &Scope, frame: &Frame) -> Result<Option<Outcome>> {
    let globals = &frame.globals;
    // Whether each guard holds the step back, and what it found.
    let mut findings = Vec::new();
    if let Some(conditions) = &globals.onlyif {
        let is_met = all_succeed(cx, frame, conditions)?;
        findings.push((!is_met, format!("onlyif condition is {is_met}")));
    }
    if let Some(conditions) = globals.unless.as_ref().filter(|conditions| !conditions.iter().all(is_blank)) {
        let is_met = all_succeed(cx, frame, conditions)?;
        findings.push((is_met, format!("unless condition is {is_met}")));
    }
    findings.extend(globals.creates.as_deref().map(|paths| match paths {
        _ if !paths.iter().all(|path| Path::new(path).exists()) => (false, "Creates files not found".to_owned()),
        [path] => (true, format!("{path} exists")),
        _ => (true, "All files in creates exist".to_owned()),
    }));
    let (holds, lines): (Vec<_>, Vec<_>) = findings.into_iter().unzip();
    let outcome = || Outcome { guarded: true, ..Outcome::new(Some(true), Report::unchanged(lines.join("\n"))) };
    Ok(holds.contains(&true).then(outcome))
}

/// What a template leaves where it has no condition.
fn is_blank(condition: &Value) -> bool {
    condition.as_dict().is_some_and(Dict::is_empty)
}

fn all_succeed(cx: &Scope, frame: &Frame, conditions: &[Value]) -> Result<bool> {
    for condition in conditions.iter().filter(|condition| !is_blank(condition)) {
        let succeeded = match condition {
            Value::Dict(call) => call_succeeds(cx, call)?,
            Value::Str(_) => match cx.job.modules.disabling("cmd") {
                Some(why) => fail!("A command in onlyif or unless cannot run. {why}"),
                None => command_succeeds(cx, condition, command_options(frame)),
            },
            Value::Bool(flag) => *flag,
            other => fail!("onlyif and unless take commands or mappings with `fun`, not {}", other.kind()),
        };
        if !succeeded {
            return Ok(false);
        }
    }
    Ok(true)
}

fn command_options(frame: &Frame) -> Dict {
    // An account's `shell` is its login shell, and no way to run a guard.
    let is_excluded = |name: &str| {
        frame.globals.cmd_opts_exclude.iter().any(|excluded| excluded == name)
            || (name == "shell" && &*frame.step.module == "user")
    };
    FOR_GUARDS
        .into_iter()
        .filter(|name| !is_excluded(name))
        .filter_map(|name| Some((name, frame.step.args.get(name)?)))
        .collect()
}

/// A command that cannot start has not succeeded. Salt counts that as success for `unless`, and skips the state.
fn command_succeeds(cx: &Scope, command: &Value, options: Dict) -> bool {
    options.extend(dict! { "python_shell" => true, "ignore_retcode" => true }.iter());
    cx.call_as_module("cmd.retcode", vec![command.clone()], &options)
        .inspect_err(|error| cx.warn(format!("A condition could not be run: {error}")))
        .is_ok_and(|code| code == Value::Int(0))
}

fn call_succeeds(cx: &Scope, call: &Dict) -> Result<bool> {
    let kwargs = slots::filled(cx, call)?.shallow_copy();
    let Some(function) = kwargs.remove("fun") else { fail!("a mapping in onlyif or unless needs `fun`") };
    let args = kwargs.remove("args").map(|args| crate::convert("args", &args)).transpose()?;
    let path = kwargs.remove("get_return");
    let Returned { value, retcode } = cx.call_for_status(&function.to_string(), args.unwrap_or_default(), &kwargs);
    let returned = value?;
    let answer = match path {
        Some(path) => returned.traverse(&path.to_string(), ":").unwrap_or_default(),
        None => returned,
    };
    Ok(retcode == 0 && answer.is_true())
}

/// Lets `check_cmd` overrule the outcome.
pub(super) fn verify(cx: &Scope, frame: &Frame, outcome: &mut Outcome) {
    let succeeded = frame.globals.check_cmd.iter().all(|command| command_succeeds(cx, &command.into(), Dict::new()));
    outcome.result = Some(succeeded);
    outcome.report.comment =
        format!("check_cmd determined the state {}", if succeeded { "succeeded" } else { "failed" });
    outcome.comment_is_public = true;
}
