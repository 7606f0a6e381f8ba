//! Jobs of several functions.

use zester_testhost::Fleet;

use crate::has_user;

#[test]
fn a_job_of_two_states_is_one_run_and_hides_no_failure() {
    let fleet = Fleet::of(&["web1"]);
    let before = fleet.minion("web1").snapshot();
    fleet.ask(&["web1", "user.present,group.present", "ana", ",", "ops"]);
    assert!(has_user(&fleet, "web1", "ana"));
    let runs = fleet.ask(&["web1", "state.runs"])["web1"].take();
    assert_eq!(runs.as_array().unwrap().len(), 1);
    assert_eq!(runs[0]["request"], "state.single user.present, state.single group.present");
    assert_eq!(runs[0]["changed"], 2);
    fleet.run(&["web1", "state.revert"]).expect_success();
    fleet.minion("web1").assert_is(&before);

    let reply = fleet.run(&["web1", "user.present,group.present", "bob", "uid=1", ",", "ops"]).expect_failure("bob");
    assert!(reply.says("ops"), "{reply}");
}
