//! Python as a source of states, text, grains, pillar and tops.

use zester_testhost::json;

use crate::host_with;

#[test]
fn py_renders_states_pillar_and_files() {
    let host = host_with(&[(
        "motd",
        "def run():\n    return '%s %s %s\\n' % (context['who'], __pillar__['n'], grains['id'])",
    )]);
    host.pillar("#!py\ndef run():\n    return {'n': len(__grains__['id'])}");
    let sls = "#!py\ndef run():\n    arguments = [{'source': 'salt://motd'}, {'template': 'py'}, {'context': {'who': __sls__}}]\n    \
        return {__salt__['file.join']('/srv', 'motd'): {'file.managed': arguments}}";
    host.round_trip(sls, |host| assert_eq!(host.read("/srv/motd"), "case 4 web1\n"));
    host.apply("#!py\ndef run():\n    return 1 / 0").expect_failure("case.sls:3: ZeroDivisionError: division by zero");
    host.apply("#!py\nx = 1").expect_failure("defines no function run()");
}

#[test]
fn an_exception_in_pillar_gives_its_type_and_line_but_no_value() {
    let host = host_with(&[]);
    host.pillar("#!py\ndef run():\n    return int('hunter2')");
    let reply = host.apply("a: test.nop").expect_failure("data.sls:3: ValueError");
    assert!(!reply.says("hunter2"), "{reply}");
}

#[test]
fn a_trees_renderer_takes_text_or_data_at_any_place_in_a_pipe() {
    let host = host_with(&[
        (
            "_renderers/swap.py",
            "def render(text, saltenv, sls, argline='', **kwargs):\n    return text.read().replace('ID', argline)",
        ),
        (
            "_renderers/twice.py",
            "def render(data, *args, **kwargs):\n    return dict(data, **{k * 2: v for k, v in data.items()})",
        ),
    ]);
    assert_eq!(host.apply("#!jinja|swap x|yaml|twice\nID{{ 1 }}: test.nop").order(), ["x1", "x1x1"]);
    host.apply("#!yaml|twice|jinja\na: test.nop").expect_failure("gets data and needs text");
    host.apply("#!mako|yaml\na: test.nop").expect_failure("the renderer 'mako' is not supported");
}

#[test]
fn custom_grains_beat_core_ones_lose_to_settings_and_come_before_pillar() {
    let grains = "def a():\n    return {'kernel': 'Mine', 'owner': 'python', 'rack': 7}\n\
        def b(grains):\n    return {'next': grains['rack'] + 1}\ndef c():\n    raise OSError('no bus')";
    let host = host_with(&[("_grains/site.py", grains)]);
    host.configure("grains: {owner: settings}").pillar("rack: {{ grains.rack }}");
    let reply = host.call(&["grains.item", "kernel", "owner", "next"]).expect_success();
    assert_eq!(reply.local(), json!({"kernel": "Mine", "owner": "settings", "next": 8}));
    assert!(reply.says("site.c failed: OSError: no bus"), "{reply}");
    assert_eq!(
        host.apply("{% do salt.saltutil.sync_all() %}r{{ pillar.rack }}{{ grains.rack }}: test.nop").order(),
        ["r77"]
    );
    host.pillar("{}").configure("python: python9").apply("a: test.nop").expect_failure("_grains cannot be computed");
}

#[test]
fn external_pillars_go_after_the_tree_or_before_it() {
    let source = "def ext_pillar(minion_id, pillar, *args, **kwargs):\n    return {'who': minion_id, 'saw': [sorted(pillar), args, kwargs]}";
    let host = host_with(&[("_pillar/cmdb.py", source)]);
    host.pillar("who: tree\ntree_saw: {{ 'saw' in pillar }}").configure("ext_pillar: [cmdb: {a: 1}]");
    let after = json!({"who": "web1", "tree_saw": false, "saw": [["tree_saw", "who"], [], {"a": 1}]});
    assert_eq!(host.call(&["pillar.items"]).local(), after);
    let before = json!({"who": "tree", "tree_saw": true, "saw": [[], [], {"a": 1}]});
    assert_eq!(host.configure("ext_pillar_first: true").call(&["pillar.items"]).local(), before);
}

#[test]
fn a_source_that_cannot_be_honoured_fails_what_depends_on_it_by_name() {
    for (setting, named) in [
        ("ext_pillar: [vault: x]", "ext_pillar 'vault' is not supported"),
        ("ext_pillar: [bad: x]", "ext_pillar 'bad' failed: ValueError (/srv/salt/_pillar/bad.py:1)"),
        ("fileserver_backend: [s3fs, roots]", "fileserver_backend 's3fs' is not supported"),
        ("master_tops: {reclass: {}}", "master_tops 'reclass' is not supported"),
        ("metadata_server_grains: true", "metadata_server_grains"),
    ] {
        let bad = ("_pillar/bad.py", "def ext_pillar(*args): int('hunter2')");
        let host = host_with(&[bad, ("top.sls", "base: {'*': [a]}"), ("a.sls", "/srv/a: file.touch")]);
        let reply = host.configure(setting).call(&["state.apply"]).expect_failure(named);
        assert!(!reply.says("hunter2") && !host.exists("/srv/a"), "{reply}");
        host.call(&["test.ping"]).expect_success();
    }
}
