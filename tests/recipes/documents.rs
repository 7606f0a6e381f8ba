//! What makes a recipe valid, in YAML and in TOML.

use zester_testhost::{TestHost, json};

use crate::*;

const YAML: &str = "version: 1
vars:
  town: {value: Zürich}
resources:
  - id: note
    type: file
    with:
      path: /srv/note
      content: |
        from {{ vars.town }}
        to {{ facts.hostname }}
";
const TOML: &str = r#"version = 1
vars.town.value = "Zürich"
[[resources]]
id = "note"
type = "file"
[resources.with]
path = "/srv/note"
content = """
from {{ vars.town }}
to {{ facts.hostname }}
"""
"#;

#[test]
fn yaml_and_toml_mean_the_same_however_an_editor_saved_them() {
    let host = TestHost::new();
    for (path, clean) in [(RECIPE, YAML), ("/srv/salt/case.toml", TOML), ("/srv/salt/CASE.TOML", TOML)] {
        for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
            host.write(path, text).call(&["recipe.apply", path]).expect_success();
            assert_eq!(host.sh("cat /srv/note; rm /srv/note"), "from Zürich\nto web1");
        }
    }
}

#[test]
fn an_invalid_recipe_gets_file_line_resource_and_cause_before_anything_runs() {
    let host = TestHost::new();
    host.save("id: good, type: file, with: {path: /srv/a}\nid: bad, type: file, with: {path: /srv/b, mod: '0644'}");
    for verb in ["validate", "plan", "apply", "audit"] {
        let reply = host.verb(verb, 2).expect_failure("/srv/salt/case.yaml:4: resource 'bad': 'mod' is not a field");
        assert!(reply.stdout.is_empty() && reply.says("'mode'") && reply.stderr.lines().count() == 1, "{reply}");
    }
    assert!(!host.exists("/srv/a"));
    host.write("/srv/salt/case.toml", TOML.replace("\"/srv/note\"", "\"note\""));
    host.call(&["recipe.plan", "/srv/salt/case.toml"]).expect_failure("case.toml:7: resource 'note': 'path' must be");
}

#[test]
fn each_static_fault_is_named() {
    let host = TestHost::new();
    host.write("/srv/salt/loop.txt", "one\n  {% if x %}\n");
    let file = |rest: &str| format!("id: a, type: file, with: {{path: /srv/a}}{rest}");
    let with = |kind: &str, fields: &str| format!("id: a, type: {kind}, with: {{{fields}}}");
    let faults = [
        (file(", depends_on: [b]"), "there is no resource 'b'"),
        (file(", loop: [], depends_on: [b]"), "there is no resource 'b'"),
        (file(", notify: [b]"), "there is no handler 'b'"),
        (file(", depends_on: [a]"), "a dependency cycle: a -> a"),
        (file("\nid: b, type: directory, with: {path: /srv/a}"), "'a' has the same path"),
        (file(", type: link"), "a key is repeated"),
        (file(", when: &shared 'true'"), "anchors"),
        (file(", when: 'hostname == 1'"), "'hostname' is not one of"),
        (file(", when: registers.r.executed"), "must list the command that registers it"),
        (file("\ninclude: [case.yaml]"), "included twice"),
        (file("\ninclude: [missing.yaml]"), "cannot read /srv/salt/missing.yaml"),
        (file("\nvars: {a: {value: null}}"), "may not be null"),
        (with("file", "path: /srv/../a"), "'path' must be an absolute path"),
        (with("directory", "path: /srv/a/"), "'path' must be an absolute path"),
        (with("file", "path: '/srv/{{ facts.arch }}'"), "'path' is static"),
        (with("file", "path: /srv/a, mode: 0644"), "four octal digits in quotes"),
        (with("file", "path: /srv/a, content: x, source: loop.txt"), "exclude each other"),
        (with("template", "path: /srv/a, source: loop.txt"), "loop.txt:2:3: templates have no conditions"),
        (with("link", "path: /srv/a"), "'target' is required"),
        (with("command", "program: /bin/true, env: {PATH: /opt}"), "without PATH"),
        (with("command", "program: /bin/true, changed_when: false"), "must be a string"),
        (with("package", "name: jq"), "'state' is required"),
        (with("service", "name: app"), "needs 'state' or 'enabled'"),
        (with("service", "name: 'ssh*', state: stopped"), "a unit's name"),
        (with("user", "name: app, uid: 0"), "from 1 to 4294967294"),
        (with("user", "name: app, group: ops, groups: [ops]"), "may not repeat the primary group"),
        (with("user", "name: app, home: '/srv/a:b'"), "'home' must be"),
    ];
    for (lines, cause) in faults {
        host.save(&lines).verb("validate", 2).expect_failure(cause);
    }
}

#[test]
fn includes_come_first_and_share_one_set_of_variables() {
    let host = TestHost::new();
    host.write("/srv/salt/part/body.txt", "{{ vars.word }} {{ template.n }}");
    host.write(
        "/srv/salt/part/inner.yaml",
        recipe("id: inner, type: template, with: {path: /srv/a, source: body.txt, vars: {n: 2}}"),
    );
    host.save("id: outer, type: file, with: {path: /srv/b}\ninclude: [part/inner.yaml]\nvars: {word: {value: hi}}");
    let counts = json!({"command": "validate", "status": "ok", "resources": 2, "handlers": 0, "vars": 1});
    assert_eq!(host.verb("validate", 0).local(), counts);
    assert_eq!(host.cycle(|host| assert_eq!(host.read("/srv/a"), "hi 2")).column("id"), ["inner", "outer"]);
    host.sh("echo 'vars: {word: {value: other}}' >>/srv/salt/part/inner.yaml");
    host.verb("validate", 2).expect_failure("variable 'word': it is declared twice");
}

#[test]
fn targets_and_backup_are_left_out_with_a_warning() {
    let host = TestHost::new();
    host.save("id: a, type: file, with: {path: /srv/a}\ntargets: {hosts: [other]}\nbackup: {paths: [/etc]}");
    for verb in ["validate", "plan", "apply", "audit"] {
        let reply = host.shown(verb).expect_success();
        assert!(reply.says("case.yaml:4: 'targets' is left out") && reply.says(":5: 'backup' is left out"), "{reply}");
    }
    assert!(host.exists("/srv/a"));
}

#[test]
fn a_url_names_its_environment_and_test_makes_an_apply_a_plan() {
    let host = TestHost::new();
    host.configure("file_roots: {base: [/srv/salt], dev: [/srv/salt/dev]}").seal("dev/key.age", "dev");
    host.write("/srv/salt/dev/r.yaml", recipe("id: a, type: file, with: {path: /srv/a, content: {secret: key.age}}"));
    assert_eq!(host.call(&["recipe.apply", "salt://r.yaml?saltenv=dev", "test=True"]).local()["mode"], "plan");
    assert!(!host.exists("/srv/a"));
    host.call(&["recipe.apply", "salt://r.yaml?saltenv=dev"]).expect_success();
    assert_eq!(host.read("/srv/a"), "dev");
}
