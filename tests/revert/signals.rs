//! Runs that meet another run, or a signal.

use std::process::{Child, Stdio};

use zester_testhost::{Reply, TestHost, wait_until};

use crate::scenes::{latest, managed, statuses};

fn start(host: &TestHost, args: &[&str]) -> Child {
    let mut call = host.command("zester-call");
    call.args(["--local", "--out=json"]).args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn finish(call: Child) -> Reply {
    call.wait_with_output().unwrap().into()
}

/// A command that notes zester's process id, then waits until `/tmp/go` exists.
const PAUSE: &str = "echo $PPID > /tmp/pid; until test -e /tmp/go; do sleep 0.05; done";

/// Saves states that write `/srv/a`, run a command with these arguments, then write `/srv/b`.
fn write_states(host: &TestHost, command: &str) {
    let (first, last) = (managed("/srv/a", "new"), managed("/srv/b", "new"));
    host.write("/srv/salt/slow.sls", format!("{first}pause: {{cmd.run: [{command}]}}\n{last}"));
}

fn start_until_paused(host: &TestHost, args: &[&str]) -> Child {
    let call = start(host, args);
    wait_until("it pauses", || host.try_sh("test -s /tmp/pid").status == 0);
    call
}

fn start_pausing_run(host: &TestHost) -> Child {
    write_states(host, &format!("name: '{PAUSE}'"));
    start_until_paused(host, &["state.apply", "slow"])
}

fn signal(host: &TestHost, name: &str) {
    host.sh(&format!("kill -{name} $(cat /tmp/pid)"));
}

#[test]
fn a_command_of_the_run_may_call_a_function_that_writes_but_may_not_start_a_run() {
    let host = TestHost::new();
    host.apply(&managed("/srv/a", "old")).expect_changed();
    let backup = "check_cmd: zester-call --local file.copy /srv/a /srv/a.old remove_existing=true";
    host.apply(&format!("/srv/a: {{file.managed: [contents: new, {backup}]}}")).expect_changed();
    assert_eq!([host.read("/srv/a"), host.read("/srv/a.old")], ["new\n", "old\n"]);
    assert_eq!(statuses(&host), ["complete", "complete"]);
    host.apply("zester-call --local file.managed /srv/b: cmd.run").expect_failure("another run is in progress");
    assert!(!host.exists("/srv/b"));
}

#[test]
fn a_second_run_is_refused_or_waits_its_turn() {
    let host = TestHost::new();
    let first = start_pausing_run(&host);
    assert_eq!(statuses(&host), ["running"]);
    host.apply(&managed("/srv/c", "new")).expect_failure("another run is in progress");
    host.call(&["file.write", "/srv/c", "new"]).expect_failure("another run is in progress");
    host.revert().expect_failure("queue=True");
    assert!(!host.exists("/srv/c"));

    let second = start(&host, &["file.managed", "/srv/b", "contents=second", "queue=True"]);
    wait_until("the second run waits", || {
        host.try_sh("grep -q nanosleep /proc/$(pidof -s -o $(cat /tmp/pid) zester-call)/task/*/wchan").status == 0
    });
    host.write("/tmp/go", "");
    finish(first).expect_changed();
    finish(second).expect_changed();
    assert_eq!(host.read("/srv/b"), "second\n");
    assert_eq!(statuses(&host), ["complete", "complete"]);
}

#[test]
fn a_signal_lets_the_current_state_finish_and_then_stops_the_run() {
    for name in ["INT", "TERM"] {
        let host = TestHost::new();
        let run = start_pausing_run(&host);
        signal(&host, name);
        host.write("/tmp/go", "");
        let reply = finish(run).expect_failure("A signal interrupted the run");
        assert!(reply.state("pause")["result"] == true && !host.exists("/srv/b"), "{reply}");
        assert_eq!(statuses(&host), ["interrupted"]);
    }
}

#[test]
fn a_killed_run_leaves_no_lock_and_the_next_run_names_its_revert() {
    let host = TestHost::new();
    let run = start_pausing_run(&host);
    signal(&host, "KILL");
    assert_eq!(finish(run).status, 137);
    assert_eq!(statuses(&host), ["interrupted"]);
    let command = format!("`state.revert {}`", latest(&host));
    let next = host.apply("fine: test.nop").expect_unchanged();
    assert!(next.state("fine")["warnings"][0].as_str().unwrap().contains(&command), "{next}");
    host.revert().expect_changed();
    assert!(!host.exists("/srv/a") && !host.apply("fine: test.nop").says("interrupted"));
}

#[test]
fn a_signal_stops_a_revert_between_steps_and_it_can_be_resumed() {
    let host = TestHost::new();
    write_states(&host, &format!("name: 'true', revert: '{PAUSE}'"));
    host.call(&["state.apply", "slow"]).expect_changed();
    let revert = start_until_paused(&host, &["state.revert"]);
    signal(&host, "TERM");
    host.write("/tmp/go", "");
    finish(revert).expect_failure("A signal stopped the revert");
    assert!(host.exists("/srv/a") && !host.exists("/srv/b"));
    assert_eq!(host.revert().expect_changed().order(), ["/srv/a"]);
}
