use zester_testhost::TestHost;

use crate::{failures, logged, logging};

fn commands(states: &[(&str, &str)]) -> String {
    states.iter().map(|(id, arguments)| logging("cmd.run", id, arguments)).collect()
}

#[test]
fn guards_decide_whether_a_state_runs() {
    let host = TestHost::new();
    host.apply(&commands(&[
        ("all-true", "onlyif: ['true', test -d /etc]"),
        ("one-false", "onlyif: ['true', 'false']"),
        ("not-all", "unless: ['true', 'false']"),
        ("all-hold", "unless: ['true', test -d /etc]"),
        ("missing", "creates: [/etc, /absent]"),
        ("present", "creates: /etc"),
        ("called", "onlyif: [{fun: test.echo, text: word}]"),
        ("refused", "onlyif: [{fun: test.false}]"),
        ("in-folder", "cwd: /etc, onlyif: test -f passwd"),
    ]))
    .expect_success();
    assert_eq!(logged(&host), "all-true not-all missing called in-folder");
}

#[test]
fn a_guard_works_on_any_state_and_in_a_preview() {
    let host = TestHost::new();
    let sls = "/srv/held: {file.managed: [contents: x, unless: 'true']}";
    host.preview(sls).expect_unchanged();
    assert_eq!(host.apply(sls).state("/srv/held")["comment"], "unless condition is true");
    assert!(!host.exists("/srv/held"));
}

#[test]
fn check_cmd_overrules_the_result() {
    let reply = TestHost::new().apply(
        "rescued: {test.fail_without_changes: [check_cmd: ['true']]}
doubted: {test.succeed_with_changes: [check_cmd: ['true', 'false']]}",
    );
    assert_eq!(failures(&reply), "doubted");
}

#[test]
fn retry_stops_at_success_or_at_its_last_attempt() {
    let host = TestHost::new();
    let reply = host.apply(
        "third: {cmd.run: [name: 'echo a >> /srv/log; test $(wc -l < /srv/log) = 3', retry: {attempts: 9, interval: 0}]}
never: {cmd.run: [name: 'echo b >> /srv/log; false', retry: {attempts: 2, interval: 0}]}",
    );
    assert_eq!([logged(&host), failures(&reply)], ["a a a b b", "never"]);
}

#[test]
fn failhard_ends_the_run_from_a_state_or_from_the_settings() {
    let host = TestHost::new();
    let after = logging("cmd.run", "after", "");
    assert_eq!(
        host.apply(&format!("stop: {{test.fail_without_changes: [failhard: true]}}\n{after}")).order(),
        ["stop"]
    );
    host.configure("failhard: true");
    assert_eq!(host.apply(&format!("stop: test.fail_without_changes\n{after}")).order(), ["stop"]);
    assert_eq!(logged(&host), "");
}

#[test]
fn runas_and_umask_apply_to_one_state_and_its_guard() {
    let host = TestHost::new();
    host.sh("useradd -m ana; install -d -m 777 /srv/open");
    host.apply(
        "touch /srv/open/hers: {cmd.run: [runas: ana, umask: '077', onlyif: test $(id -un) = ana]}
/srv/open/folder: {file.directory: [umask: '027']}
touch /srv/open/later: cmd.run",
    )
    .expect_success();
    let access = ["hers", "folder", "later"].map(|name| host.access(&format!("/srv/open/{name}")));
    assert_eq!(access, ["600 ana:ana", "750 root:root", "644 root:root"]);
}

#[test]
fn an_unknown_option_of_retry_is_a_warning() {
    let host = TestHost::new();
    let reply = host.apply("twice: {cmd.run: [name: 'echo a >> /srv/log; false', retry: {interval: 0, atempts: 5}]}");
    assert_eq!(logged(&host), "a a");
    assert!(reply.state("twice")["warnings"].to_string().contains("'atempts' is not an option"), "{reply}");
}

#[test]
fn failhard_on_a_listener_stops_the_later_ones() {
    let host = TestHost::new();
    let first = "fired: test.mod_watch\nstop: {cmd.wait: [name: 'false', listen: [fired], failhard: true]}\n";
    let reply = host.apply(&format!("{first}{}", logging("cmd.wait", "later", "listen: [fired]")));
    assert_eq!([logged(&host), failures(&reply)], ["", "listener_stop"]);
}

#[test]
fn a_configurable_state_takes_its_comment_as_lines() {
    let reply = TestHost::new().apply("note: {test.configurable_test_state: [comment: [one, two]]}");
    assert_eq!(reply.state("note")["comment"], "one\ntwo");
}
