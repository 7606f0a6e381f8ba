//! The functions that run states.

use zester_state::prelude::*;

use super::execute::execute;
use super::request::{Inputs, Manner};
use super::tree::{Names, Scope};

pub const FAMILY: Family =
    Family { states: &[], functions: &[APPLY, AUDIT, HIGHSTATE, SINGLE, SLS, SLS_ID, TEST, TOP] };

/// The exit status of an audit that could not look at everything.
const AUDIT_ERROR: i32 = 6;

/// Applies the named SLS files, or with none those that the top file assigns.
#[function("state.apply", out = "highstate")]
fn apply(
    cx: &Context,
    #[param(default)] mods: Names,
    #[param(flatten)] manner: Manner,
    #[param(flatten)] scope: Scope,
) -> Result<Value> {
    execute(cx, &manner, || scope.plan(cx, &mods))
}

/// Applies the named SLS files.
#[function("state.sls", out = "highstate")]
fn sls(cx: &Context, mods: Names, #[param(flatten)] manner: Manner, #[param(flatten)] scope: Scope) -> Result<Value> {
    if mods.0.is_empty() {
        fail!("state.sls needs the name of an SLS file");
    }
    apply(cx, mods, manner, scope)
}

/// Applies what the top file assigns.
#[function("state.highstate", out = "highstate")]
fn highstate(cx: &Context, #[param(flatten)] manner: Manner, #[param(flatten)] scope: Scope) -> Result<Value> {
    apply(cx, Names::default(), manner, scope)
}

/// Applies what another top file assigns.
#[function("state.top", out = "highstate")]
fn top(cx: &Context, topfn: String, #[param(flatten)] manner: Manner, #[param(flatten)] scope: Scope) -> Result<Value> {
    cx.scratch::<super::tree::ChosenTop>().0.replace(Some(topfn));
    highstate(cx, manner, scope)
}

/// The same as `state.apply test=True`.
#[function("state.test", out = "highstate")]
fn test(
    cx: &Context,
    #[param(default)] mods: Names,
    #[param(flatten)] manner: Manner,
    #[param(flatten)] scope: Scope,
) -> Result<Value> {
    apply(cx, mods, Manner { test: Some(true), ..manner }, scope)
}

/// Applies one ID of the named SLS files, with the states that it requires.
#[function("state.sls_id", out = "highstate")]
fn sls_id(
    cx: &Context,
    #[param(name = "id_")] id: String,
    mods: Names,
    #[param(flatten)] manner: Manner,
) -> Result<Value> {
    execute(cx, &manner, || {
        let plan = zester_sls::keep_only(Scope::default().plan(cx, &mods)?, &id);
        if plan.steps.is_empty() {
            return Err(vec![format!(
                "No matches for ID '{id}' found in SLS '{}' within saltenv '{}'",
                mods.0.join(","),
                cx.saltenv()
            )]);
        }
        Ok(plan)
    })
}

/// Runs one state function. `zester-call user.present deploy` is short for `state.single user.present deploy`.
#[function("state.single", out = "highstate")]
fn single(
    cx: &Context,
    /// The state function.
    fun: String,
    /// The state's name.
    name: Value,
    #[param(flatten)] manner: Manner,
    /// The state's other arguments.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Value> {
    execute(cx, &manner, || {
        let mut plan = zester_sls::single(&fun, name, &kwargs).map_err(|errors| errors.messages())?;
        plan.steps.iter_mut().for_each(|step| step.saltenv = cx.saltenv());
        Ok(plan)
    })
}

/// Compares the host with the named SLS files, or the top file's, and changes nothing. Exits 7 on drift, 6 on error.
#[function("state.audit")]
fn audit(
    cx: &Context,
    #[param(default)] mods: Names,
    #[param(flatten)] inputs: Inputs,
    #[param(flatten)] scope: Scope,
    /// Apply the strict account rules.
    #[param(default)]
    strict: bool,
) -> Result<Dict> {
    inputs.install(cx);
    cx.opts.insert("test", true);
    if strict {
        cx.opts.insert("strict", true);
    }
    let (report, status) = match scope.plan(cx, &mods) {
        Ok(plan) => zester_state::run::audit(cx, plan),
        Err(faults) => (dict! { "status" => "ERROR", "errors" => faults }, AUDIT_ERROR),
    };
    cx.set_retcode(status);
    Ok(report)
}
