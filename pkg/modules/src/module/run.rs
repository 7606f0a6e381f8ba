use zester_state::prelude::*;

use super::calls::Call;

/// Calls execution functions. It always counts as a change, and is reported as not revertible.
#[derive(Params)]
pub struct Run {
    /// The function, unless each function is a key of its own, with a list of its arguments.
    name: String,
    /// The arguments. Write `m_name`, `m_names`, `m_fun`, `m_state` and `m_saltenv` for those of the function.
    #[param(rest)]
    arguments: Dict,
}

pub enum Calls {
    ByName(Call),
    ByKeys(Vec<Call>),
}

impl Run {
    fn calls_by_key(&self) -> Result<Vec<Call>> {
        let (functions, others): (Vec<_>, Vec<_>) =
            self.arguments.iter().map(|(key, value)| (key.to_string(), value)).partition(|(key, _)| key.contains('.'));
        if let (Some((stray, _)), Some((function, _))) = (others.first(), functions.first()) {
            fail!("'{stray}' stands beside '{function}'. Indent it further to make it one of the function's arguments");
        }
        functions.into_iter().map(|(key, value)| Call::from_key(key, &value)).collect()
    }
}

impl State for Run {
    type Change = Calls;
    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<Calls>> {
        if self.arguments.contains("returner") {
            return Err(Error::public("zester does not support the argument 'returner' of module.run"));
        }
        let calls = self.calls_by_key()?;
        if calls.is_empty() {
            let call = Call::from_name(cx, &self.name, &self.arguments)?;
            let comment = format!("Module function {} is set to execute", self.name);
            return Ok(Check::differs(Calls::ByName(call), comment, dict! { "function" => &self.name })
                .foreseeing(Effect::UNKNOWN));
        }
        let (known, unknown): (Vec<_>, Vec<_>) =
            calls.iter().map(Call::function).partition(|name| cx.has_callable(name));
        if !unknown.is_empty() {
            let why = unknown.iter().find_map(|name| cx.refusal(zester_state::Callable::Function, name));
            fail!(
                "Unavailable function: {}.{}",
                unknown.join(", "),
                why.map(|why| format!(" {why}")).unwrap_or_default()
            );
        }
        let names = known.join(", ");
        let comment = format!("Function {names} to be executed.");
        Ok(Check::differs(Calls::ByKeys(calls), comment, dict! { "function" => names }).foreseeing(Effect::UNKNOWN))
    }

    fn apply(&self, calls: Calls, cx: &Context, host: Writer) -> Result<Report> {
        host.not_revertible("any effects of an execution function that are not listed here")?;
        let cx = &cx.acting(host);
        match calls {
            Calls::ByName(call) => call_one(cx, &call),
            Calls::ByKeys(calls) => call_each(cx, &calls),
        }
    }

    fn react(&self, cx: &Context) -> Result<Option<Check<Calls>>> {
        self.check(cx).map(Some)
    }
}

zester_kit::waiting! {
    /// Like `module.run`, but only when a watched state has changed.
    Wait for Run
}

fn call_one(cx: &Scope, call: &Call) -> Result<Report> {
    let name = &call.label;
    let returned =
        call.make(cx).map_err(|error| error.context(format!("Module function {name} threw an exception")))?;
    let (comment, changes) = (format!("Module function {name} executed"), dict! { "ret" => &returned });
    if is_failure(&returned, 0) {
        Err(Error::new(comment).with_changes(changes))
    } else {
        Ok(Report::new(comment, changes))
    }
}

fn call_each(cx: &Scope, calls: &[Call]) -> Result<Report> {
    let (changes, mut failures, mut successes) = (Dict::new(), Vec::new(), Vec::new());
    for call in calls {
        let label = &call.label;
        let comment = |returned: &Dict, default: &str| returned.get("comment").unwrap_or(default.into());
        match call.make(cx) {
            Err(error) => {
                failures.push(format!("'{label}' failed: {error}"));
                break;
            }
            Ok(returned) if is_failure(&returned, 0) => failures.push(match &returned {
                Value::Dict(returned) => format!("'{label}' failed: {}", comment(returned, "(error message N/A)")),
                _ => format!("'{label}': {returned}"),
            }),
            Ok(returned) => {
                let said = returned.as_dict().map_or(returned.clone(), |returned| comment(returned, "Success"));
                successes.push(format!("{label}: {said}"));
                changes.insert(label, returned);
            }
        }
    }
    let comment = [&failures[..], &successes[..]].concat().join(", ");
    if failures.is_empty() { Ok(Report::new(comment, changes)) } else { Err(Error::new(comment).with_changes(changes)) }
}

/// `False`, or a mapping that somewhere has a false `result` or a `retcode` other than 0.
fn is_failure(returned: &Value, depth: usize) -> bool {
    match returned {
        Value::Bool(succeeded) => depth == 0 && !succeeded,
        Value::Dict(entries) if depth < zester_value::MAX_DEPTH => {
            entries.iter().any(|(key, value)| match key.as_str() {
                Some("result") if value.as_bool() == Some(false) => true,
                Some("retcode") => value.as_i64() != Some(0),
                _ => is_failure(&value, depth + 1),
            })
        }
        _ => false,
    }
}
