//! The runner, with states that touch nothing.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;

use zester_config::MinionSettings;
use zester_fileserver::Files;
use zester_plan::{Plan, Requisite, RequisiteKind as Kind, Step};

use super::{Finished, Options, Runner};
use crate::prelude::*;
use crate::{Job, Mode, Nesting, Registry, Setup, Sources, Ticket};

/// What the states were asked to do, in order.
#[derive(Default)]
struct Applied(RefCell<Vec<String>>);

/// Does as its name starts: `holds`, `changes` or `fails`.
#[derive(Params)]
struct Puppet {
    /// What to do.
    name: String,
}

impl State for Puppet {
    type Change = String;

    fn check(&self, _: &Context) -> Result<Check<String>> {
        Ok(match self.name.starts_with("holds") {
            true => Check::holds(""),
            false => Check::differs(self.name.clone(), "", dict! { "would" => true }),
        })
    }

    fn apply(&self, change: String, cx: &Context, _: Writer) -> Result<Report> {
        cx.job_memory::<Applied>().0.borrow_mut().push(change.clone());
        if change.starts_with("fails") {
            fail!("as asked");
        }
        Ok(Report::new("", dict! { "did" => true }))
    }

    fn react(&self, _: &Context) -> Result<Option<Check<String>>> {
        Ok(Some(Check::differs(format!("reaction of {}", self.name), "", dict! { "would" => true })))
    }
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    const FAMILY: Family = Family { states: &[state::<Puppet>("puppet.act")], ..Family::EMPTY };
    Registry::new([&FAMILY].into_iter())
});

fn step(name: &str, requisites: &[(Kind, usize)]) -> Step {
    let requisites = requisites.iter().map(|&(kind, target)| Requisite { kind, target }).collect();
    Step { requisites, ..Step::new("puppet.act", name.into(), Dict::new()) }
}

#[expect(clippy::disallowed_methods, reason = "these states change nothing")]
fn scope() -> Scope {
    let files = Rc::new(Files::of_roots(Vec::new()));
    let sources = Sources { files, master: None, grains: |_| Dict::new(), pillar: |_| Ok(Dict::new()) };
    let settings = MinionSettings::from_dict(dict! { "id" => "web1" }).unwrap().into();
    let (registry, ticket) = (&*REGISTRY, Ticket::default());
    Job::new(Setup { settings, registry, sources, journal: None, ticket, progress: None }).scope()
}

fn run_as(mode: Mode, options: Options, steps: Vec<Step>) -> (Finished, Vec<String>) {
    let cx = scope().nested(Nesting { mode, ..Nesting::default() });
    let finished = Runner::new(&cx, Plan { steps, warnings: Vec::new() }, options).run();
    (finished, cx.job_memory::<Applied>().0.take())
}

fn applied(steps: Vec<Step>) -> Vec<String> {
    run_as(Mode::Apply, Options::default(), steps).1
}

/// What becomes of a state that names states with these outcomes.
fn fate(kind: Kind, targets: &[&str]) -> &'static str {
    let requisites: Vec<_> = (0..targets.len()).map(|target| (kind, target)).collect();
    let steps = targets.iter().map(|name| step(name, &[])).chain([step("holds last", &requisites)]).collect();
    let (finished, _) = run_as(Mode::Apply, Options::default(), steps);
    match &finished.results[targets.len()].outcome {
        outcome if outcome.failed() => "fails",
        outcome if outcome.skipped => "skipped",
        outcome if outcome.changed() => "reacts",
        _ => "runs",
    }
}

#[test]
fn each_requisite_judges_its_targets() {
    let targets: [&[&str]; 6] =
        [&["holds"], &["changes"], &["fails"], &["holds", "changes"], &["holds", "fails"], &["changes", "fails"]];
    for (kind, fates) in [
        (Kind::Require, ["runs", "runs", "fails", "runs", "fails", "fails"]),
        (Kind::RequireAny, ["runs", "runs", "fails", "runs", "runs", "runs"]),
        (Kind::Watch, ["runs", "reacts", "fails", "reacts", "fails", "fails"]),
        (Kind::WatchAny, ["runs", "reacts", "fails", "reacts", "runs", "reacts"]),
        (Kind::Onchanges, ["skipped", "runs", "skipped", "runs", "skipped", "runs"]),
        (Kind::Onfail, ["skipped", "skipped", "runs", "skipped", "runs", "runs"]),
        (Kind::OnfailAll, ["skipped", "skipped", "runs", "skipped", "skipped", "skipped"]),
    ] {
        assert_eq!(targets.map(|targets| fate(kind, targets)), fates, "{kind:?}");
    }
}

