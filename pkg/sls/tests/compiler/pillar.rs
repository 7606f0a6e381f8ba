use zester_sls::{Pillar, PillarRequest};

use crate::{Files, assert_says, mapping};

fn compile(files: &Files, request: PillarRequest) -> Pillar {
    files.tree(|tree| tree.compile_pillar(&request))
}

#[track_caller]
fn assert_pillar(files: &Files, request: PillarRequest, wanted: &str) {
    assert_eq!(compile(files, request).into_dict(false), mapping(wanted));
}

fn two_files() -> Files {
    Files::new(&[
        ("top.sls", "base: {'*': [a, b], db: [never]}"),
        ("a.sls", "app: {host: h, port: 1, list: [x]}"),
        ("b.sls", "app: {port: 2, list: [z]}"),
    ])
}

#[test]
fn later_files_win_by_the_configured_strategy() {
    for (settings, wanted) in [
        ("{}", "app: {host: h, port: 2, list: [z]}"),
        ("pillar_merge_lists: true", "app: {host: h, port: 2, list: [x, z]}"),
        ("pillar_source_merging_strategy: overwrite", "app: {port: 2, list: [z]}"),
    ] {
        assert_pillar(&two_files().with_settings(settings), PillarRequest::default(), wanted);
    }
}

#[test]
fn overrides_merge_in_last_and_are_not_changed() {
    let overrides = mapping("app: {port: 3}");
    let request = PillarRequest { overrides: Some(overrides.clone()), ..PillarRequest::default() };
    assert_pillar(&two_files(), request, "app: {host: h, port: 3, list: [z]}");
    assert_eq!(overrides, mapping("app: {port: 3}"));
}

#[test]
fn the_including_file_wins_unless_the_setting_says_otherwise() {
    let files = [
        ("top.sls", "base: {'*': [app]}"),
        ("app/init.sls", "include: [.part]\nn: 1"),
        ("app/part.sls", "{n: 2, m: 2}"),
    ];
    assert_pillar(&Files::new(&files), PillarRequest::default(), "{n: 1, m: 2}");
    let overriding = Files::new(&files).with_settings("pillar_includes_override_sls: true");
    assert_pillar(&overriding, PillarRequest::default(), "{n: 2, m: 2}");
}

/// Salt gives the second include the data of the first.
#[test]
fn a_file_can_be_included_under_two_keys_with_different_defaults() {
    let files = Files::new(&[
        ("top.sls", "base: {'*': [a]}"),
        ("a.sls", "include:\n- b: {key: 'x:y', defaults: {n: 1}}\n- b: {key: z, defaults: {n: 2}}"),
        ("b.sls", "n: {{ n }}"),
    ]);
    assert_pillar(&files, PillarRequest::default(), "{x: {y: {n: 1}}, z: {n: 2}}");
}

#[test]
fn files_that_include_each_other_are_read_once() {
    let files = Files::new(&[
        ("top.sls", "base: {'*': [a]}"),
        ("a.sls", "{include: [b], a: 1}"),
        ("b.sls", "{include: [a], b: 2}"),
    ]);
    assert_pillar(&files, PillarRequest::default(), "{a: 1, b: 2}");
}

#[test]
fn a_pillarenv_leaves_out_the_other_environments() {
    let files = Files::new(&[
        ("top.sls", "base: {'*': [a]}"),
        ("a.sls", "{from: base, base: 1}"),
        ("dev:top.sls", "dev: {'*': [a]}"),
        ("dev:a.sls", "from: dev"),
    ]);
    assert_pillar(&files, PillarRequest::default(), "{from: dev, base: 1}");
    assert_pillar(&files, PillarRequest { pillarenv: Some("dev".into()), ..PillarRequest::default() }, "from: dev");
}

#[test]
fn targets_take_order_and_ignore_missing() {
    let top = "base: {'*': [order: 2, a], 'w*': [ignore_missing: true, absent, b]}";
    assert_pillar(
        &Files::new(&[("top.sls", top), ("a.sls", "n: a"), ("b.sls", "n: b")]),
        PillarRequest::default(),
        "n: a",
    );
}

