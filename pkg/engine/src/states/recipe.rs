//! The `recipe.*` functions.

use zester_recipe::{Conductor, Recipe, Verb};
use zester_state::prelude::*;
use zester_state::run::{Options, Runner};
use zester_state::{Mode, Turn};

use super::request::{asked_mode, previewing};

pub const FAMILY: Family =
    Family { functions: &[APPLY, AUDIT, PLAN, VALIDATE], rehearsed: Rehearsed::Yes, ..Family::EMPTY };

const INVALID: i32 = 2;
const FAILED: i32 = 5;

fn load(cx: &Scope, location: &str) -> Result<Recipe> {
    Ok(Recipe::load(location, cx.files(), &cx.saltenv()).inspect_err(|_| cx.set_retcode(INVALID))?)
}

fn observe(cx: &Scope, location: &str, verb: Verb) -> Result<Dict> {
    let (cx, recipe) = (&cx.nested(previewing()), load(cx, location)?);
    let mut conductor = Conductor::new(cx, &recipe, verb);
    let options = Options { dimensions: true, ..Options::default() };
    let finished = Runner::new(cx, conductor.plan(), options).run_directed(&mut conductor);
    let (report, status) = conductor.report(&finished.results, &[]);
    cx.set_retcode(status);
    Ok(report)
}

/// Checks a recipe, given as a path or a `salt://` URL, without looking at the host. Exits 2 if it is invalid.
#[function("recipe.validate", no_effect = "strict")]
fn validate(cx: &Scope, path: String) -> Result<Dict> {
    let recipe = load(cx, &path)?;
    let [resources, handlers, vars] = recipe.counts();
    let report = dict! { "command" => "validate", "status" => "ok", "resources" => resources, "handlers" => handlers, "vars" => vars };
    if !recipe.warnings.is_empty() {
        report.insert("warnings", recipe.warnings);
    }
    Ok(report)
}

/// Shows what applying a recipe would change. Exits 4 if there is no safe plan.
#[function("recipe.plan", no_effect = "strict")]
fn plan(cx: &Scope, path: String) -> Result<Dict> {
    observe(cx, &path, Verb::Plan)
}

/// Compares the host with a recipe. Exits 7 on drift, and 6 if something could not be observed.
#[function("recipe.audit", no_effect = "strict")]
fn audit(cx: &Scope, path: String) -> Result<Dict> {
    observe(cx, &path, Verb::Audit)
}

/// Applies a recipe. Exits 5 if it failed, and 6 if its outcome is not known.
#[function("recipe.apply", no_effect = "strict")]
fn apply(
    cx: &Scope,
    path: String,
    /// Undo the run if it fails.
    #[param(default)]
    revert_on_fail: bool,
    /// Wait for another run to end.
    queue: Option<Value>,
    /// The same as `recipe.plan`.
    test: Option<bool>,
    /// Undo the run this many seconds after its end, unless it is confirmed.
    revert_unless_confirmed: Option<crate::confirm::Seconds>,
) -> Result<Dict> {
    if asked_mode(cx, test).max(cx.mode()) != Mode::Apply {
        return plan(cx, path);
    }
    let cx = &cx.nested(Default::default());
    let mut turn = Turn::take(cx, queue.as_ref()).inspect_err(|_| cx.set_retcode(FAILED))?;
    if revert_on_fail && !turn.is_outermost() {
        fail!("revert_on_fail needs a run of its own in the journal: give it to the outer run");
    }
    revert_unless_confirmed.map(|seconds| crate::confirm::arm(&turn, seconds)).transpose()?;
    turn.look_back();
    let recipe = match load(cx, &path) {
        Ok(recipe) => recipe,
        Err(error) => {
            turn.end_uncompiled(false);
            return Err(error);
        }
    };
    turn.defer_signals();
    let mut conductor = Conductor::new(cx, &recipe, Verb::Apply);
    let options = Options { dimensions: true, revert_on_fail, ..Options::default() };
    let finished = Runner::new(cx, conductor.plan(), options).run_directed(&mut conductor);
    let own = finished.results.len();
    let mut results = turn.end(finished);
    let undone = results.split_off(own);
    let (report, status) = conductor.report(&results, &undone);
    cx.set_retcode(status);
    Ok(report)
}
