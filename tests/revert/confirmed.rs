//! `revert_unless_confirmed` with no master.

use zester_testhost::{Json, TestHost, wait_until};

const LONG: &str = "revert_unless_confirmed=3600";
const RECORD: &str = "/var/lib/zester/journal/unconfirmed";

fn timers(host: &TestHost) -> String {
    host.try_sh("pgrep -x -r R,S,D zester-timer").stdout.replace('\n', " ")
}

fn kill_timers(host: &TestHost) {
    host.sh(&format!("kill -KILL {}", timers(host)));
    wait_until("the timer is dead", || timers(host).is_empty());
}

#[test]
fn a_run_stays_only_if_it_is_confirmed_and_keeps_others_out_meanwhile() {
    let host = TestHost::new();
    host.call(&["file.managed", "/srv/earlier"]).expect_changed();
    let earlier = host.call(&["state.runs"]).local()[0]["id"].as_str().unwrap().to_owned();
    let applied = host.call(&["file.managed", "/srv/kept", LONG]).expect_changed();
    assert_eq!(applied.states()[0]["confirmation"]["confirmed"], Json::Null);
    for other in [&["file.managed", "/srv/other"][..], &["file.write", "/srv/other", "x"], &["state.revert", &earlier]]
    {
        host.call(other).expect_failure("waits to be confirmed");
    }
    host.call(&["file.managed", "/srv/other", "test=True"]).expect_pending();
    let mut queued = host.command("zester-call");
    let mut queued =
        queued.args(["--local", "--out=quiet", "file.managed", "/srv/queued", "queue=True"]).spawn().unwrap();
    host.call(&["state.confirm", "1"]).expect_failure("has no run 1");
    assert!(!host.exists("/srv/other") && !host.exists("/srv/queued"));
    assert!(host.call(&["state.confirm"]).expect_success().says("is confirmed"));
    assert!(queued.wait().unwrap().success() && host.exists("/srv/queued") && host.exists("/srv/kept"));
    wait_until("the timer has ended", || timers(&host).is_empty());

    let before = host.snapshot();
    host.call(&["file.write", "/srv/kept", "by a function", "revert_unless_confirmed=1"]).expect_success();
    wait_until("the run is undone", || !host.exists(RECORD) && timers(&host).is_empty());
    host.assert_is(&before);
    host.call(&["state.confirm"]).expect_failure("was not confirmed in time, and is undone.");

    host.call(&["file.managed", "/srv/withdrawn", LONG]).expect_changed();
    host.revert().expect_success();
    host.call(&["file.managed", "/srv/kept", LONG]).expect_unchanged();
    host.apply_with("/srv/a: file.touch\nb: test.fail_without_changes", &[LONG, "revert_on_fail=True"])
        .expect_failure("rolled back whole");
    assert!(!host.exists(RECORD));

    for (words, wanted) in [
        ("file.managed /srv/a revert_unless_confirmed=0", "from 1 to 86400"),
        ("file.managed /srv/a revert_unless_confirmed=True", "from 1 to 86400"),
        ("file.managed /srv/a revert_unless_confirmed=9 journal=False", "needs the journal"),
        ("cmd.run >/srv/a revert_unless_confirmed=9", "was not called"),
    ] {
        host.call(&words.split(' ').collect::<Vec<_>>()).expect_failure(wanted);
    }
    host.apply("a: {module.run: [state.single: [file.touch, /srv/a, revert_unless_confirmed: 9]]}")
        .expect_failure("inside a run");
    let sls =
        "bare: {cmd.run: [name: 'true']}\nundone: {cmd.run: [name: 'true', revert: 'sleep 0']}\n/srv/a: file.touch";
    let preview = host.apply_with(sls, &[LONG, "test=True"]).expect_pending();
    assert!(preview.state("bare")["warnings"][0].to_string().contains("cannot undo this state"));
    assert_eq!(preview.stdout.matches("cannot undo").count(), 1);
    host.assert_is(&before);
}

#[test]
fn the_deadline_outlives_the_command_its_session_and_a_reboot() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.write("/srv/salt/case.sls", "/srv/made: file.touch\ntouch /run/started; sleep 1000: cmd.run");
    host.sh(
        "setsid zester-call --local state.apply case revert_unless_confirmed=1 &>/dev/null & echo $! >/run/session",
    );
    host.wait_for_file("/run/started");
    host.call(&["state.confirm"]).expect_failure("has not ended yet");
    host.sh("kill -KILL $(pgrep -s $(cat /run/session))");
    wait_until("the killed run is undone", || timers(&host).is_empty());
    host.assert_is(&before);

    let reboot = |boot: &str| {
        kill_timers(&host);
        host.sh(&format!("echo {boot} >/run/{boot}; mount --bind /run/{boot} /proc/sys/kernel/random/boot_id"));
    };
    let age = || host.sh(&format!(r#"sed -i 's/"time":[0-9.]*/"time":1000/' {RECORD}"#));
    host.call(&["file.managed", "/srv/made", LONG]).expect_changed();
    reboot("in-time");
    host.call(&["test.ping"]).expect_success();
    assert!(host.exists("/srv/made") && !timers(&host).is_empty());
    reboot("too-late");
    age();
    host.call(&["state.confirm"]).expect_failure("was not confirmed in time");
    host.assert_is(&before);

    host.call(&["file.managed", "/srv/made", LONG]).expect_changed();
    reboot("with-a-minion");
    age();
    host.configure("master: 127.0.0.1").start_daemon("zester-minion");
    host.wait_for_log("rolled back whole");
    host.assert_is(&before);
}
