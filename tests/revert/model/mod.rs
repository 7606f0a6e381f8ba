//! Random runs, outside edits and reverts in a temporary folder, checked against a model of what each may do.

mod world;

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::path::PathBuf;

use zester_host::undo::{History, Revert, RevertOptions, Reverted, Tally};

use world::{Picture, World};

/// What the model knows of a run.
struct PastRun {
    id: String,
    before: Picture,
    after: Picture,
    /// Every path that it changed at any time.
    touched: BTreeSet<PathBuf>,
    /// Edits with a higher number came after it.
    edits: usize,
    /// No revert has been tried on it.
    intact: bool,
}

fn run(world: &mut World) -> Option<PastRun> {
    let id = format!("run{}", world.random.u64(..));
    world.session.describe_run(|request| request.id = Some(id.clone()));
    let before = world.picture();
    let (mut after, mut touched) = (before.clone(), BTreeSet::new());
    for _ in 0..world.random.usize(1..7) {
        world.change();
        let next = world.picture();
        touched.extend(differing(&after, &next));
        after = next;
    }
    let is_journalled = world.session.host().has_recorded();
    world.session.end_run(Tally::default()).unwrap();
    assert!(is_journalled || touched.is_empty());
    is_journalled.then_some(PastRun { id, before, after, touched, edits: world.edits, intact: true })
}

fn differing(left: &Picture, right: &Picture) -> BTreeSet<PathBuf> {
    left.keys().chain(right.keys()).filter(|path| left.get(*path) != right.get(*path)).cloned().collect()
}

/// The newest first.
fn histories(world: &World, ids: &[&str]) -> Vec<History> {
    let runs = world.session.host().journal().unwrap().runs().unwrap();
    runs.iter().filter(|run| ids.contains(&&*run.id)).map(|run| History::read(run).unwrap()).collect()
}

fn revert(world: &World, ids: &[&str], test: bool, force: bool) -> Vec<Reverted> {
    let mut revert = Revert::new(&world.session, histories(world, ids), RevertOptions { test, force, only: None });
    let mut outcomes = Vec::new();
    while let Some(step) = revert.next_step() {
        outcomes.extend(revert.replay(&step).into_iter().map(|undone| undone.outcome.unwrap()));
    }
    revert.finish();
    outcomes
}

fn revert_and_check(world: &mut World, run: &mut PastRun) {
    let (force, found) = (world.random.u8(..4) == 0, world.picture());
    let foreseen = revert(world, &[&run.id], true, force);
    assert_eq!(world.picture(), found, "a preview changed something");
    let outcomes = revert(world, &[&run.id], false, force);
    let left = world.picture();
    assert!(
        foreseen.iter().map(discriminant).eq(outcomes.iter().map(discriminant)),
        "{foreseen:?} foresaw {outcomes:?}"
    );

    if run.intact && found == run.after {
        assert_eq!(differing(&left, &run.before), BTreeSet::new(), "{outcomes:?}");
        assert!(!outcomes.iter().any(|outcome| matches!(outcome, Reverted::Conflict(_))), "{outcomes:?}");
    }
    for path in differing(&found, &left) {
        let is_the_runs =
            if force { path.ancestors().any(|above| run.touched.contains(above)) } else { run.touched.contains(&path) };
        assert!(is_the_runs, "the run never touched {path:?}: {outcomes:?}");
    }
    for (path, entry) in found.iter().filter(|(_, entry)| entry.edit().is_some_and(|edit| edit > run.edits)) {
        let stays = left.get(path).is_some_and(|now| now.body == entry.body);
        assert!(stays || (force && world.has_kept(&entry.body)), "the edit of {path:?} is lost: {outcomes:?}");
    }
    run.intact = false;
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ZESTER_TEST_SEEDS").map_or(150, |count| count.parse().unwrap())
}

#[test]
fn a_run_that_none_has_built_on_meets_no_conflict_and_all_runs_since_one_are_undone_exactly() {
    let is_conflict = |outcome: &Reverted| matches!(outcome, Reverted::Conflict(_));
    for seed in seeds() {
        println!("seed {seed}");
        let mut world = World::new(seed);
        let runs: Vec<_> = (0..6).filter_map(|_| run(&mut world)).collect();
        for PastRun { id, .. } in &runs {
            let newer = world.session.host().built_on(&histories(&world, &[id]), &RevertOptions::default()).unwrap();
            let foreseen = revert(&world, &[id], true, false);
            assert!(!newer.is_empty() || !foreseen.iter().any(is_conflict), "{foreseen:?}");
        }
        let undone = &runs[world.random.usize(..=runs.len())..];
        let ids: Vec<_> = undone.iter().map(|run| run.id.as_str()).collect();
        let (foreseen, outcomes) = (revert(&world, &ids, true, false), revert(&world, &ids, false, false));
        assert!(foreseen.iter().map(discriminant).eq(outcomes.iter().map(discriminant)), "{foreseen:?} {outcomes:?}");
        assert!(undone.first().is_none_or(|oldest| world.picture() == oldest.before), "{outcomes:?}");
    }
}

#[test]
fn no_outside_edit_is_lost_and_an_undisturbed_run_is_undone_exactly() {
    for seed in seeds() {
        println!("seed {seed}");
        let (mut world, mut runs) = (World::new(seed), Vec::new());
        for _ in 0..30 {
            match world.random.u8(..10) {
                0..4 => runs.extend(run(&mut world)),
                4..7 => world.edit(),
                7..9 => runs
                    .iter_mut()
                    .rfind(|run| run.intact)
                    .into_iter()
                    .for_each(|run| revert_and_check(&mut world, run)),
                _ => world.random.choice(runs.iter_mut()).into_iter().for_each(|run| revert_and_check(&mut world, run)),
            }
        }
    }
}
