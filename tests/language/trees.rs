use zester_testhost::{TestHost, json};

use crate::{logged, logging};

#[test]
fn a_highstate_follows_the_top_file_and_renders_with_pillar() {
    let host = TestHost::new();
    host.pillar("role: front\nmotd: {text: hello}")
        .write("/srv/salt/top.sls", "base:\n  'I@role:front': [motd]\n  'db*': [absent]")
        .write("/srv/salt/motd/init.sls", "/srv/motd: {file.managed: [contents: {{ pillar.motd.text }}]}");
    assert_eq!(host.call(&["state.show_top"]).local(), json!({"base": ["motd"]}));
    host.call(&["state.apply"]).expect_changed();
    assert_eq!(host.read("/srv/motd"), "hello\n");
    host.call(&["state.apply", "pillar={motd: {text: bye}}"]).expect_changed();
    assert_eq!(host.read("/srv/motd"), "bye\n");
}

#[test]
fn the_first_root_wins_and_an_environment_serves_its_own_files() {
    let host = TestHost::new();
    host.configure("file_roots: {base: [/srv/one, /srv/two], dev: [/srv/dev]}")
        .write("/srv/one/top.sls", "base: {'*': [shared]}\ndev: {'*': [app]}")
        .write("/srv/one/shared.sls", logging("cmd.run", "one", ""))
        .write("/srv/two/shared.sls", logging("cmd.run", "two", ""))
        .write("/srv/one/text", "base")
        .write("/srv/dev/text", "dev")
        .write("/srv/dev/app.sls", "/srv/text: {file.managed: [source: 'salt://text']}");
    host.call(&["state.apply"]).expect_changed();
    assert_eq!([logged(&host), host.read("/srv/text")], ["one", "dev"]);
}

#[test]
fn a_tree_of_zy_files_runs() {
    let host = TestHost::new();
    host.write("/srv/pillar/top.zy", "base: {'*': [data]}")
        .write("/srv/pillar/data.zy", "word: {{ facts.id }}")
        .write("/srv/salt/top.zy", "base: {'*': [app]}")
        .write("/srv/salt/app/init.zy", "b: {cmd.run: [name: cp /srv/a /srv/b, require: ['file.managed:a']]}\na: {file.managed: [name: /srv/a, contents: {{ settings.word }}]}");
    host.call(&["state.highstate"]).expect_changed();
    assert_eq!(host.read("/srv/b"), "web1\n");
}

#[test]
fn files_saved_on_windows_work_like_clean_ones() {
    let host = TestHost::new();
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    host.write("/srv/pillar/top.sls", saved("base:\n  '*':\n    - data"))
        .write("/srv/pillar/data.sls", saved("#!yaml\nwho: Zoë"));
    let sls = "{% set who = pillar.who %}\n/srv/café:\n  file.managed:\n    - contents: |\n        hello\n        {{ who }}\n";
    host.apply(&saved(sls)).expect_changed();
    assert_eq!(host.read("/srv/café"), "hello\nZoë\n");
    host.apply(sls).expect_unchanged();
}

#[test]
fn one_id_runs_with_what_it_requires_and_only_previews_the_target_of_its_prereq() {
    let host = TestHost::new();
    let states = [("other", ""), ("needed", ""), ("wanted", "require: [needed], prereq: [later]"), ("later", "")];
    host.write("/srv/salt/case.sls", states.map(|(id, arguments)| logging("cmd.run", id, arguments)).concat());
    host.call(&["state.sls_id", "wanted", "case"]).expect_changed();
    assert_eq!(logged(&host), "needed wanted");
}

#[test]
fn what_is_disabled_does_not_run_until_it_is_enabled() {
    let host = TestHost::new();
    host.write("/srv/salt/top.sls", "base: {'*': [app]}").write("/srv/salt/app.sls", logging("cmd.run", "ran", ""));
    host.call(&["state.disable", "highstate,app,cmd.*"]).expect_success();
    host.call(&["state.apply"]).expect_failure("run state.enable highstate");
    host.call(&["state.apply", "app"]).expect_failure("run state.enable app");
    host.call(&["state.enable", "highstate,app"]).expect_success();
    host.call(&["state.apply"]).expect_failure("run state.enable cmd.*");
    assert_eq!((logged(&host), host.call(&["state.list_disabled"]).local()), (String::new(), json!(["cmd.*"])));
    host.call(&["state.enable", "cmd.*"]).expect_success();
    host.call(&["state.apply"]).expect_changed();
}
