//! Which runs are journalled, which one a revert takes, and runs that undo themselves.

use zester_testhost::{TestHost, json};

use crate::scenes::{JOURNAL, latest, managed, runs, statuses};

const FAILS: &str = "broken: test.fail_without_changes\n";

#[test]
fn a_run_that_changes_nothing_writes_nothing() {
    let host = TestHost::new();
    host.write("/srv/a", "same\n").apply(&managed("/srv/a", "same")).expect_unchanged();
    host.apply_with(&(managed("/srv/a", "other") + FAILS), &["test=True"]).expect_failure("broken");
    assert!(host.revert().expect_unchanged().says("nothing to undo"));
    assert!(!host.exists("/var/lib/zester"));
}

#[test]
fn the_journal_is_private_and_lists_runs_without_their_secrets() {
    let host = TestHost::new();
    host.apply_with(&(managed("/srv/a", "new") + FAILS), &["pillar={key: hunter2}"]).expect_failure("broken");
    host.call(&["file.managed", "/srv/b", "contents=hunter2"]).expect_changed();
    host.call(&["file.write", "/srv/c", "hunter2"]).expect_success();
    let listed = runs(&host);
    let summaries: Vec<_> =
        listed.iter().map(|run| json!([run["request"], run["changed"], run["failed"], run["status"]])).collect();
    let expected = [
        json!(["file.write /srv/c", 1, 0, "complete"]),
        json!(["state.single file.managed /srv/b", 1, 0, "complete"]),
        json!(["state.apply case", 1, 1, "failed"]),
    ];
    assert_eq!(summaries, expected);
    assert_eq!(host.sh("find /var/lib/zester -perm /077"), "");
    host.revert().expect_changed();
    assert!(!host.exists("/srv/c") && host.exists("/srv/b"));
}

#[test]
fn going_further_back_always_takes_an_id() {
    let host = TestHost::new();
    host.apply(&managed("/srv/a", "one")).expect_changed();
    let first = latest(&host);
    host.apply(&managed("/srv/a", "two")).expect_changed();
    host.apply(&managed("/srv/a", "two")).expect_unchanged();
    host.call(&["state.revert", &first]).expect_failure("has built on it: path /srv/a");
    host.revert().expect_changed();
    let again = host.revert().expect_unchanged();
    assert!(again.says("already reverted") && again.says(&format!("state.revert {first}")), "{again}");
    assert_eq!(host.read("/srv/a"), "one\n");
    host.call(&["state.revert", &first]).expect_changed();
    assert!(!host.exists("/srv/a"));
    host.call(&["state.revert", "20200101000000000000"]).expect_failure("has no run 20200101000000000000");
}

#[test]
fn a_run_that_failed_or_was_forgotten_shields_the_good_one_before_it() {
    let host = TestHost::new();
    host.apply(&managed("/srv/a", "good")).expect_changed();
    for sls in ["{{ unclosed", FAILS] {
        assert_ne!(host.apply(sls).status, 0);
        assert!(host.revert().expect_unchanged().says("changed nothing"));
    }
    assert_eq!(statuses(&host), ["failed", "failed", "complete"]);
    for _ in 0..2 {
        host.call(&["state.forget", &latest(&host)]).expect_success();
    }
    assert!(host.revert().expect_unchanged().says("forgotten"));
    assert_eq!((host.read("/srv/a"), statuses(&host)), ("good\n".to_owned(), vec!["complete".to_owned()]));
}

#[test]
fn old_runs_are_pruned() {
    let host = TestHost::new();
    host.configure("journal_max_runs: 2");
    for contents in ["one", "two", "three"] {
        host.call(&["file.managed", &format!("/srv/{contents}"), "contents=x"]).expect_changed();
    }
    let requests: Vec<_> = runs(&host).iter().map(|run| run["request"].clone()).collect();
    assert_eq!(requests, ["state.single file.managed /srv/three", "state.single file.managed /srv/two"]);
    let pruned = host.sh(&format!("tail -1 {JOURNAL}/gone | cut -d' ' -f2"));
    host.call(&["state.revert", &pruned]).expect_failure("was pruned, and can no longer be undone");
    host.call(&["state.revert", &pruned[1..]]).expect_failure("the id is mistyped");
}

#[test]
fn runs_that_changed_nothing_push_no_real_run_out() {
    let host = TestHost::new();
    host.configure("journal_max_runs: 2\njournal_max_mib: 1").sh("head -c 2M /dev/urandom > /srv/only; mkdir /srv/ro");
    let before = host.snapshot();
    host.apply("/srv/only: file.absent").expect_changed();
    let real = latest(&host);
    host.sh("mount --bind -o ro /srv/ro /srv/ro");
    for sls in [FAILS, "{{ unclosed", "'true': cmd.run", &managed("/srv/ro/a", "refused"), FAILS] {
        host.apply(sls);
    }
    host.sh("umount /srv/ro");
    host.call(&["state.revert", &real]).expect_changed();
    host.assert_is(&before);
}

#[test]
fn a_step_that_stays_is_a_warning_in_every_style() {
    let host = TestHost::new();
    for style in ["full", "terse", "mixed", "changes"] {
        host.apply("'true': cmd.run").expect_changed();
        let flags = ["--local", "--state-verbose=false", "--state-output", style, "state.revert"];
        let shown = host.run("zester-call", &flags).expect_success();
        assert!(
            shown.says("Warnings: not revertible: ") && shown.says("Not revertible: 1") && !shown.says("Clean"),
            "{shown}"
        );
    }
    host.apply("'true': cmd.run");
    assert_eq!(host.revert().states()[0]["not_revertible"], true);
}

