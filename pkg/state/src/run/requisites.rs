//! Whether a step's requisites let it run.

use std::rc::Rc;

use zester_plan::{RequisiteKind as Kind, Step};

use super::Outcome;

pub(super) enum Verdict {
    Run,
    /// Run, and react if that changes nothing.
    React,
    Skip(&'static str),
    /// These steps failed.
    Fail(Vec<usize>),
}

/// `outcome_of` gives a target's outcome, or its preview for a `prereq`. Targets without one do not count.
pub(super) fn judge(step: &Step, outcome_of: impl Fn(Kind, usize) -> Option<Rc<Outcome>>) -> Verdict {
    let known: Vec<_> = step
        .requisites
        .iter()
        .filter(|requisite| requisite.kind != Kind::Listen)
        .filter_map(|requisite| Some((*requisite, outcome_of(requisite.kind, requisite.target)?)))
        .collect();
    let of = |kinds: &'static [Kind]| known.iter().filter(move |(requisite, _)| kinds.contains(&requisite.kind));
    let any = |kinds, test: fn(&Outcome) -> bool| of(kinds).any(|(_, outcome)| test(outcome));
    let none_of_some = |kinds, test| of(kinds).next().is_some() && !any(kinds, test);
    let failures = |kinds| of(kinds).filter(|(_, outcome)| outcome.failed()).map(|(requisite, _)| requisite.target);

    let mut failed: Vec<_> = failures(&[Kind::Require, Kind::Watch, Kind::Prereq, Kind::Prerequired]).collect();
    for kinds in [&[Kind::RequireAny], &[Kind::WatchAny]] {
        if !any(kinds, |outcome| !outcome.failed()) {
            failed.extend(failures(kinds));
        }
    }
    let changed_well = |outcome: &Outcome| outcome.changed() && !outcome.failed() && !outcome.report.is_cosmetic;
    if !failed.is_empty() {
        Verdict::Fail(failed)
    } else if none_of_some(&[Kind::Prereq], |preview| preview.result.is_none() && !preview.report.is_cosmetic) {
        Verdict::Skip("No changes detected")
    } else if none_of_some(&[Kind::Onfail], Outcome::failed)
        || none_of_some(&[Kind::OnfailAny], Outcome::failed)
        || any(&[Kind::OnfailAll], |outcome| !outcome.failed())
    {
        Verdict::Skip("State was not run because onfail req did not change")
    } else if none_of_some(&[Kind::Onchanges, Kind::OnchangesAny], changed_well) {
        Verdict::Skip("State was not run because none of the onchanges reqs changed")
    } else if any(&[Kind::Watch, Kind::WatchAny], changed_well) {
        Verdict::React
    } else {
        Verdict::Run
    }
}
