//! The functions that run states.

use zester_state::Mode;
use zester_state::prelude::*;

use super::execute::execute;
use super::request::{Inputs, Manner};
use super::tree::{ChosenTop, Extent, Names};

pub const FAMILY: Family = Family {
    functions: &[APPLY, AUDIT, HIGHSTATE, SINGLE, SLS, SLS_ID, TEST, TOP],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// The exit status of an audit that could not look at everything.
const AUDIT_ERROR: i32 = 6;

/// Applies the named SLS files, or with none those that the top file assigns.
#[function("state.apply", out = "highstate")]
fn apply(
    cx: &Scope,
    #[param(default)] mods: Names,
    #[param(flatten)] manner: Manner,
    #[param(flatten)] extent: Extent,
) -> Result<Value> {
    execute(cx, &manner, |cx| extent.plan(cx, &mods))
}

/// Applies the named SLS files.
#[function("state.sls", out = "highstate")]
fn sls(cx: &Scope, mods: Names, #[param(flatten)] manner: Manner, #[param(flatten)] extent: Extent) -> Result<Value> {
    if mods.0.is_empty() {
        fail!("state.sls needs the name of an SLS file");
    }
    apply(cx, mods, manner, extent)
}

/// Applies what the top file assigns.
#[function("state.highstate", out = "highstate")]
fn highstate(cx: &Scope, #[param(flatten)] manner: Manner, #[param(flatten)] extent: Extent) -> Result<Value> {
    apply(cx, Names::default(), manner, extent)
}

/// Applies what another top file assigns.
#[function("state.top", out = "highstate")]
fn top(cx: &Scope, topfn: String, #[param(flatten)] manner: Manner, #[param(flatten)] extent: Extent) -> Result<Value> {
    execute(cx, &manner, |cx| {
        cx.plan_memory::<ChosenTop>().0.replace(Some(topfn));
        extent.plan(cx, &Names::default())
    })
}

/// The same as `state.apply test=True`.
#[function("state.test", out = "highstate")]
fn test(
    cx: &Scope,
    #[param(default)] mods: Names,
    #[param(flatten)] manner: Manner,
    #[param(flatten)] extent: Extent,
) -> Result<Value> {
    apply(cx, mods, Manner { test: Some(true), ..manner }, extent)
}

/// Applies one ID of the named SLS files, with the states that it requires.
#[function("state.sls_id", out = "highstate")]
fn sls_id(
    cx: &Scope,
    #[param(name = "id_")] id: String,
    mods: Names,
    #[param(flatten)] manner: Manner,
) -> Result<Value> {
    execute(cx, &manner, |cx| {
        let plan = zester_sls::keep_only(Extent::default().plan(cx, &mods)?, &id);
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
pub(super) fn single(
    cx: &Scope,
    /// The state function.
    fun: String,
    /// The state's name.
    name: Value,
    #[param(flatten)] manner: Manner,
    /// The environment of its `salt://` sources, as a compiled state has it.
    #[param(name = "__env__")]
    own_env: Option<String>,
    /// The state's other arguments.
    #[param(rest)]
    kwargs: Dict,
) -> Result<Value> {
    // As a state's argument it would be taken, and the state applied for real.
    if kwargs.get("rehearse").is_some_and(|flag| flag.is_true()) {
        fail!("rehearse=True does not start a rehearsal, so nothing ran. Use --rehearse, or state.rehearse_single");
    }
    execute(cx, &manner, |cx| {
        let saltenv = own_env.map_or_else(|| cx.saltenv(), Into::into);
        let mut plan = zester_sls::single(&fun, name, &kwargs).map_err(|errors| errors.messages())?;
        plan.steps.iter_mut().for_each(|step| step.saltenv = saltenv.clone());
        Ok(plan)
    })
}

/// Compares the host with the named SLS files, or the top file's, and changes nothing. Exits 7 on drift, 6 on error.
#[function("state.audit")]
fn audit(
    cx: &Scope,
    #[param(default)] mods: Names,
    #[param(flatten)] inputs: Inputs,
    #[param(flatten)] extent: Extent,
    /// Apply the strict account rules.
    #[param(default)]
    strict: bool,
) -> Result<Dict> {
    let cx = &inputs.enter(cx, Mode::Audit, strict);
    cx.opts.insert("test", true);
    let (report, status) = match extent.plan(cx, &mods) {
        Ok(plan) => zester_state::run::audit(cx, plan),
        Err(faults) => (dict! { "status" => "ERROR", "errors" => faults }, AUDIT_ERROR),
    };
    report.extend(Some(cx.take_notices()).filter(|all| !all.is_empty()).map(|all| ("warnings".into(), all.into())));
    cx.set_retcode(status);
    Ok(report)
}
