//! Runs that rest on each other, and reverts of several runs or of a part of one.

use zester_testhost::TestHost;

use crate::scenes::{latest, managed, runs, statuses};

fn applied(host: &TestHost, sls: &str) -> String {
    host.apply(sls).expect_changed();
    latest(host)
}

#[test]
fn a_run_that_a_newer_one_has_built_on_is_refused_before_any_change() {
    let mode = |mode| format!("/srv/old: {{file.managed: [mode: '{mode}', replace: false]}}");
    let command = "'true': {cmd.run: [revert: 'true']}";
    for (older, newer, thing) in [
        ("/srv/d: file.directory", &*managed("/srv/d/a", "x"), "path /srv/d/a"),
        (&managed("/srv/t/a", "x"), "/srv/t: file.absent", "path /srv/t"),
        (&mode("0600"), &mode("0640"), "path /srv/old"),
        ("cy: {user.present: [uid: 2003]}", "/srv/f: {file.managed: [contents: x, user: cy]}", "uid 2003"),
        ("web: group.present", "daemon: {user.present: [groups: [web]]}", "group web"),
        (command, command, "command true"),
    ] {
        let host = TestHost::new();
        let original = host.write("/srv/old", "x").write("/srv/t/b", "x").snapshot();
        let (older, newer) = (applied(&host, &(managed("/srv/own", "x") + older)), applied(&host, newer));
        let left = host.snapshot();
        for test in ["test=True", "test=False"] {
            let refusal = host.call(&["state.revert", &older, "hold=True", test]).expect_failure(thing);
            assert!(refusal.says(&newer) && refusal.says(&format!("since={older}")), "{refusal}");
        }
        host.assert_is(&left);
        assert!(statuses(&host) == ["complete"; 2] && runs(&host)[0]["hold"].is_null());
        host.call(&["state.revert", &format!("since={older}"), "test=True"]).expect_pending();
        host.call(&["state.revert", &format!("since={older}")]).expect_changed();
        host.assert_is(&original);
    }
}

#[test]
fn an_independent_or_forced_older_run_is_undone_alone() {
    let host = TestHost::new();
    host.write("/srv/a", "x").sh("groupadd ops");
    let older =
        applied(&host, "/srv/a: {file.managed: [mode: '0600', replace: false]}\nbin: {user.present: [groups: [ops]]}");
    applied(&host, "/srv/a: {file.managed: [user: daemon, replace: false]}\ndaemon: {user.present: [groups: [ops]]}");
    host.call(&["state.revert", &older]).expect_changed();
    assert_eq!([host.access("/srv/a"), host.sh("getent group ops | cut -d: -f4")], ["644 daemon:root", "daemon"]);

    let older = applied(&host, &managed("/srv/b", "one"));
    applied(&host, &managed("/srv/b", "two"));
    assert!(
        host.call(&["state.revert", &older, "force=True"]).expect_changed().says("/kept/") && !host.exists("/srv/b")
    );
}

#[test]
fn since_goes_newest_first_and_stops_at_what_cannot_be_undone() {
    let host = TestHost::new();
    host.write("/srv/a", "zero\n");
    let first = applied(&host, &managed("/srv/a", "one"));
    let second = applied(&host, &(managed("/srv/a", "two") + &managed("/srv/b", "two")));
    applied(&host, &(managed("/srv/a", "three") + "'true': cmd.run"));
    let preview = host.call(&["state.revert", "since=1h", "test=True"]).expect_pending();
    assert_eq!(
        preview.state(&format!("/srv/a (run {first})"))["changes"]["diff"],
        "--- \n+++ \n@@ -1 +1 @@\n-one\n+zero\n"
    );

    host.write("/srv/b", "edited");
    host.call(&["state.revert", "since=1h"]).expect_failure(&format!("Run {second} could not be undone whole"));
    assert!(statuses(&host) == ["reverted", "partly reverted", "complete"] && host.read("/srv/a") == "one\n");
    host.call(&["state.forget", &second]).expect_success();
    host.call(&["state.revert", &format!("since={first}")]).expect_failure(&format!("run {second} was forgotten"));
    assert_eq!(host.read("/srv/a"), "one\n");

    assert!(host.call(&["state.revert", "since=2999-01-01"]).expect_unchanged().says("No run since"));
    host.call(&["state.revert", "since=lately"]).expect_failure("must be a run's id, a time");
    host.call(&["state.revert", "since=20200101000000000000"]).expect_failure("has no run");
}

#[test]
fn only_undoes_the_matching_steps_and_a_later_revert_the_rest() {
    let host = TestHost::new();
    let original = host.snapshot();
    applied(&host, &format!("conf: {{file.managed: [name: /srv/a.conf, contents: x]}}\n{}", managed("/srv/b", "x")));
    host.call(&["state.revert", "only=typo*"]).expect_failure("whose ID or name matches 'typo*'");
    assert_eq!(statuses(&host), ["complete"]);
    assert_eq!(host.call(&["state.revert", "only=*.conf"]).expect_changed().order(), ["conf"]);
    assert!(host.exists("/srv/b") && statuses(&host) == ["partly reverted"]);
    assert_eq!(host.revert().expect_changed().order(), ["/srv/b"]);
    host.assert_is(&original);
}

#[test]
fn a_hold_lasts_until_it_is_released_or_an_operator_applies_a_tree() {
    let host = TestHost::new();
    let is_held = || host.call(&["state.latest_run"]).local()["hold"].is_string();
    applied(&host, &managed("/srv/a", "bad"));
    assert!(host.call(&["state.revert", "hold=True", "test=True"]).says("would be on hold") && !is_held());
    assert!(host.call(&["state.revert", "hold=True"]).says("is on hold") && is_held());
    host.call(&["file.managed", "/srv/b", "contents=x"]).expect_changed();
    host.apply_with("a: test.nop", &["test=True"]).expect_success();
    host.apply_with("a: test.fail_without_changes", &["--revert-on-fail"]);
    assert!(host.call(&["state.release", "test=True"]).says("would be ended") && is_held());
    assert!(host.apply("a: test.nop").says("ended the hold") && !is_held());
    assert!(host.call(&["state.hold"]).says("is on hold") && is_held());
    assert!(host.call(&["state.release"]).says("has ended") && !is_held());
}
