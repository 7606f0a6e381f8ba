use zester_testhost::{Fleet, TestHost, json};

#[test]
fn variables_reach_the_later_commands_guards_and_python_of_a_job() {
    let host = TestHost::new();
    host.write("/srv/salt/_modules/probe.py", "import os\ndef get(name):\n    return os.environ.get(name)\n");
    host.call(&["saltutil.sync_modules"]).expect_success();
    let sls = "
early: {module.run: [probe.get: [COLOUR]]}
COLOUR: {environ.setenv: [value: blue]}
several: {environ.setenv: [value: {PORT: 80, LANG: false, COLOUR: blue}, false_unsets: true]}
again: {environ.setenv: [name: COLOUR, value: blue]}
HOME: {environ.setenv: [value: false]}
shell: {cmd.run: [name: 'echo $COLOUR $PORT ${LANG-unset} [${HOME-unset}]', onlyif: test $COLOUR = blue]}
late: {module.run: [probe.get: [COLOUR]]}
";
    let run = host.apply(sls).expect_changed();
    assert_eq!(run.state("several")["changes"], json!({"COLOUR": "blue", "LANG": null, "PORT": "80"}));
    assert_eq!(run.state("again")["changes"], json!({}));
    assert_eq!(run.state("shell")["changes"]["stdout"], "blue 80 unset []");
    assert_eq!(run.state("late")["changes"]["probe.get"], "blue");

    let preview = host.preview("A: {environ.setenv: [value: b]}\nx: {test.succeed_with_changes: [onlyif: test $A]}");
    assert_eq!((&preview.state("A")["result"], &preview.state("x")["changes"]), (&json!(null), &json!({})));
    let alone = "{% do salt['environ.setenv']({'A': 'b'}, false_unsets=True, clear_all=True) %}
x: {test.show_notification: [text: \"{{ salt['environ.items']() | join }}\"]}";
    assert_eq!(host.apply(alone).state("x")["comment"], "A");
    host.apply("'A=B': {environ.setenv: [value: c]}").expect_failure("without '='");
    host.apply("A: {environ.setenv: [value: [c]]}").expect_failure("must be string, dict or False");
}

#[test]
fn update_minion_lasts_until_the_minion_restarts() {
    let fleet = Fleet::of(&["web1"]);
    let seen = || fleet.ask(&["web1", "cmd.run", "echo $KEPT.$BRIEF"])["web1"].take();
    fleet.ask(&["web1", "environ.setenv", "{KEPT: a}", "update_minion=True"]);
    fleet.ask(&["web1", "environ.setval", "BRIEF", "b"]);
    assert_eq!(seen(), "a.");
    fleet.minion("web1").stop_daemon("TERM");
    fleet.minion("web1").start_daemon("zester-minion");
    fleet.wait_for("web1");
    assert_eq!(seen(), ".");
}
