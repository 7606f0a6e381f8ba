use zester_plan::RequisiteKind;

use crate::{main_file, names};

fn order(sls: &str) -> String {
    names(&main_file(sls).plan())
}

#[test]
fn states_run_as_written_unless_they_have_an_order() {
    let sls = "
end: {test.nop: [order: last]}
penultimate: {test.nop: [order: -1]}
z: test.nop
a: test.nop
second: {test.nop: [order: 2]}
start: {test.nop: [order: first]}";
    assert_eq!(order(sls), "start second z a penultimate end");
}

#[test]
fn equal_orders_go_by_module_and_name() {
    assert_eq!(order("b: {test.nop: [order: 1]}\na: {test.nop: [order: 1]}\nc: {cmd.run: [order: 1]}"), "c a b");
    assert_eq!(names(&main_file("b: test.nop\na: test.nop").with_settings("state_auto_order: false").plan()), "a b");
}

#[test]
fn a_requisite_moves_up_to_the_state_that_needs_it() {
    assert_eq!(order("a: {test.nop: [require: [c]]}\nb: test.nop\nc: test.nop"), "c a b");
}

#[test]
fn the_requisite_of_a_requisite_does_not_move_up_as_far() {
    let sls = "a: {test.nop: [require: [c]]}\nb: test.nop\nc: {test.nop: [require: [d]]}\nd: test.nop";
    assert_eq!(order(sls), "b d c a");
}

#[test]
fn a_prereq_runs_before_its_target_and_after_what_that_requires() {
    let sls = "site: {test.nop: [require: [package]]}\ndrain: {test.nop: [prereq: [site]]}\npackage: test.nop";
    assert_eq!(order(sls), "package drain site");
}

#[test]
fn listening_changes_no_order_and_makes_no_cycle() {
    assert_eq!(order("a: {test.nop: [listen: [b]]}\nb: {test.nop: [require: [a]]}"), "a b");
}

#[test]
fn a_long_chain_written_backwards_runs_forwards() {
    let sls: String = (0..5_000).map(|n| format!("s{n}: {{test.nop: [require: [test: s{}]]}}\n", n + 1)).collect();
    let plan = main_file(&(sls + "s5000: test.nop")).plan();
    assert!(plan.steps.iter().rev().enumerate().all(|(n, step)| step.id == *format!("s{n}")));
}

#[test]
fn in_any_tree_that_compiles_requisites_point_the_right_way() {
    const KINDS: [&str; 8] =
        ["require", "watch", "onchanges_in", "onfail_any", "prereq", "prereq_in", "require_in", "use"];
    let (mut random, mut compiled) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..200 {
        let state = |n| format!("s{n}: {{cmd.run: [{}: [s{}]]}}\n", random.choice(KINDS).unwrap(), random.usize(..9));
        let plan = match main_file(&(0..9).map(state).collect::<String>()).compile() {
            Ok(plan) => plan,
            Err(errors) => {
                assert!(errors.to_string().starts_with("Recursive requisites"), "{errors}");
                continue;
            }
        };
        compiled += 1;
        assert_eq!(plan.steps.len(), 9);
        for (at, step) in plan.steps.iter().enumerate() {
            assert!(step.requisites.iter().all(|it| (it.target > at) == (it.kind == RequisiteKind::Prereq)));
        }
    }
    assert!(compiled > 20);
}
