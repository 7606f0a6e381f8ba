use zester_testhost::{TestHost, json};

const WEB: &str = "
conf: {file.managed: [name: /srv/web.conf, watch_in: [cmd: reload]]}
reload: {cmd.wait: [name: 'echo \"<done>\"']}
";

fn host_with(sls: &str) -> TestHost {
    let host = TestHost::new();
    host.write("/srv/salt/top.sls", "base: {'*': [site]}").write("/srv/salt/site.sls", "include: [web]\nend: test.nop");
    host.write("/srv/salt/web.sls", sls);
    host
}

#[test]
fn the_show_functions_print_each_stage() {
    let host = host_with(WEB);
    let high = host.call(&["state.show_sls", "web"]).expect_success().local();
    assert_eq!(
        high["reload"],
        json!({"cmd": [{"name": "echo \"<done>\""}, "wait", {"order": 10001}], "__sls__": "web", "__env__": "base"})
    );
    assert_eq!(host.call(&["state.show_highstate"]).local()["conf"]["__sls_included_from__"], json!(["site"]));
    assert_eq!(host.call(&["state.show_low_sls", "web"]).local()[0]["watch_in"], json!([{"cmd": "reload"}]));
    assert_eq!(host.call(&["state.show_lowstate"]).local()[1]["watch"], json!([{"file": "conf"}]));
    assert_eq!(host.call(&["state.show_states"]).local(), json!(["web", "site"]));
    assert!(!host.exists("/srv/web.conf"));
}

#[test]
fn files_and_ids_can_be_asked_for() {
    let host = host_with(WEB);
    let questions: [&[&str]; 4] = [
        &["state.sls_exists", "web"],
        &["state.sls_exists", "absent"],
        &["state.id_exists", "conf,end", "site"],
        &["state.id_exists", "conf,end", "web"],
    ];
    assert_eq!(questions.map(|question| host.call(question).local()), [true, false, true, false]);
}

#[test]
fn a_function_that_does_not_exist_still_compiles() {
    let host = host_with("db: mongodb_database.present");
    assert_eq!(host.call(&["state.show_low_sls", "web"]).expect_success().local()[0]["state"], "mongodb_database");
    assert_eq!(host.call(&["state.apply", "web", "mock=True"]).order(), ["db"]);
}

#[test]
fn no_function_shows_a_sensitive_state() {
    let host = host_with("token: {cmd.run: [name: login hunter2, timeout: hunter2, sensitive: true]}");
    for function in ["show_highstate", "show_lowstate", "graph", "validate"] {
        let reply = host.call(&[&format!("state.{function}")]);
        assert!(reply.says("token") && !reply.says("hunter2"), "{reply}");
    }
}

#[test]
fn a_sound_tree_validates_without_running_even_a_guard() {
    let host = host_with(&format!("{WEB}guarded: {{cmd.run: [onlyif: touch /srv/ran]}}"));
    let before = host.snapshot();
    let report = host.call(&["state.validate"]).expect_success().local();
    let verdict = "Ready: nothing stands in the way of 4 states.";
    assert_eq!(
        report,
        json!({"result": true, "verdict": verdict, "states": 4, "gaps": [], "errors": [], "unsupported": [], "warnings": []})
    );
    host.assert_is(&before);
}

#[test]
fn validation_lists_every_fault_and_all_that_is_unsupported() {
    let host = host_with(
        "include: [script]\none: mongodb_database.present\ntwo: mongodb_database.present\n/srv/a: {file.managed: [makedirs: [1]]}",
    );
    host.write("/srv/salt/script.sls", "#!pydsl\n").write("/srv/salt/_engines/mine.py", "");
    let report = host.call(&["state.validate", "site"]).expect_failure("makedirs").local();
    let (errors, unsupported) = (report["errors"].to_string(), report["unsupported"].to_string());
    assert!(errors.contains("web.sls:4") && !errors.contains("mongodb"), "{errors}");
    for part in ["mongodb_database.present", "web.sls:2", "web.sls:3", "script.sls", "_engines/mine.py"] {
        assert!(unsupported.contains(part), "{unsupported}");
    }
}

#[test]
fn validation_parses_the_templates_that_states_would_render() {
    let host = host_with(
        "/srv/a: {file.managed: [template: jinja, source: ['salt://none', 'salt://first', 'salt://spare']]}\n\
         /srv/b: {file.recurse: [template: tera, source: 'salt://folder']}\n\
         /srv/c: {file.managed: [source: 'salt://spare']}",
    );
    for name in ["first", "spare", "folder/inner"] {
        host.write(&format!("/srv/salt/{name}"), "fine\n{{ 1 + }}\n");
    }
    let errors = host.call(&["state.validate", "site"]).expect_failure("first:2").local()["errors"].to_string();
    assert!(errors.contains("folder/inner:2") && errors.contains("web.sls:2") && !errors.contains("spare"), "{errors}");
}

#[test]
fn the_graph_is_dot_or_mermaid() {
    let host = host_with(WEB);
    assert_eq!(
        host.call(&["state.graph", "web"]).local(),
        r#"digraph states {
  s0 [label="file.managed\nconf\n(/srv/web.conf)"];
  s1 [label="cmd.wait\nreload\n(echo \"<done>\")"];
  s0 -> s1 [label="watch"];
}"#
    );
    assert_eq!(
        host.call(&["state.graph", "web", "format=mermaid"]).local(),
        r#"flowchart TD
  s0["file.managed<br>conf<br>(/srv/web.conf)"]
  s1["cmd.wait<br>reload<br>(echo #34;#60;done#62;#34;)"]
  s0 -->|watch| s1"#
    );
    let printed = host.sh("zester-call --local state.graph web");
    assert!(printed.starts_with("digraph states {\n"), "{printed}");
}
