//! The functions that show a tree at each stage of its compilation.

use zester_sls::{Errors, High};
use zester_state::prelude::*;
use zester_state::run::REDACTED;

use super::execute::DOES_NOT_COMPILE;
use super::request::Inputs;
use super::tree::{Extent, Faults, Names, select, with_tree};

pub const FAMILY: Family = Family {
    functions: &[ID_EXISTS, SHOW_HIGHSTATE, SHOW_LOW_SLS, SHOW_LOWSTATE, SHOW_SLS, SHOW_STATES, SHOW_TOP, SLS_EXISTS],
    rehearsed: Rehearsed::Yes,
    ..Family::EMPTY
};

/// How a tree is rendered when it is not run.
#[derive(Params)]
#[params(no_effect = "queue concurrent")]
pub struct View {
    /// What templates see as `opts.test`.
    test: Option<bool>,
    #[param(flatten)]
    inputs: Inputs,
}

impl View {
    pub fn enter(&self, outer: &Scope) -> Scope {
        let cx = self.inputs.enter(outer, zester_state::Mode::Test, false);
        cx.opts.extend(self.test.map(|test| ("test".into(), test.into())));
        cx
    }

    /// One stage of the named files, or with no names of those that the top file assigns.
    pub fn stage<T>(
        &self,
        cx: &Scope,
        names: &Names,
        stage: impl FnOnce(High) -> std::result::Result<T, Errors>,
    ) -> std::result::Result<T, Faults> {
        stage(Extent::default().load(&self.enter(cx), names)?).map_err(|errors| errors.messages())
    }
}

/// The value, or else the faults as a failure.
pub fn answer(cx: &Scope, outcome: std::result::Result<Value, Faults>) -> Value {
    outcome.unwrap_or_else(|faults| {
        cx.set_retcode(DOES_NOT_COMPILE);
        faults.into()
    })
}

/// The declarations of the named SLS files and their includes, as rendered.
#[function("state.show_sls")]
fn show_sls(cx: &Scope, mods: Names, #[param(flatten)] view: View) -> Result<Value> {
    Ok(answer(cx, view.stage(cx, &mods, High::to_value).inspect(hide_declarations)))
}

/// The declarations of all that the top file assigns, as rendered.
#[function("state.show_highstate")]
fn show_highstate(cx: &Scope, #[param(flatten)] view: View) -> Result<Value> {
    show_sls(cx, Names::default(), view)
}

/// An entry for each call in the named SLS files, before `extend`, `exclude`, `use` and the `_in` requisites.
#[function("state.show_low_sls")]
fn show_low_sls(cx: &Scope, mods: Names, #[param(flatten)] view: View) -> Result<Value> {
    Ok(answer(cx, view.stage(cx, &mods, High::declared_chunks).inspect(hide_chunks)))
}

/// An entry for each call that the top file assigns, in the order they run.
#[function("state.show_lowstate")]
fn show_lowstate(cx: &Scope, #[param(flatten)] view: View) -> Result<Value> {
    Ok(answer(cx, view.stage(cx, &Names::default(), High::low_chunks).inspect(hide_chunks)))
}

/// The SLS files whose states a highstate runs, in the order they start.
#[function("state.show_states")]
fn show_states(cx: &Scope, #[param(flatten)] view: View) -> Result<Value> {
    let plan = view.stage(cx, &Names::default(), High::plan);
    let files = plan.map(|plan| plan.steps.into_iter().map(|step| (step.sls, ())).collect::<Dict>());
    Ok(answer(cx, files.map(|files| files.keys().collect())))
}

/// The SLS names that the top file assigns, for each environment.
#[function("state.show_top")]
fn show_top(cx: &Scope, #[param(flatten)] view: View) -> Result<Value> {
    let cx = &view.enter(cx);
    Ok(answer(cx, with_tree(cx, |tree| Ok(select(cx, tree, &Names::default())?.to_value()))))
}

/// Whether the named SLS files exist and render.
#[function("state.sls_exists")]
fn sls_exists(cx: &Scope, mods: Names, #[param(flatten)] view: View) -> Result<bool> {
    let cx = &view.enter(cx);
    // A broken pillar says nothing about the files.
    with_tree(cx, |tree| Ok(tree.load(&select(cx, tree, &mods)?).to_value().is_ok())).map_err(as_error)
}

/// Whether the named SLS files and their includes declare all of these IDs.
#[function("state.id_exists")]
fn id_exists(cx: &Scope, ids: Names, mods: Names, #[param(flatten)] view: View) -> Result<bool> {
    let states = view.stage(cx, &mods, High::to_value).map_err(as_error)?;
    Ok(ids.0.iter().all(|id| states.get(id).is_some()))
}

fn as_error(faults: Faults) -> Error {
    Error::new(faults.join("\n"))
}

fn is_marked_sensitive(arguments: &Value) -> bool {
    let mut flags = ["sensitive", "no_log"].into_iter().filter_map(|name| arguments.get(name));
    flags.any(|flag| !flag.is_none() && bool::from_arg(&flag) != Some(false))
}

fn hide_chunks(chunks: &Value) {
    for chunk in chunks.to_vec().unwrap_or_default().iter().filter(|chunk| is_marked_sensitive(chunk)) {
        if chunk.get("name") == chunk.get("__id__") {
            chunk.as_dict().inspect(|chunk| _ = chunk.insert("__id__", REDACTED));
        }
        hide(chunk);
    }
}

/// Finds the lists of arguments, also those under `__extend__`.
fn hide_declarations(node: &Value) {
    let items = node.to_vec().unwrap_or_else(|| node.as_dict().into_iter().flat_map(Dict::values).collect());
    let is_state = |body: &Value| body.get("__sls__").is_some();
    if !is_state(node) {
        return items.iter().for_each(hide_declarations);
    }
    for arguments in items.iter().filter_map(Value::to_vec).filter(|list| list.iter().any(is_marked_sensitive)) {
        arguments.iter().for_each(hide);
    }
}

fn hide(arguments: &Value) {
    let Value::Dict(arguments) = arguments else { return };
    let is_public =
        |key: &str| key.starts_with("__") || matches!(key, "state" | "fun" | "order" | "sensitive" | "no_log");
    arguments
        .extend(arguments.keys().filter(|key| !key.as_str().is_some_and(is_public)).map(|key| (key, REDACTED.into())));
}