#[test]
fn a_failure_passes_down_a_chain_and_spares_the_rest() {
    let chain =
        [step("fails", &[]), step("changes 1", &[(Kind::Require, 0)]), step("changes 2", &[(Kind::Require, 1)])];
    assert_eq!(applied(chain.into_iter().chain([step("changes 3", &[])]).collect()), ["fails", "changes 3"]);
}

#[test]
fn a_watcher_that_changed_by_itself_does_not_react_too() {
    assert_eq!(
        applied(vec![step("changes 1", &[]), step("changes 2", &[(Kind::Watch, 0)])]),
        ["changes 1", "changes 2"]
    );
}

#[test]
fn a_prereq_runs_first_and_only_for_a_target_that_will_change() {
    let pair = |first, target| vec![step(first, &[(Kind::Prereq, 1)]), step(target, &[(Kind::Prerequired, 0)])];
    assert_eq!(applied(pair("changes first", "changes")), ["changes first", "changes"]);
    assert_eq!(applied(pair("changes first", "holds")), [""; 0]);
    assert_eq!(applied(pair("fails first", "changes")), ["fails first"]);
}

/// Followed one by one, the ways down it would number 10^20.
#[test]
fn a_ladder_of_prereqs_runs_whole() {
    let rung = |index: usize| {
        let later = (index + 1..100).take(2).map(|target| (Kind::Prereq, target));
        let earlier = (index.saturating_sub(2)..index).map(|source| (Kind::Prerequired, source));
        step(&format!("changes {index}"), &later.chain(earlier).collect::<Vec<_>>())
    };
    assert_eq!(
        applied((0..100).map(rung).collect()),
        (0..100).map(|index| format!("changes {index}")).collect::<Vec<_>>()
    );
}

#[test]
fn a_listener_reacts_once_and_at_the_end() {
    let listener = step("holds", &[(Kind::Listen, 0), (Kind::Listen, 2)]);
    let steps = vec![step("changes 1", &[]), listener, step("changes 2", &[])];
    assert_eq!(applied(steps), ["changes 1", "changes 2", "reaction of holds"]);
}

#[test]
fn failhard_stops_the_run() {
    let options = Options { failhard: true, ..Options::default() };
    assert_eq!(run_as(Mode::Apply, options, vec![step("fails", &[]), step("changes", &[])]).1, ["fails"]);
}

#[test]
fn only_a_failure_that_nothing_handles_is_reverted() {
    let options = Options { revert_on_fail: true, ..Options::default() };
    let then = |requisites| run_as(Mode::Apply, options, vec![step("fails", &[]), step("changes", requisites)]);
    let (unhandled, applied) = then(&[]);
    assert!(unhandled.must_revert && applied == ["fails"]);
    let (handled, applied) = then(&[(Kind::Onfail, 0)]);
    assert!(!handled.must_revert && applied == ["fails", "changes"]);
}

#[test]
fn a_preview_applies_nothing_and_still_sets_off_watchers() {
    let steps = vec![step("changes", &[]), step("holds", &[(Kind::Watch, 0)]), step("holds too", &[])];
    let (finished, applied) = run_as(Mode::Test, Options::default(), steps);
    let results: Vec<_> = finished.results.iter().map(|result| result.outcome.result).collect();
    assert_eq!((results, applied), (vec![None, None, Some(true)], vec![]));
}

#[test]
fn a_scope_can_only_tighten_its_parents_mode() {
    let (outer, as_mode) = (scope(), |mode| Nesting { mode, ..Nesting::default() });
    let within_preview = outer.nested(as_mode(Mode::Test)).nested(as_mode(Mode::Apply));
    assert_eq!(within_preview.mode(), Mode::Test);
    assert!(within_preview.writer().is_err() && outer.writer().is_ok());
}
