//! Runs within runs: from a template, from `module.run`, and from a command.

use zester_testhost::{TestHost, json};

const WRITING_TEMPLATE: &str = "
{% do salt['state.single']('file.managed', '/srv/by-state', contents='x', test=False) %}
{% do salt['file.write']('/srv/by-function', 'x') %}
{% do salt['user.add']('ana') %}
outer: test.nop
";

#[test]
fn a_template_changes_nothing_in_any_kind_of_preview() {
    let host = TestHost::new();
    host.write("/srv/salt/case.sls", WRITING_TEMPLATE).write("/srv/salt/top.sls", "base: {'*': [case]}");
    let before = host.snapshot();
    let previews: [&[&str]; 7] = [
        &["state.apply", "case", "test=True"],
        &["state.apply", "case", "mock=True"],
        &["state.audit", "case"],
        &["state.validate", "case"],
        &["state.show_sls", "case"],
        &["state.show_highstate"],
        &["state.single", "module.run", "state.apply", "mods=case", "test=True"],
    ];
    for preview in previews {
        host.call(preview);
        host.assert_is(&before);
    }
    let warnings = &host.call(previews[0]).expect_success().state("outer")["warnings"];
    assert!(warnings.to_string().contains("A template would call file.write, which changes the host"), "{warnings}");
    assert_eq!(host.call(&["state.runs"]).local(), json!([]));
}

#[test]
fn a_pillar_template_changes_nothing_in_a_preview() {
    let host = TestHost::new();
    host.pillar("{% do salt['file.write']('/srv/by-pillar', 'x') %}\nkey: value");
    assert_eq!(host.preview("{{ pillar.key }}: test.nop").expect_success().order(), ["value"]);
}

#[test]
fn what_a_template_changes_in_a_real_run_is_part_of_that_run() {
    let host = TestHost::new();
    let before = host.snapshot();
    host.apply(WRITING_TEMPLATE).expect_success();
    assert_eq!(host.sh("cat /srv/by-state /srv/by-function; id -un ana"), "x\nx\nana");
    assert_eq!(host.call(&["state.runs"]).local().as_array().unwrap().len(), 1);
    host.revert().expect_changed();
    host.assert_is(&before);
}

#[test]
fn a_command_in_a_template_runs_in_a_preview_as_in_salt() {
    let host = TestHost::new();
    assert_eq!(host.preview("{{ salt['cmd.run']('echo named') }}: test.nop").order(), ["named"]);
}

#[test]
fn a_nested_run_has_its_own_pillar_and_mode_and_leaves_neither_behind() {
    let host = TestHost::new();
    host.pillar("env: prod");
    host.write("/srv/salt/seen.jinja", "{{ pillar.env }} {{ pillar.get('keep') }} {{ opts.test }}");
    let seeing = |path| format!("{path}: {{file.managed: [source: 'salt://seen.jinja', template: jinja]}}\n");
    host.write("/srv/salt/previewed.sls", seeing("/srv/previewed")).write("/srv/salt/real.sls", seeing("/srv/real"));
    let nested = |sls, test| {
        format!("{sls}: {{module.run: [state.apply: [mods: {sls}, test: {test}, pillar: {{env: staging}}]]}}\n")
    };
    let sls = [seeing("/srv/before"), nested("previewed", true), nested("real", false), seeing("/srv/after")].concat();
    host.apply_with(&sls, &["pillar={keep: 1}"]).expect_changed();
    let seen = ["before", "real", "after"].map(|name| host.read(&format!("/srv/{name}")));
    assert_eq!(seen, ["prod 1 False", "staging 1 False", "prod 1 False"]);
    assert!(!host.exists("/srv/previewed"));
}

#[test]
fn a_run_that_a_state_waits_for_is_refused_the_queue_and_one_in_the_background_gets_its_turn() {
    let host = TestHost::new();
    host.apply("/srv/first: {file.managed: [contents: x]}").expect_changed();
    let inner = "zester-call --local state.single file.managed /srv/inner contents=x queue=True";
    host.call(&["state.single", "cmd.run", inner]).expect_failure("is waiting for this command");
    assert!(!host.exists("/srv/inner"));
    host.apply(&format!("'{inner} >/dev/null 2>&1 &': cmd.run\n'sleep 3': cmd.run")).expect_changed();
    host.wait_for_file("/srv/inner");
}

#[test]
fn a_refusal_for_the_lock_names_its_holder() {
    let host = TestHost::new();
    host.apply("/srv/first: {file.managed: [contents: x]}").expect_changed();
    let refused =
        host.apply("'zester-call --local state.single test.nop x': cmd.run").expect_failure("(state.apply case)");
    let run = &host.call(&["state.runs"]).local()[0];
    let holder = format!("run {} (state.apply case), started by root (local) at 20", run["id"].as_str().unwrap());
    assert!(refused.says(&holder), "{refused}");
}

#[test]
fn a_preview_knows_what_earlier_states_of_other_families_would_do() {
    let host = TestHost::new();
    let sls = "
ops: group.present
ana: {user.present: [groups: [ops]]}
/srv/app: {file.directory: [user: ana, group: ops]}
/srv/app/conf: {file.managed: [contents: 'port=1', user: ana]}
port: {file.replace: [name: /srv/app/conf, pattern: '1', repl: '2']}
";
    let preview = host.preview(sls).expect_pending();
    assert!(preview.states().iter().all(|state| state["result"].is_null()), "{preview}");
    assert!(preview.state("port")["changes"]["diff"].as_str().unwrap().contains("+port=2"), "{preview}");
}