#[test]
fn errors_for_a_minion_say_nothing_of_a_files_content() {
    let files = Files::new(&[
        ("top.sls", "base: {'*': [good, broken, absent]}"),
        ("good.sls", "a: 1"),
        ("broken.sls", "\npassword: hunter2{{ nope }}"),
    ]);
    let pillar = compile(&files, PillarRequest::default());
    assert_says(&pillar.errors[0].to_string(), &["broken.sls:2", "is undefined"]);
    let wanted = "
a: 1
_errors:
  - Rendering SLS 'broken' failed. Please see master log for details.
  - Specified SLS 'absent' in environment 'base' is not available on the salt master";
    assert_eq!(pillar.into_dict(true), mapping(wanted));
}

#[test]
fn a_broken_top_file_is_an_error_for_the_minion_too() {
    let pillar = compile(&Files::new(&[("top.sls", "base: [")]), PillarRequest::default());
    assert_says(&pillar.safe_errors.join("\n"), &["Top file failed"]);
}

#[test]
fn no_error_quotes_a_pillar_files_text_or_values() {
    for (text, cause) in [
        (r#"password: "pre"HUNTER""#, "YAML error: did not find expected key"),
        ("HUNTER: 1\nHUNTER: 2", "found conflicting ID '...', first used on line 1"),
        ("a: &HUNTER 1\nb: &HUNTER 2", "found duplicate anchor '...'"),
        ("password: !!HUNTER x", "the tag `!!...` is not supported on a scalar"),
        ("#!json\n{\"password\": HUNTER}", "JSON error"),
        ("password: a{%HUNTER %}", "Jinja syntax error: unknown tag '...'"),
        ("password: a{{ 1 HUNTER }}", "Jinja syntax error"),
        ("password: a{{HUNTER}}", "is undefined"),
        ("{{ {'HUNTER': 1}.HUNTEr }}", "is undefined"),
        ("{% set password = 'HUNTER' %}{{ grains[password] }}", "is undefined"),
        ("{{ 'HUNTER' + 1 }}", "unsupported operand type(s) for +: 'str' and 'int'"),
        ("{{ 'x' | regex_search('HUNTER(') }}", "filter 'regex_search': a regular expression is not valid"),
        ("{{ '/HUNTER' | file_hashsum }}", "filter 'file_hashsum': cannot read ..."),
        ("{{ '%(HUNTER)s' % {} }}", "the format needs the key '...'"),
        ("{{ 'HUNTER' | strftime }}", "filter 'strftime'"),
        ("{{ raise('HUNTER') }}", "raise()"),
        ("{% include 'HUNTER' %}", "template ... was not found"),
        ("{% import_yaml 'secrets.yaml' as all %}", "secrets.yaml:1: YAML error"),
        ("{{ 'HUNTER: [' | load_yaml }}", "YAML error"),
        ("#!tera|yaml\na: {{ HUNTER }}", "Tera error"),
        ("include: [[HUNTER]]", "is a list, not a name"),
        ("#!yaml|nacl\npassword: HUNTER", "the renderer 'nacl' is not supported"),
        ("{{ salt['vault.read']('HUNTER') }}", "the function salt['vault.read'] is not available"),
        ("{{ 'HUNTER' | decrypt }}", "No filter named 'decrypt'"),
    ] {
        let files = Files::new(&[("top.sls", "base: {'*': [db]}"), ("db.sls", text), ("secrets.yaml", "a: 'b'HUNTER")]);
        let said = compile(&files, PillarRequest::default()).errors[0].to_string();
        assert_says(&said, &["db.sls:", cause]);
        assert!(!said.contains("HUNT"), "{said}");
    }
    let top = compile(&Files::new(&[("top.sls", "base: 'a'HUNTER")]), PillarRequest::default()).errors[0].to_string();
    assert!(top.contains("top.sls:1") && !top.contains("HUNT"), "{top}");
}
