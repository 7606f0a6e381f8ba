//! Undoing and auditing across a fleet.

use zester_testhost::{Fleet, Reply, Vendor, wait_until};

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
fn a_bare_revert_takes_the_latest_run_of_the_hosts_journals() {
    let fleet = Fleet::of(&["web1", "web2"]);
    let [web1, web2] = ["web1", "web2"].map(|name| fleet.minion(name));
    fleet.run(&["web*", "user.present", "good"]).expect_success();
    fleet.run(&["web1", "file.write", "/srv/a", "oops"]).expect_success();
    assert!(
        fleet.run(&["web*", "state.revert"]).expect_success().says(": file.write /srv/a") && !web1.exists("/srv/a")
    );
    web2.call(&["file.write", "/srv/a", "oops"]).expect_success();
    assert!(fleet.run(&["web*", "state.revert"]).expect_success().says("on web2") && !web2.exists("/srv/a"));
    assert!(has_user(&fleet, "web1", "good") && has_user(&fleet, "web2", "good"));
    for (target, function) in [("web*", "state.revert"), ("web1", "state.revert"), ("web*", "state.show_run")] {
        fleet.run(&[target, function, "20200101000000000000"]).expect_failure("the id is mistyped");
    }
}

#[test]
fn a_bad_scheduled_run_is_found_undone_and_stays_undone() {
    let mut fleet = Fleet::new(Vendor::Zester, "");
    fleet.master.write("/srv/salt/site.sls", "ok: test.nop");
    let schedule = "schedule: {converge: {function: state.apply, args: [site], seconds: 2}}";
    let names = ["web1", "web2", "web3"];
    for name in names {
        fleet.add(name, Vendor::Zester, schedule).write("/srv/app.conf", "workers = 8\n");
    }
    fleet.form();
    let all_have = |text: &str| names.iter().all(|name| fleet.minion(name).read("/srv/app.conf") == text);
    fleet.master.write("/srv/salt/site.sls", "/srv/app.conf: {file.managed: [contents: workers = 0]}");
    wait_until("the schedule has applied the mistake", || all_have("workers = 0\n"));

    // With --nocapture, this prints the manual's transcript.
    let run = |args: &[&str]| Some(fleet.run(args)).inspect(|reply| println!("# zester {args:?}\n{reply}")).unwrap();
    assert_eq!(run(&["web*", "state.history", "/srv/app.conf"]).stdout.matches("schedule converge").count(), 3);
    assert!(run(&["web1", "state.show_run"]).says("+workers = 0"));
    run(&["web*", "state.revert"]).expect_failure("separate ones that the hosts started themselves");
    run(&["web*", "state.revert", "since=10m", "hold=True", "queue=True", "--state-output=terse"]).expect_success();
    names.iter().for_each(|name| fleet.minion(name).wait_for_log("schedule converge applies no states"));
    println!("{}", fleet.minion("web1").daemon_log());
    assert!(all_have("workers = 8\n") && run(&["web1", "state.runs"]).says("This host is on hold"));
    run(&["web*", "state.release", "queue=True"]).expect_success();
    wait_until("the schedule applies states again", || all_have("workers = 0\n"));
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
    fleet.run(&["--revert-on-fail", "web*", "state.apply", "half"]).expect_failure("NOT rolled back whole: web2.\n");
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
