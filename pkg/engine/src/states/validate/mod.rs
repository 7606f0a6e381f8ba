//! Whether a tree can run here, found out without running it.

mod python;
mod report;
mod steps;

use std::collections::BTreeSet;

use zester_sls::High;
use zester_state::prelude::*;

use super::show::View;
use super::tree::{AskedToSync, Extent, Names, with_tree};
use report::Survey;

pub const FAMILY: Family = Family { functions: &[VALIDATE], rehearsed: Rehearsed::Yes, ..Family::EMPTY };

/// Says whether the named SLS files, or the top file's, can run on zester, and ranks what stands in the way. `'*'` takes
/// each SLS file in turn.
#[function("state.validate")]
fn validate(
    cx: &Scope,
    #[param(default)] mods: Names,
    #[param(flatten)] view: View,
    /// With `'*'`, globs of the SLS names to leave out.
    #[param(default)]
    exclude: Names,
) -> Result<Dict> {
    let mut survey = Survey::default();
    survey.warnings.clone_from(&cx.settings.warnings);
    let cx = &view.enter(cx);
    cx.plan_memory::<AskedToSync>().0.set(cx.settings.python.autoload);
    let mut environments = BTreeSet::from([cx.saltenv()]);
    let is_each_alone = mods.0 == ["*"];
    if !(is_each_alone || exclude.0.is_empty()) {
        fail!("state.validate takes `exclude` only with '*'");
    }
    let runs = if is_each_alone { every_sls(cx, &exclude) } else { Ok(vec![mods]) };
    for names in runs.map_err(|faults| survey.whole_files(faults)).unwrap_or_default() {
        match Extent::default().load(cx, &names).map(High::survey) {
            Ok((plan, errors)) => {
                environments.extend(plan.steps.iter().map(|step| step.saltenv.clone()));
                let (elsewhere, faults): (Vec<_>, _) =
                    errors.iter().map(ToString::to_string).partition(|it| is_each_alone && needs_another_file(it));
                survey.warnings.extend(elsewhere);
                survey.whole_files(faults);
                steps::survey(cx, plan, &mut survey);
            }
            Err(faults) => survey.whole_files(faults),
        }
        cx.plan_memory::<AskedToSync>().0.set(false);
    }
    python::survey(cx, &environments, &mut survey)?;
    survey.warnings.extend(cx.take_notices());
    Ok(survey.report(cx))
}

/// Files that no top file brings together may well use the same IDs, so each is compiled alone.
fn every_sls(cx: &Scope, Names(excluded): &Names) -> std::result::Result<Vec<Names>, Vec<String>> {
    let all = with_tree(cx, |tree| Ok(tree.available(&cx.saltenv())?))?;
    let top = cx.opts.get("state_top").unwrap_or_default().to_string();
    let top = top.trim_start_matches("salt://").trim_end_matches(".sls").replace('/', ".");
    let is_wanted =
        |name: &String| *name != top && !excluded.iter().any(|glob| zester_pattern::glob::matches(glob, name));
    let runs: Vec<_> = all.into_iter().filter(is_wanted).map(|name| Names(vec![name])).collect();
    if runs.is_empty() { Err(vec![format!("The environment '{}' has no SLS file.", cx.saltenv())]) } else { Ok(runs) }
}

/// Whether a top file could mend this by bringing in another file.
fn needs_another_file(fault: &str) -> bool {
    fault.starts_with("Referenced state") || fault.starts_with("Cannot extend")
}
