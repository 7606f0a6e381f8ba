use insta::assert_snapshot;

use crate::Site;

/// Each text as `app.sls`, followed by what `function` says of it.
fn reports(function: &str, texts: &[&str]) -> String {
    let report = |text: &&str| {
        let site = Site::new(&[
            ("states/app.sls", text),
            ("states/common.sls", "motd: test.nop\n"),
            ("states/map.jinja", "{% macro port(service) %}\n{{ service.prot }}\n{% endmacro %}"),
        ]);
        format!("# app.sls\n{text}\n{}\n", site.call(&format!("{function} app")))
    };
    texts.iter().map(report).collect()
}

#[test]
fn templates() {
    assert_snapshot!(reports(
        "state.show_sls",
        &[
            "{% from 'map.jinja' import port %}\nweb: {{ port({'port': 80}) }}",
            "{% for user in ['ana'] %}\n{{ user }}: test.nop",
            "{{ 'a' | uper }}",
            "{{ 'port ' + 80 }}",
            "{{ salt['pillar.gett']('a') }}",
            "{% import_yaml 'defaults.yaml' as defaults %}",
            "{% for n in range(1000000) %}{% endfor %}",
        ]
    ));
}

#[test]
fn yaml() {
    assert_snapshot!(reports(
        "state.show_sls",
        &[
            "web:\n\ttest.nop",
            "web: test.nop\ndb: test.nop\nweb: test.nop",
            "web:\n  test.nop:\n    - name: 'open",
            "web:\n  test.nop:\n    - name: *.conf",
            "web:\n  test.nop:\n    - name: {{ 'a: b' }}",
        ]
    ));
}

#[test]
fn compiling() {
    assert_snapshot!(reports(
        "state.show_low_sls",
        &[
            "include: [comon]",
            "include: [common]\nmotd: test.nop",
            "web:\n  test.nop:",
            "nginx: test.nop\nweb:\n  test.nop:\n    - require: [test: ngnix]",
            "a: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [a]]}",
        ]
    ));
}

#[test]
fn pillar() {
    let site = Site::new(&[
        ("pillar/top.sls", "base:\n  '*': [db, mail, wbe]"),
        ("pillar/db.sls", "user: app\npassword: \"open\"sesame\""),
        ("pillar/mail.sls", "relay: {{ relay }}"),
        ("pillar/web.sls", "port: 80"),
    ]);
    assert_snapshot!(site.call("pillar.items"));
}

#[test]
fn arguments_of_states() {
    assert_snapshot!(reports(
        "state.validate",
        &["ana: user.presnt", "ana: {user.present: [uid: [1]]}", "/srv/a: {file.directory: [makedir: true]}"]
    ));
}

#[test]
fn arguments_of_commands() {
    let site = Site::new(&[]);
    let lines =
        ["test.pign", "test.echo", "test.echo a b", "test.echo txt=a", "--out=xml test.ping", "--locl test.ping"];
    assert_snapshot!(lines.map(|line| site.call(line)).join("\n"));
}

#[test]
fn settings() {
    let report = |text: &str| {
        format!("# a.conf\n{text}\n{}", Site::new(&[("etc/minion.d/a.conf", text)]).call("--out=txt test.ping"))
    };
    let texts = ["master_port: many", "account_mode: loose", "sudo_user: ana", "grains: [", "state_output: tiny"];
    assert_snapshot!(texts.map(report).join("\n"));
}
