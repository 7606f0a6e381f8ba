//! Runners, `wheel` and jobs on minions, for templates and states on the master's host.

use zester_fleet::short_form;
use zester_state::prelude::*;
use zester_wire::operator::{Client, RunnerCall, RunnerEnd, RunnerJob};

use crate::calling::Sending;
use crate::{Seat, functions};

pub const FAMILY: Family = Family { functions: &[CMD, RUNNER, WHEEL], ..Family::EMPTY };

/// Has the master run it as a job of its own, and gives its return in full.
pub fn run_on_master(cx: &Context, runner: RunnerCall) -> Result<(RunnerJob, Value)> {
    let (job, returned) = Seat::of(cx)?.follower(None)?.run_on_master(runner, None)?;
    let returned = returned.ok_or_else(|| Error::new(format_args!("job {} has not returned", job.jid)))?;
    Ok((job, returned))
}

/// A runner that has a `saltenv` gets the caller's.
pub fn call_in_own_env(cx: &Context, client: Client, name: &str, args: Vec<Value>, kwargs: &Dict) -> RunnerCall {
    let (kwargs, built_in) = (kwargs.shallow_copy(), functions(client).find(|function| function.name == name));
    if !kwargs.contains("saltenv") && built_in.is_some_and(|it| (it.signature)().names().any(|name| name == "saltenv"))
    {
        kwargs.insert("saltenv", cx.saltenv());
    }
    RunnerCall::new(client, name, args, &kwargs)
}

fn call(cx: &Scope, client: Client, name: &str, args: Vec<Value>, kwargs: &Dict, is_full: bool) -> Result<Value> {
    // A pillar may ask the mine for each of a thousand minions, which is no reason for a thousand jobs.
    if let Some(function) = functions(client).find(|function| function.name == name && function.only_reads) {
        let value = cx.call_unlisted(function, args, kwargs).value?;
        let full = |value| dict! { "fun" => format!("{}.{name}", client.name()), "return" => value, "success" => true };
        return Ok(if is_full { full(value).into() } else { value });
    }
    cx.refuse_as_stand_in(name)?;
    cx.writer()?;
    let (_, returned) = run_on_master(cx, call_in_own_env(cx, client, name, args, kwargs))?;
    match RunnerEnd::within(&returned) {
        _ if is_full => Ok(returned),
        RunnerEnd { value: Value::Str(reason), success: false } => fail!("{reason}"),
        RunnerEnd { value, success } => {
            cx.set_retcode((!success).into());
            Ok(value)
        }
    }
}

/// Calls a runner. It works on the master's host.
#[function("saltutil.runner")]
fn runner(
    cx: &Scope,
    name: String,
    #[param(default)] arg: Vec<Value>,
    #[param(default)] kwarg: Dict,
    #[param(default)] full_return: bool,
    #[param(rest)] kwargs: Dict,
) -> Result<Value> {
    call(cx, Client::Runner, &name, arg, &kwarg.iter().chain(kwargs.iter()).collect(), full_return)
}

/// Calls a `wheel` function, and gives its return in full. It works on the master's host.
#[function("saltutil.wheel")]
fn wheel(cx: &Scope, name: String, #[param(variadic)] args: Vec<Value>, #[param(rest)] kwargs: Dict) -> Result<Value> {
    call(cx, Client::Wheel, &name, args, &kwargs, true)
}

/// Calls a function on minions, and gives each one's return in full. It works on the master's host.
#[function("saltutil.cmd")]
fn cmd(
    cx: &Scope,
    tgt: Value,
    fun: String,
    #[param(default)] arg: Vec<Value>,
    #[param(flatten)] sending: Sending,
    #[param(default)] kwarg: Dict,
    /// List the minions that gave no return too.
    #[param(default)]
    expect_minions: bool,
) -> Result<Dict> {
    cx.refuse_as_stand_in(&fun)?;
    // As a command in a template does, a question to the minions runs in a preview too.
    if !cx.registry.function(&fun).is_some_and(|function| function.changes_nothing) {
        cx.writer()?;
    }
    let answers = sending.send(cx, sending.order(&tgt, short_form::call(&fun, arg, &kwarg)?, false)?)?.described();
    Ok(answers.iter().filter(|(_, answer)| expect_minions || answer.get("failed").is_none()).collect())
}
