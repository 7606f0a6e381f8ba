//! Undoing and auditing across a fleet.

use zester_testhost::{Fleet, Reply};

use crate::{has_user, write_site};

const ROLLOUT: &str = "{% if grains.id == 'web2' %}{{ undefined_name }}{% endif %}\nnew: user.present\n";

fn jid_of(reply: &Reply) -> &str {
    reply.stderr.lines().find_map(|line| line.strip_prefix("jid: ")).unwrap()
}

#[test]
fn reverting_a_patchy_rollout_costs_no_minion_its_earlier_good_run() {
    let fleet = Fleet::of(&["web1", "web2", "web3"]);
    assert!(fleet.run(&["web*", "state.revert"]).expect_success().says("Nothing to revert"));
    fleet.master.write("/srv/salt/rollout.sls", ROLLOUT);
    fleet.run(&["web*", "user.present", "good"]).expect_success();
    let before = ["web1", "web2", "web3"].map(|name| (fleet.minion(name), fleet.minion(name).snapshot()));
    for by_id in [true, false] {
        fleet.minion("web3").stop_daemon("TERM");
        let rollout = fleet.run(&["-v", "web*", "state.apply", "rollout"]).expect_failure("[Not connected]");
        assert!(rollout.says("Data failed to compile") && has_user(&fleet, "web1", "new"), "{rollout}");
        fleet.minion("web3").start_daemon("zester-minion");
        fleet.wait_for("web3");

        let jid = jid_of(&rollout);
        let reverted = fleet.run(&["web*", "state.revert", jid][..2 + usize::from(by_id)]).expect_success();
        assert_eq!(reverted.says(&format!("Reverting job {jid}")), !by_id, "{reverted}");
        // Asked again, it must not go further back.
        fleet.run(&["web*", "state.revert"]).expect_success();
        before.iter().for_each(|(host, snapshot)| host.assert_is(snapshot));
    }
}

#[test]
fn a_run_in_batches_is_reverted_as_one() {
    let fleet = Fleet::of(&["web1", "web2"]);
    fleet.run(&["-b", "1", "web*", "user.present", "new"]).expect_success();
    assert!(has_user(&fleet, "web1", "new") && has_user(&fleet, "web2", "new"));
    fleet.run(&["web*", "state.revert"]).expect_success();
    assert!(!has_user(&fleet, "web1", "new") && !has_user(&fleet, "web2", "new"));
}

#[test]
fn revert_on_fail_undoes_the_run_only_where_it_failed() {
    let fleet = Fleet::of(&["web1", "web2"]);
    fleet.master.write("/srv/salt/half.sls", "new: user.present\ntest $(hostname) = web1: cmd.run\n");
    fleet.run(&["--revert-on-fail", "web*", "state.apply", "half"]).expect_failure("non-zero exit code");
    assert!(has_user(&fleet, "web1", "new") && !has_user(&fleet, "web2", "new"));
}

#[test]
fn an_audit_exits_with_the_most_severe_status_of_the_fleet() {
    let fleet = Fleet::of(&["web1", "web2"]);
    write_site(&fleet);
    fleet.run(&["web*", "state.apply"]).expect_success();
    let audit = || fleet.run(&["web*", "state.audit", "site"]);
    audit().expect_success();
    fleet.minion("web2").write("/srv/site.conf", "edited");
    assert_eq!(audit().expect_failure("/srv/site.conf").status, 7);
    assert_eq!(fleet.minion("web2").read("/srv/site.conf"), "edited");
    fleet.minion("web1").stop_daemon("TERM");
    assert_eq!(audit().status, 3);
}
