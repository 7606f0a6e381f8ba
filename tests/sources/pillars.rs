//! The external pillars and tops that read folders or ask a program.

use zester_testhost::{TestHost, json};

use crate::{ask, pillar, set};

#[test]
fn file_tree_gives_the_files_of_the_host_over_those_of_its_nodegroups() {
    let host = TestHost::new();
    host.sh(r"mkdir -p /srv/t/{hosts/{web1/tls,db1},nodegroups/{front/tls,back}} /srv/other; cd /srv/t
        echo own >hosts/web1/motd; echo key >hosts/web1/tls/a.pem; echo no >hosts/db1/x; echo no >nodegroups/back/x
        echo group >nodegroups/front/motd; echo ca >nodegroups/front/tls/ca; echo far >/srv/other/f
        ln -s /srv/other hosts/web1/link; printf '#!jinja\n{{ grains.id }}\n' >hosts/web1/who");
    let tree = |options: &str| {
        let groups = "nodegroups: {front: 'web*', back: 'db*'}";
        set(&host, &format!("{groups}\next_pillar: [file_tree: {{root_dir: /srv/t, {options}}}, nodegroups: ]"))
    };
    let plain = json!({"motd": "own", "tls": {"ca": "ca", "a.pem": "key\n"}, "link": {}, "who": "#!jinja\n{{ grains.id }}", "nodegroups": ["front"]});
    assert_eq!(pillar(tree("keep_newline: ['tls/*.pem']"), &[]), plain);
    let rendered = pillar(tree("template: true, follow_dir_links: true"), &["who", "link"]);
    assert_eq!(rendered, json!({"who": "web1", "link": {"f": "far"}}));
    tree("template: true, renderer_blacklist: [jinja]")
        .call(&["pillar.items"])
        .expect_failure("'jinja' is not allowed");
    tree("follow_links: true").call(&["pillar.items"]).expect_failure("'follow_links' is an invalid");
    host.sh("ln -s .. /srv/t/hosts/web1/tls/up");
    tree("follow_dir_links: true").call(&["pillar.items"]).expect_failure("leads back to a folder above it");
    host.sh("mv /srv/t /srv/gone");
    tree("").call(&["pillar.items"]).expect_failure("'file_tree' failed: cannot read /srv/t");
}

#[test]
fn stack_merges_its_layers_by_their_strategies() {
    let host = TestHost::new();
    let layers = [
        ("stack.cfg", "core.yml\n# no file\n{{ __salt__['grains.get']('role') }}/*.yml\n{{ nothing }}absent.yml\n"),
        (
            "core.yml",
            "\u{feff}a: [1, 2]\r\nb: [1, 2]\r\nc: [1]\r\nd: {x: 1, y: [1]}\r\ne: {x: 1, y: 2}\r\nf: {x: 1}\r\ng: [1]",
        ),
        (
            "web/1.yml",
            "a: [3]\nb: [__: remove, 1]\nc: [__: merge-first, 0]\nd: {__: merge-first, x: 2, y: [0], z: 3}\n",
        ),
        (
            "web/2.yml",
            "e: {__: remove, x: }\nf: {__: overwrite, y: 2}\ng: [__: overwrite, 2]\nnew: {__: overwrite, l: [__: overwrite, 1]}",
        ),
        ("base.cfg", "- last.yml"),
        ("macros.j2", "{% macro twice(n) %}{{ 2 * n }}{% endmacro %}"),
        (
            "last.yml",
            "{% from 'macros.j2' import twice %}saw: [{{ twice(stack.a[2]) }}, {{ __stack__.traverse(pillar, 'own:n') }}, {{ minion_id }}]\ntext: |\n  end\n",
        ),
    ];
    layers.iter().for_each(|(name, text)| _ = host.write(&format!("/srv/s/{name}"), text));
    let choices = "{'grains:role': {web: /srv/s/stack.cfg, db: /none}, 'pillar:own:n': {7: [/srv/s/__env__.cfg]}}";
    set(&host, &format!("grains: {{role: web}}\next_pillar: [stack: {choices}]")).pillar("own: {n: 7}");
    let wanted = json!({
        "own": {"n": 7}, "a": [1, 2, 3], "b": [2], "c": [0, 1], "d": {"x": 1, "y": [0, 1], "z": 3}, "e": {"y": 2},
        "f": {"y": 2}, "g": [2], "new": {"l": [1]}, "saw": [6, 7, "web1"], "text": "end",
    });
    assert_eq!(pillar(&host, &[]), wanted);
    for (text, wanted) in [
        ("a: 'b'hunter2", "last.yml, rendered, is not YAML"),
        ("- hunter2", "not a mapping"),
        ("__: hunter2", "a strategy must be"),
    ] {
        let reply = host.write("/srv/s/last.yml", text).call(&["pillar.items"]).expect_failure(wanted);
        assert!(!reply.says("hunter2"), "{reply}");
    }
    host.write("/srv/salt/_pillar/stack.py", "def ext_pillar(*args, **kwargs): return {'from': 'the tree'}");
    assert_eq!(pillar(&host, &["from"]), json!({"from": "the tree"}));
}

#[test]
fn a_command_gives_pillar_or_fails_it() {
    let host = TestHost::new();
    let sources =
        r#"[cmd_yaml: "echo 'a: %s' | cat; echo noise >&2", cmd_json: "echo '{\"b\": \"%s $HOME\"}'", stack: /none]"#;
    set(&host, &format!("ext_pillar: {sources}\nexclude_ext_pillar: [stack]"));
    assert_eq!(pillar(&host, &["pillar={c: 1}"]), json!({"a": "web1", "b": "web1 $HOME", "c": 1}));
    for (source, wanted) in [
        ("cmd_yaml: 'echo a: 1; echo hunter2 >&2; exit 3'", "'cmd_yaml' failed: its command exited with status 3"),
        ("cmd_yaml: echo hunter2", "output is a string, and not a mapping"),
        ("cmd_json: echo hunter2", "output is not JSON"),
        ("cmd_json: 'true'", "output is not JSON"),
        ("cmd_yaml: head -c 17000000 /dev/zero", "more than 16 MiB"),
        ("cmd_yaml: sleep 600]\next_pillar_timeout: 0.1\nunused: [", "ran out of time"),
    ] {
        let reply = set(&host, &format!("ext_pillar: [{source}]")).apply("a: test.nop").expect_failure(wanted);
        assert!(!reply.says("hunter2"), "{reply}");
    }
}

#[test]
fn ext_nodes_and_saltclass_add_to_the_top_file() {
    let host = TestHost::new();
    host.write("/srv/salt/top.sls", "base: {'*': [own]}")
        .write("/srv/enc", "echo \"{environment: $1, classes: {of_$2: {port: 1}}}\"")
        .write(
            "/srv/saltclass/nodes/north/web1.yml",
            "environment: base\nclasses: [roles.*, gone]\nstates: [node]\npillars: {n: 1}",
        )
        .write("/srv/saltclass/classes/roles/web.yml", "classes: [common]\nstates: [web{{ __pillar__.n }}, ntp]")
        .write("/srv/saltclass/classes/common/init.yml", "classes: [roles.web]\nstates: [ntp]");
    set(&host, "master_tops: {ext_nodes: sh /srv/enc dev, saltclass: {path: /srv/saltclass}}");
    assert_eq!(ask(&host, &["state.show_top"]), json!({"base": ["own", "ntp", "web1", "node"], "dev": ["of_web1"]}));
    host.write("/srv/enc", "exit 2")
        .call(&["state.apply"])
        .expect_failure("'ext_nodes' failed: its command exited with status 2");
}
