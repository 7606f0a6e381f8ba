//! Changing the schedule, with and without a running minion.

use zester_testhost::{Json, TestHost, json, wait_until};

const SAVED: &str = "/etc/zester/minion.d/_schedule.conf";

fn names(host: &TestHost) -> String {
    let listed = host.call(&["schedule.list", "return_yaml=False"]).local();
    let mut names: Vec<_> = listed.as_object().unwrap().keys().cloned().collect();
    names.sort();
    names.join(" ")
}

#[test]
fn the_states_and_functions_edit_the_file_that_salt_keeps() {
    let host = TestHost::new();
    host.configure("schedule: {old: {function: test.ping, days: 1}}");
    host.pillar("schedule: {theirs: {function: test.ping, days: 1}}\nwhens: {tea time: 4pm}");
    let sls = "new: {schedule.present: [function: cmd.run, job_args: [id], when: [tea time], splay: {start: 1, end: 9}]}\n\
        old: schedule.disabled";
    let applied = host.round_trip(sls, |host| {
        assert_eq!((names(host), host.access(SAVED)), ("new old theirs".into(), "600 root:root".into()));
        assert_eq!(host.call(&["schedule.is_enabled", "old"]).local()["enabled"], false);
        assert_eq!(
            host.run("setpriv", &["--reuid=1", "zester-call", "--local", "test.ping"]).stderr.matches(SAVED).count(),
            0
        );
    });
    assert_eq!(applied.state("new")["changes"], json!({"new": "added"}));
    assert!(!host.exists(SAVED));
    host.round_trip("old: schedule.absent", |host| assert_eq!(names(host), "theirs"));
    assert_eq!(names(&host), "old theirs");

    for (words, wanted) in [
        ("schedule.add old function=test.ping days=2", "already exists"),
        ("schedule.add bad function=test.ping when=teatime", "`teatime` is not a time"),
        ("schedule.add bad function=test.ping days=1 cron=@daily", "only one of"),
        ("schedule.add bad function=test.ping days=1 returner=smtp", "does not support the argument 'returner'"),
        ("schedule.add enabled function=test.ping days=1", "needs a name"),
        ("schedule.delete theirs", "configured in pillar"),
        ("schedule.modify absent days=1", "does not exist"),
        ("schedule.run_job old", "is not running"),
    ] {
        host.call(&words.split(' ').collect::<Vec<_>>()).expect_failure(wanted);
    }
    host.call(&["schedule.modify", "old", "hours=3", "test=True"]).expect_success();
    assert!(!host.exists(SAVED));
    host.write("/etc/zester/minion.d/site.conf", "schedule: {other: {function: test.ping, days: 1}}");
    assert!(host.call(&["schedule.purge"]).expect_success().says("also has other under `schedule`"));
    assert_eq!(names(&host), "theirs");
}

#[test]
fn a_running_minion_follows_each_change_and_keeps_the_saved_ones() {
    let host = TestHost::new();
    host.configure("master_type: disable\nfile_client: local");
    host.pillar("schedule: {started: {function: cmd.run, args: ['X=1 touch /run/started'], days: 1}}");
    let call = |args: &[&str]| host.call(args).expect_success().local();
    let add = |name: &str, more: &[&str]| {
        call(&[&["schedule.add", name, "function=cmd.run", &format!("job_args=['echo >>/run/{name}']")], more].concat())
    };
    let runs = |name: &str| host.try_sh(&format!("cat /run/{name}")).stdout.len();
    let next = |name| call(&["schedule.show_next_fire_time", name])["next_fire_time"].take();
    host.start_daemon("zester-minion");
    host.wait_for_file("/run/started");

    add("tick", &["seconds=1"]);
    add("brief", &["days=1", "persist=False"]);
    add("later", &["once=2999-01-01T00:00:00"]);
    wait_until("both have run", || runs("tick") >= 2 && runs("brief") == 1);
    assert_eq!(next("later"), "2999-01-01T00:00:00");
    call(&["schedule.postpone_job", "later", "2999-01-01T00:00:00", "2998-01-01T00:00:00"]);
    assert_eq!(next("later"), "2998-01-01T00:00:00");
    call(&["schedule.run_job", "later"]);
    host.wait_for_file("/run/later");
    call(&["schedule.disable_job", "tick"]);
    wait_until("a turn is skipped", || call(&["schedule.job_status", "tick"])["_skip_reason"] == "disabled");
    host.revert().expect_success();
    let before = runs("tick");
    wait_until("it runs again", || runs("tick") > before + 1);

    host.stop_daemon("KILL");
    let before = runs("tick");
    host.start_daemon("zester-minion");
    wait_until("it has outlived the restart", || runs("tick") > before + 1);
    assert_eq!((names(&host), runs("brief")), ("later started tick".into(), 1));
    call(&["schedule.delete", "tick"]);
    assert_eq!(next("tick"), Json::Null);
}
