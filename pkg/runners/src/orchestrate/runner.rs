//! `salt.runner`, `salt.wheel` and `salt.parallel_runners`. The master runs each as a job of its own.

use zester_fleet::Follower;
use zester_state::prelude::*;
use zester_wire::Jid;
use zester_wire::operator::{Client, RunnerCall, RunnerEnd};

use super::note;
use super::sent::Sent;
use crate::saltutil::call_in_own_env;
use crate::{Seat, functions};

/// A runner that the master has been given.
struct Started {
    runner: RunnerCall,
    jid: Jid,
    follower: Follower,
}

fn is_orchestration(runner: &RunnerCall) -> bool {
    ["state.orch", "state.orchestrate", "state.sls", "state.orchestrate_single", "state.orchestrate_high"]
        .contains(&runner.call.function.as_str())
}

impl Started {
    fn new(cx: &Context, host: Writer, runner: RunnerCall) -> Result<Self> {
        let start = || {
            let mut follower = Seat::of(cx)?.follower(None)?;
            let jid = follower.operator.run(runner.clone())?.jid;
            Ok((jid.clone(), Self { runner: runner.clone(), jid, follower }))
        };
        if is_orchestration(&runner) {
            return Sent::orchestration(cx, host, start);
        }
        if !functions(runner.client).any(|function| function.name == runner.call.function && function.only_reads) {
            host.not_revertible(format!("what {} did", runner.qualified_name()))?;
        }
        Ok(start()?.1)
    }

    fn end(mut self) -> Result<RunnerEnd> {
        let Some(returned) = self.follower.await_runner(&self.jid, None)? else {
            fail!("{} has not returned as job {}", self.runner.qualified_name(), self.jid)
        };
        let end = RunnerEnd::within(&returned);
        Ok(RunnerEnd { success: end.success && end.value.get("Error").is_none(), ..end })
    }
}

/// `arg` and `kwarg` hold arguments too, as for `saltutil.runner`.
fn call(cx: &Context, client: Client, name: &str, given: &Dict) -> Result<RunnerCall> {
    let kwargs = given.shallow_copy();
    let args =
        kwargs.remove("arg").filter(|it| !it.is_none()).map(|it| zester_state::convert("arg", &it)).transpose()?;
    let more: Option<Dict> =
        kwargs.remove("kwarg").filter(|it| !it.is_none()).map(|it| zester_state::convert("kwarg", &it)).transpose()?;
    kwargs.extend(more.iter().flat_map(Dict::iter));
    Ok(call_in_own_env(cx, client, name, args.unwrap_or_default(), &kwargs))
}

macro_rules! steps {
    ($(#[doc = $doc:literal] $client:ident,)+) => {$(
        #[doc = $doc]
        #[derive(Params)]
        pub struct $client {
            /// The function.
            name: String,
            /// Its arguments.
            #[param(rest)]
            kwargs: Dict,
        }

        impl State for $client {
            type Change = RunnerCall;
            const AUDITABLE: bool = false;

            fn check(&self, cx: &Context) -> Result<Check<RunnerCall>> {
                let comment = format!("{} function '{}' would be executed.", stringify!($client), self.name);
                Ok(Check::differs(call(cx, Client::$client, &self.name, &self.kwargs)?, comment, Dict::new()))
            }

            fn apply(&self, runner: RunnerCall, cx: &Context, host: Writer) -> Result<Report> {
                run(cx, host, runner, &format!("{} function '{}'", stringify!($client), self.name))
            }
        }
    )+};
}

steps! {
    /// Calls a runner on the master. Its changes hold the return.
    Runner,
    /// Calls a `wheel` function on the master. Its changes hold the return.
    Wheel,
}

fn run(cx: &Context, host: Writer, runner: RunnerCall, what: &str) -> Result<Report> {
    let started = Started::new(cx, host, runner)?;
    note(cx, "__jid__", &started.jid);
    match started.end()? {
        RunnerEnd { value, success: true } => Ok(Report::new(format!("{what} executed."), dict! { "return" => value })),
        RunnerEnd { value, .. } => {
            Err(Error::new(format_args!("{what} failed.")).with_changes(dict! { "return" => value }))
        }
    }
}

/// Calls several runners at once, and waits for all.
#[derive(Params)]
#[params(lenient)]
pub struct ParallelRunners {
    /// Only a label.
    #[param(name = "name")]
    _name: Value,
    /// Under a label for each, its `name` and its `kwarg`. The label is the default name.
    runners: Value,
}

impl State for ParallelRunners {
    type Change = Vec<(Value, RunnerCall)>;
    const AUDITABLE: bool = false;

    fn check(&self, cx: &Context) -> Result<Check<Self::Change>> {
        let runners = match &self.runners {
            Value::Str(name) => dict! { name.clone() => () },
            Value::Dict(runners) => runners.clone(),
            _ => fail!("The runners parameter must be a string or dict."),
        };
        let one = |(label, given): (Value, Value)| {
            let parts = given.to_vec().unwrap_or_else(|| vec![given]);
            let given: Dict = parts.iter().filter_map(Value::as_dict).flat_map(Dict::iter).collect();
            let name = given.remove("name").unwrap_or_else(|| label.clone()).to_string();
            Ok((label, call(cx, Client::Runner, &name, &given)?))
        };
        Ok(Check::differs(
            runners.iter().map(one).collect::<Result<_>>()?,
            "The runner functions would be executed.",
            Dict::new(),
        ))
    }

    fn apply(&self, runners: Self::Change, cx: &Context, host: Writer) -> Result<Report> {
        let started: Vec<_> =
            runners.into_iter().map(|(label, runner)| (label, Started::new(cx, host, runner))).collect();
        let end = |(label, started): (Value, Result<Started>)| {
            (label, started.and_then(Started::end).unwrap_or_else(RunnerEnd::failure))
        };
        let ends: Vec<_> = started.into_iter().map(end).collect();
        let changes = match ends.iter().all(|(_, end)| end.value.get("outputter") == Some("highstate".into())) {
            true => ends
                .iter()
                .map(|(label, end)| (label, changes_within(&end.value.get("data").unwrap_or_default())))
                .filter(|it| it.1.is_true())
                .collect(),
            false => dict! { "ret" => ends.iter().map(|(label, end)| (label, &end.value)).collect::<Dict>() },
        };
        let failed: Vec<_> = ends.iter().filter(|(_, end)| !end.success).map(|(label, _)| label.to_string()).collect();
        match &failed[..] {
            [] => Ok(Report::new("All runner functions executed successfully.", changes)),
            [one] => Err(Error::new(format_args!("Runner {one} failed.")).with_changes(changes)),
            several => Err(Error::new(format_args!("Runners {} failed.", several.join(", "))).with_changes(changes)),
        }
    }
}

/// An orchestration's results, cut down to their changes.
fn changes_within(results: &Value) -> Value {
    match (results.get("changes"), results.as_dict()) {
        (Some(changes), _) if changes.get("out") == Some("highstate".into()) => changes.get("ret").unwrap_or(changes),
        (Some(changes), _) => changes,
        (None, all) => {
            let within = all.into_iter().flat_map(Dict::iter).map(|(key, value)| (key, changes_within(&value)));
            within.filter(|(_, changes)| changes.is_true()).collect::<Dict>().into()
        }
    }
}
