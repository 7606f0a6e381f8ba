//! States that are not in the tree, and the store of values.

use zester_testhost::{TestHost, json};

#[test]
fn states_are_run_from_a_text_a_file_or_data_and_reverted() {
    let host = TestHost::new();
    let text = "{% set n = 6 * 7 %}\n/srv/n: {file.managed: [contents: '{{ n }}', unless: [{}]]}";
    host.write("/srv/salt/alone.sls", text);
    let (before, high) = (host.snapshot(), host.call(&["state.show_sls", "alone"]).local().to_string());
    let low = "{state: file, fun: managed, name: /srv/n, contents: 42}";
    for words in [
        ["state.template_str", text],
        ["state.template", "/srv/salt/alone.sls"],
        ["state.high", &high],
        ["state.low", low],
    ] {
        host.call(&[&words[..], &["test=True"]].concat()).expect_success();
        assert!(!host.exists("/srv/n"));
        host.call(&words).expect_success();
        assert_eq!(host.read("/srv/n"), "42\n");
        host.revert().expect_changed();
        host.assert_is(&before);
    }
    host.call(&["state.template_str", "include: [alone]"]).expect_failure("invalid when rendering single templates");
    assert_eq!(host.call(&["state.running"]).local(), json!([]));
}

#[test]
fn a_single_state_takes_its_sources_from_the_environment_that_it_names() {
    let host = TestHost::new();
    host.configure("file_roots: {base: [/srv/salt], prod: [/srv/prod]}").write("/srv/prod/motd", "prod");
    host.call(&["file.managed", "/srv/motd", "source=salt://motd", "__env__=prod"]).expect_changed();
    assert_eq!(host.read("/srv/motd"), "prod");
}

#[test]
fn values_are_stored_in_salts_format() {
    let host = TestHost::new();
    let call = |words: &[&str]| host.call(words).local();
    call(&["data.update", "a", "[1]"]);
    assert_eq!(host.read_bytes("/var/cache/zester/minion/datastore"), b"\x81\xa1a\x91\x01");
    assert_eq!(json!([call(&["data.cas", "a", "2", "0"]), call(&["data.cas", "a", "2", "[1]"])]), json!([false, true]));
    assert_eq!(
        json!([call(&["data.get", "[a, b]"]), call(&["data.pop", "a"]), call(&["data.items"])]),
        json!([[2], 2, {}])
    );
}

#[test]
fn a_request_waits_with_its_pillar_and_runs_once() {
    let host = TestHost::new();
    host.write("/srv/salt/note.sls", "/srv/{{ pillar.file }}: file.touch");
    host.call(&["state.request", "note", "pillar={file: first-secret}"]).expect_pending();
    host.call(&["state.request", "note", "name=later", "pillar={file: second}"]).expect_pending();
    host.call(&["state.run_request", "test=True"]).expect_pending();
    assert!(!host.exists("/srv/first-secret"));
    assert_eq!(host.call(&["state.check_request", "default"]).local()["mods"], "note");
    assert!(!host.call(&["state.check_request"]).local()["default"]["kwargs"].to_string().contains("first-secret"));

    host.call(&["state.run_request"]).expect_changed();
    assert!(host.exists("/srv/first-secret"));
    host.revert().expect_changed();
    assert_eq!(host.call(&["state.run_request"]).local(), zester_testhost::json!({}));
    assert_eq!(host.call(&["state.clear_request", "later"]).local(), true);
    assert_eq!(host.call(&["state.clear_request", "later"]).local(), false);
}

#[test]
fn results_have_salts_numbers_and_every_guards_finding() {
    let host = TestHost::new();
    let run = host.apply(
        "a: test.succeed_with_changes\nb: {test.nop: [watch: [a]]}\nc: {test.nop: [onlyif: 'false', unless: 'false']}",
    );
    assert_eq!(["a", "b", "c"].map(|id| run.state(id)["__run_num__"].clone()), [0, 2, 3]);
    assert_eq!(run.state("c")["comment"], "onlyif condition is false\nunless condition is false");
}
