//! Python that goes wrong fails its own state, and nothing else.

use zester_testhost::{Reply, wait_until};

use crate::host_with;

const TROUBLE: (&str, &str) = (
    "_states/trouble.py",
    r#"import ctypes, os, subprocess, sys, time
def raises(name): return {}["key"]
def exits(name): sys.exit(3)
def dies(name): os._exit(7)
def crashes(name): ctypes.string_at(0)
def hangs(name): subprocess.run(["sleep", "9999"])
def shapeless(name): return True
def partial(name): return {"name": name, "result": True, "comment": ""}
def recurses(name): return __salt__["state.single"]("trouble.recurses", name)
def stays(name):
    open("/srv/started", "w").close()
    time.sleep(9999)
def noisy(name):
    print('["ok", [], false]\n' * 20000)
    os.system("echo from-a-child; cat; head -c 300000 /dev/zero >&2")
    return fine(name)
def fine(name): return {"name": name, "result": True, "changes": {}, "comment": "fine"}
"#,
);

#[track_caller]
fn assert_fails(reply: &Reply, id: &str, parts: &[&str]) {
    let state = reply.state(id);
    let comment = state["comment"].as_str().unwrap();
    assert!(state["result"] == false && parts.iter().all(|part| comment.contains(part)), "{state}");
}

#[test]
fn an_exception_or_a_malformed_return_gives_its_cause_and_place() {
    let names = ["raises", "exits", "shapeless", "partial", "recurses", "fine"];
    let reply = host_with(&[TROUBLE]).apply(&names.map(|name| format!("{name}: trouble.{name}\n")).concat());
    assert_fails(&reply, "raises", &["KeyError: 'key' (/srv/salt/_states/trouble.py:2)"]);
    assert_fails(&reply, "exits", &["SystemExit: 3", "trouble.py:3"]);
    assert_fails(&reply, "shapeless", &["returned a boolean"]);
    assert_fails(&reply, "partial", &["returned no 'changes'"]);
    assert_fails(&reply, "recurses", &[]);
    assert_eq!(reply.state("fine")["result"], true);
}

#[test]
fn after_a_death_the_next_state_gets_a_new_worker() {
    let host = host_with(&[TROUBLE]);
    let reply = host.apply("a: trouble.dies\nb: trouble.crashes\nc: trouble.fine");
    assert_fails(&reply, "a", &["exited with status 7"]);
    assert_fails(&reply, "b", &["signal 11"]);
    assert!(reply.state("c")["result"] == true && reply.says("__context__ is lost"), "{reply}");
    assert!(host.revert().says("what trouble.dies did directly"));
}

#[test]
fn a_hang_is_ended_with_its_children_and_its_line_is_named() {
    let host = host_with(&[TROUBLE]);
    let reply = host.configure("python_timeout: 8").apply("a: trouble.hangs\nb: trouble.fine");
    assert_fails(&reply, "a", &["python_timeout", "trouble.py:6"]);
    assert_eq!(reply.state("b")["result"], true);
    wait_until("the child has gone", || host.try_sh("pgrep -x sleep -r S").status != 0);
}

#[test]
fn a_killed_job_takes_its_worker_along() {
    let host = host_with(&[TROUBLE]);
    host.sh("zester-call --local state.single trouble.stays a >/dev/null 2>&1 & until [ -e /srv/started ]; do sleep 0.1; done; kill -9 $!");
    wait_until("the worker has gone", || host.try_sh("pgrep python3 -r S,R").status != 0);
}

#[test]
fn output_never_reaches_ours_and_the_working_directory_is_not_searched() {
    let host = host_with(&[TROUBLE]);
    let reply = host.apply("a: trouble.noisy\nb: trouble.fine").expect_unchanged();
    assert!(reply.stderr.is_empty() && !reply.says("from-a-child"), "{reply}");
    host.write("/tmp/json.py", "raise SystemExit(9)").sh("cd /tmp; zester-call --local state.single trouble.fine a");
}

#[test]
fn a_file_that_does_not_import_and_a_missing_interpreter_are_named_on_use() {
    let host = host_with(&[("_modules/old.py", "x = 1\nprint 'a'"), ("_states/needy.py", "import absent_library")]);
    host.call(&["old.it"]).expect_failure("/srv/salt/_modules/old.py:2");
    host.apply("{{ salt['old.it']() }}: test.nop").expect_failure("SyntaxError");
    host.apply("a: needy.it").expect_failure("No module named 'absent_library'");
    host.configure("python: python9").apply("a: needy.it").expect_failure("needs python9, which was not found");
    host.apply("a: test.nop").expect_success();
}
