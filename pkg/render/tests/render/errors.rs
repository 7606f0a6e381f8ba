use crate::world::World;

fn message(template: &str) -> String {
    World::default().document(template).unwrap_err().to_string()
}

#[test]
fn an_error_shows_its_line_the_chain_and_a_suggestion() {
    let world = World::default()
        .with("app/map.jinja", "{% macro os() %}\n  {{ grains.oss }}\n{% endmacro %}")
        .with("app/part.sls", "{% from './map.jinja' import os %}\n\n{{ os() }}");
    assert_eq!(
        world.document("a: 1\n{% include 'app/part.sls' %}").unwrap_err().to_string(),
        "app/map.jinja:2: Jinja variable 'dict object' has no attribute 'oss'\n  2 | {{ grains.oss }}\n  \
         called from app/part.sls:3\n  included from app/init.sls:2\n  hint: did you mean 'os'?"
    );
}

#[test]
fn a_misspelt_name_of_any_kind_gets_a_suggestion() {
    let world = World::default().with("map.jinja", "{% set settings = 1 %}");
    for (template, meant) in [
        ("{{ 1 | defualt }}", "'default'"),
        ("{% if true %}{{ 1 | tojsn }}{% endif %}", "'tojson'"),
        ("{{ [1] | map('strng') | list }}", "'string'"),
        ("{{ 1 is defnied }}", "'defined'"),
        ("{{ 1 | defined }}", "'value is defined'"),
        ("{{ pilar }}", "'pillar'"),
        ("{% for user in [1] %}{{ usr | lower }}{% endfor %}", "'user'"),
        ("{{ salt['test.ecko'](1) }}", "'test.echo'"),
        ("{{ salt.tset.echo(1) }}", "'test.echo'"),
        ("{{ 'a'.startwith('a') }}", "'startswith'"),
        ("{{ pillar.iteritems() }}", "'items'"),
        ("{% from 'map.jinja' import setings %}{{ setings }}", "'settings'"),
        ("{% macro m(port) %}{% endmacro %}{{ m(prot=1) }}", "'port'"),
        ("{{ 'a' | indent(frist=true) }}", "'first'"),
        ("{% inclde 'a' %}", "'include'"),
        ("#!jinja|ymal", "'yaml'"),
    ] {
        let error = world.document(template).unwrap_err();
        assert!(error.hint.as_ref().is_some_and(|hint| hint.contains(meant)), "{error}");
    }
}

#[test]
fn a_syntax_error_is_reported_where_its_cause_is() {
    for (template, start) in [
        ("a\n{% if true %}\nb\nc\n", "app/init.sls:2: Jinja syntax error: this 'if' is never closed by 'endif'"),
        (
            "{% for a in b %}\n{% endif %}",
            "app/init.sls:2: Jinja syntax error: unexpected 'endif': the 'for' on line 1",
        ),
        ("a\n{{ f(1 }}\nb: $c\n", "app/init.sls:2: Jinja syntax error: unexpected '}': '(' is still open"),
        ("a\n{% set b = [1,\n  2 3,\n 4] %}", "app/init.sls:3: Jinja syntax error: unexpected integer"),
        ("a\n{# b\nc\n", "app/init.sls:2: Jinja syntax error: unexpected end of comment"),
        ("a\n{{ 'b }}\nc\n", "app/init.sls:2: Jinja syntax error: unexpected end of string"),
        ("a\n{{ b\n", "app/init.sls:2: Jinja syntax error: this tag is never closed"),
        ("#jinja2: {}\n{% set a = 0644 %}", "app/init.sls:2: Jinja syntax error: a number cannot start with 0"),
        ("a\r\n{{ 1 +\r\n}}\r\n", "app/init.sls:2: Jinja syntax error: unexpected"),
    ] {
        assert!(message(template).starts_with(start), "{}", message(template));
    }
}

#[test]
fn lines_are_counted_past_sixteen_bits() {
    assert!(message(&("\n".repeat(70_000) + "{{ x }}")).starts_with("app/init.sls:70001: "));
}

#[test]
fn a_yaml_error_is_traced_to_the_templates_line() {
    let template = "{% for i in range(20) %}\nstate{{ i }}: 1\n{% endfor %}\n{# a\nb #}\nlast: a: b\n";
    assert!(message(template).starts_with("app/init.sls:6: YAML error: mapping values"), "{}", message(template));
    let repeated = message("{% for i in [1, 2] %}\n\nsame: {{ i }}\n{% endfor %}");
    assert!(repeated.starts_with("app/init.sls:3: YAML error: found conflicting ID 'same'"), "{repeated}");
}

#[test]
fn a_yaml_error_in_another_file_names_that_file() {
    let world = World::default().with("bad.yaml", "{% set a = 1 %}\nok: 1\nb: c: d\n");
    for (tag, how) in [("{% include 'bad.yaml' %}", "included"), ("{% import_yaml 'bad.yaml' as y %}", "imported")] {
        let error = world.document(&format!("\n{tag}")).unwrap_err().to_string();
        assert!(
            error.starts_with("bad.yaml:3: YAML error") && error.ends_with(&format!("{how} from app/init.sls:2")),
            "{error}"
        );
    }
    assert!(message("\n{% load_yaml as y %}\na: 1\nb: c: d\n{% endload %}").starts_with("app/init.sls:4: YAML error"));
}

#[test]
fn no_error_shows_a_rendered_value() {
    for template in [
        "password: {{ pillar.password }}",
        "#!jinja|json\n{{ pillar.password }}",
        "#!jinja|jinja|yaml\n{{ pillar.password }} {{ '{{ x }}' }}",
        "#!tera|yaml\npassword: {{ pillar.password }}",
        "{{ ('a: ' ~ pillar.password) | load_yaml }}",
        "{{ pillar.password | load_json }}",
        "#!tera\n{{ pillar.password | int }}",
        "#!tera\n{{ pillar.password | float }}",
        "#!tera\n{{ pillar.password + 1 }}",
        "#!tera\n{{ pillar.password | round }}",
        "{{ pillar.password + 1 }}",
        "{{ '%d' % pillar.password }}",
        "{{ pillar.password | strftime }}",
        "{{ [1].index(pillar.password) }}",
        "{{ pillar | json_query('abs(password)') }}",
    ] {
        assert!(!message(template).contains("hunter2"), "{}", message(template));
    }
}

#[test]
fn a_missing_or_undecodable_import_is_named() {
    assert!(message("{% import 'a/b.jinja' as b %}").contains("template 'a/b.jinja' was not found in saltenv 'base'"));
    let error = World::default().with("latin.txt", b"a\ncaf\xe9").template("{% include 'latin.txt' %}").unwrap_err();
    assert_eq!((error.place.file.as_str(), error.place.line, error.chain.len()), ("latin.txt", Some(2), 1));
}

#[test]
fn raise_and_a_failed_function_give_their_own_message() {
    assert!(message("{{ raise('no such role') }}").starts_with("app/init.sls:1: TemplateError: no such role\n"));
    assert!(message("{{ salt['test.echo']() }}").contains("salt['test.echo'] failed: wrong arguments"));
}
