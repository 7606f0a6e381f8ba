//! `_states`: the journal, previews and requisites.

use zester_testhost::json;

use crate::{NOTES, host_with};

#[test]
fn a_state_made_of_built_in_ones_previews_converges_and_reverts_without_python() {
    let host = host_with(&[NOTES]);
    host.round_trip("a: {note.kept: [text: hello]}", |host| assert_eq!(host.read("/srv/notes/a"), "hello\n"));
    host.apply("a: note.kept").expect_changed();
    let reverted = host.configure("python: /nonexistent").revert().expect_success();
    assert!(!host.exists("/srv/notes") && !reverted.says("not revertible"), "{reverted}");
}

#[test]
fn a_preview_stops_a_journalled_call_even_if_the_state_catches_everything() {
    let host = host_with(&[NOTES]);
    let state = host.preview("a: note.careless").expect_pending().state("a");
    assert_eq!(state["changes"], json!({"would call": "file.write"}));

    let applied =
        host.apply("first: {cmd.run: [name: test ! -e /srv/a, prereq: [a]]}\na: note.careless").expect_changed();
    assert_eq!(applied.state("first")["changes"]["retcode"], 0);
    assert_eq!((applied.state("a")["comment"].clone(), host.read("/srv/a")), (json!("one\ntwo"), "careless\n".into()));
}

#[test]
fn what_a_state_does_by_itself_is_reported_as_not_revertible_and_the_rest_is_undone() {
    for function in ["direct", "commanding"] {
        let host = host_with(&[NOTES]);
        host.apply(&format!("a: note.{function}")).expect_changed();
        let reverted = host.revert();
        assert!(reverted.says(&format!("what note.{function} did directly from Python")), "{reverted}");
        assert!(host.exists("/srv/a") && !host.exists("/srv/journalled"));
    }
}

#[test]
fn arguments_are_bound_as_in_salt_and_a_slip_is_refused() {
    let host = host_with(&[NOTES]);
    let sls = "a: {note.quiet: [colour: red, onlyif: 'true', order: 1]}";
    assert_eq!(host.apply(sls).state("a")["comment"], "(['colour'], False, 'base', 'a')");
    assert_eq!(host.preview(sls).state("a")["comment"], "(['colour'], True, 'base', 'a')");
    host.apply("a: {note.kept: [txet: 1]}").expect_failure("Did you mean 'text'?");
    assert_eq!(host.call(&["state.audit", "case"]).local()["states"][0]["status"], "NOT_AUDITABLE");
}

#[test]
fn mod_watch_reacts_and_mod_init_runs_until_it_succeeds() {
    let counting = "def mod_init(low):\n    __context__['n'] = __context__.get('n', 0) + 1\n    return __context__['n'] == 2\n\
        def seen(name):\n    return {'name': name, 'result': True, 'changes': {}, 'comment': str(__context__['n'])}";
    let host = host_with(&[NOTES, ("_states/count.py", counting)]);
    let reply = host.apply(
        "changed: test.succeed_with_changes\nw: {note.quiet: [watch: [changed]]}\n\
         a: count.seen\nb: count.seen\nc: {count.seen: [watch: [changed]]}",
    );
    assert_eq!(reply.state("w")["changes"], json!({"reacted": "quiet"}));
    assert_eq!(["a", "b", "c"].map(|id| reply.state(id)["comment"].clone()), ["1", "2", "2"]);
}

#[test]
fn a_module_that_declined_loads_once_a_state_has_brought_its_library() {
    let module = "try:\n    import client\nexcept ImportError:\n    client = None\n\
        def __virtual__():\n    return True if client else (False, 'no client')\n\
        def ready(name):\n    return {'name': name, 'result': True, 'changes': {}, 'comment': client.WORD}";
    let host = host_with(&[("_states/api.py", module)]);
    host.configure("utils_dirs: [/srv/lib]");
    let reply = host.apply(
        "early: api.ready\n/srv/lib/client.py: {file.managed: [contents: WORD = 'here', makedirs: true]}\nlate: api.ready",
    );
    assert!(reply.state("early")["comment"].as_str().unwrap().contains("declined: no client"), "{reply}");
    assert_eq!(reply.state("late")["comment"], "here");
}

#[test]
fn a_sensitive_state_keeps_its_output_and_its_exception_out_of_every_log() {
    let module = "import logging\ndef told(name, word):\n    print(word, end='')\n    logging.getLogger().error(word)\n    \
        __states__['file.managed']('/srv/key', contents=word)\n    raise ValueError(word)";
    let host = host_with(&[("_states/leak.py", module)]);
    let open = host.apply_with("a: {leak.told: [word: plainword]}", &["-l", "debug"]);
    assert!(open.stderr.contains("plainword") && open.stdout.contains("ValueError: plainword"), "{open}");
    let hidden = host.apply_with("a: {leak.told: [word: hunter2, sensitive: true]}\nb: leak.unknown", &["-l", "debug"]);
    assert!(hidden.status != 0 && !hidden.says("hunter2"), "{hidden}");
    assert_eq!(host.read("/srv/key"), "hunter2\n");
    assert!(!host.revert().says("hunter2"));
}