#[test]
fn revert_on_fail_ends_with_whether_the_host_was_rolled_back_whole() {
    let host = TestHost::new();
    let file = managed("/srv/a", "new");
    for (sls, verdict) in [
        (format!("{file}{FAILS}"), "was rolled back whole: run"),
        (FAILS.to_owned(), "was rolled back whole: run"),
        ("{% do salt['file.write']('/srv/a', 'x') %}{{ undefined_name }}".into(), "was rolled back whole: run"),
        (format!("{file}'true': cmd.run\n{FAILS}"), "that stay: 1 not revertible."),
        (format!("{file}echo x >/srv/a: {{cmd.run: [revert: 'true']}}\n{FAILS}"), "that stay: 1 could not be undone."),
        (format!("{FAILS}h: {{test.nop: [onfail: [broken]]}}"), "NOT rolled back: an onfail state handled"),
    ] {
        host.write("/srv/salt/case.sls", &sls);
        let shown = host.run("zester-call", &["--local", "--revert-on-fail", "state.apply", "case"]);
        assert!(shown.status != 0 && shown.stdout.lines().last().unwrap().contains(verdict), "{sls}: {shown}");
        assert!(!verdict.starts_with("was") || !host.exists("/srv/a"));
    }
}

#[test]
fn what_opted_out_or_has_no_undo_is_reported_without_failing_the_revert() {
    let host = TestHost::new();
    host.write("/srv/a", "unsaved");
    let sls = format!("/srv/a: {{file.absent: [revert: false]}}\ntouch /srv/b: cmd.run\n{}", managed("/srv/c", "new"));
    host.apply(&sls).expect_changed();
    let reverted = host.revert().expect_changed();
    for id in ["/srv/a", "touch /srv/b"] {
        assert!(reverted.state(id)["comment"].as_str().unwrap().contains("not revertible"), "{reverted}");
    }
    assert!(!host.exists("/srv/c") && host.try_sh(&format!("grep -r unsaved {JOURNAL}")).status == 1);

    host.apply_with(&managed("/srv/c", "new"), &["journal=False"]).expect_changed();
    assert!(host.revert().expect_unchanged().says("not revertible: /srv/c, changed with `journal=False`"));
    host.apply("/srv/c: {file.absent: [revert: touch /srv/c]}").expect_failure("only cmd states");
}

#[test]
fn revert_on_fail_stops_at_the_failure_and_shows_both_halves() {
    let host = TestHost::new();
    let before = host.snapshot();
    let sls = [&managed("/srv/a", "new"), FAILS, &managed("/srv/b", "new")].concat();
    for flag in ["revert_on_fail=True", "--revert-on-fail"] {
        let reply = host.apply_with(&sls, &[flag]).expect_failure("Removed /srv/a");
        assert_eq!(reply.order(), ["/srv/a", "broken", "/srv/a"]);
        host.assert_is(&before);
    }
    assert_eq!(statuses(&host), ["reverted", "reverted"]);
    host.apply_with(&sls, &["revert_on_fail=True", "journal=False"]).expect_failure("drop journal=False");
    host.assert_is(&before);
}

#[test]
fn revert_on_fail_spares_a_failure_only_if_its_handler_ran_and_succeeded() {
    let host = TestHost::new();
    for (handler, stays) in [
        ("{test.fail_without_changes: [onfail: [broken]]}", false),
        ("{test.succeed_with_changes: [onfail_all: [broken, /srv/a]]}", false),
        ("{test.succeed_with_changes: [onfail: [broken]]}", true),
    ] {
        host.apply_with(&format!("{}{FAILS}handler: {handler}", managed("/srv/a", "new")), &["revert_on_fail=True"]);
        assert_eq!(host.exists("/srv/a"), stays, "{handler}");
    }
}

#[test]
fn a_template_that_changes_something_is_part_of_its_run() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.apply("{% do salt['file.write']('/srv/a', 'x') %}{{ undefined_name }}").expect_failure("undefined_name");
    assert!(host.exists("/srv/a"));
    host.revert().expect_changed();
    host.assert_is(&before);
}

#[test]
fn an_unprivileged_user_has_a_journal_of_their_own() {
    let host = TestHost::new();
    host.sh("useradd -m ana; cp $(command -v zester-call) /tmp/; echo old > /home/ana/a; chown ana: /home/ana/a");
    let as_ana = |call: &str| host.sh(&format!("runuser -l ana -c '/tmp/zester-call --local {call}'"));
    as_ana("file.managed /home/ana/a contents=new");
    assert_eq!(host.read("/home/ana/a"), "new\n");
    as_ana("state.revert");
    assert!(host.read("/home/ana/a") == "old\n" && !host.exists(JOURNAL));
}

#[test]
fn a_run_started_by_a_state_is_part_of_the_run_around_it() {
    let host = TestHost::new();
    let before = host.write("/srv/salt/inner.sls", managed("/srv/inner", "new")).snapshot();
    host.apply(&format!("{}nested: {{module.run: [state.apply: [inner]]}}", managed("/srv/a", "new"))).expect_changed();
    assert!(host.exists("/srv/inner") && runs(&host).len() == 1);
    host.apply("undo: {module.run: [state.revert: []]}").expect_failure("from within a run");
    host.call(&["state.revert", runs(&host)[1]["id"].as_str().unwrap()]).expect_changed();
    host.assert_is(&before);
}
